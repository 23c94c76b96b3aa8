//! Enforcing the rules.

use sharedos_ports::{
    AccessContext, AllowedDecision, AuthorizationRequest, HostCeiling, HostCeilingVerdict, Label,
    PortError,
};

use crate::DenyRules;

/// Refuses a request in the name of the first of the turn's [`DenyRules`] that applies to it. A rule
/// that refuses outright comes before any that asks.
///
/// With no rules loaded it errs, so the kernel fails closed.
#[derive(Debug, Clone, Copy, Default)]
pub struct DenyCeiling;

impl HostCeiling for DenyCeiling {
    type Policy = DenyRules;

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&DenyRules>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let rules =
            policy.ok_or("no deny rules are loaded; install `.policy(rules, DenyCeiling)`")?;
        if rules.uses_labels() && request.labels.is_none() {
            return Err("the rules use labels; install a `.label_store(…)`".into());
        }
        Ok(rules.refusal(request, context).unwrap_or(HostCeilingVerdict::Allow(decision)))
    }

    fn reads_arguments(&self, policy: Option<&DenyRules>) -> bool {
        policy.is_some_and(DenyRules::reads_arguments)
    }

    fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&DenyRules>,
    ) -> Vec<Label> {
        policy.map(|rules| rules.labels_of(request, context)).unwrap_or_default()
    }

    fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&DenyRules>,
    ) -> bool {
        policy.is_some_and(|rules| rules.tells_apart(part, whole, context))
    }

    fn uses_labels(&self, policy: Option<&DenyRules>) -> bool {
        policy.is_some_and(DenyRules::uses_labels)
    }
}
