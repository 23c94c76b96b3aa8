//! The rules, and the program's policy and ceiling.

use serde::Deserialize;
use sharedos_kernel::KernelBuilder;
use sharedos_policy::{DenyCeiling, DenyRules, Words};
use sharedos_ports::{
    AccessContext, AllowedDecision, AuthorizationRequest, HostCeiling, HostCeilingVerdict,
    HostPolicyDenial, Label, LoadedPolicy, Phase, PolicySource, PortError, RuleName, async_trait,
};

use crate::exchange::{Exchange, Port};
use crate::shown;

/// Either of the two can refuse.
#[derive(Clone)]
pub(crate) struct Policies {
    pub(crate) rules: Option<DenyRules>,
    /// Whether the program loads a policy.
    pub(crate) has_source: bool,
    pub(crate) has_ceiling: bool,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "the ceiling must return true, false or a refusal"
)]
enum Verdict {
    Allows(bool),
    Refuses {
        rule: Words,
        #[serde(default)]
        ask: bool,
    },
}

impl Policies {
    pub(crate) fn install(self, builder: KernelBuilder) -> KernelBuilder {
        match self {
            Self { rules: None, has_ceiling: false, .. } => builder,
            Self { rules: Some(rules), has_ceiling: false, .. } => {
                builder.policy(rules, DenyCeiling)
            }
            Self { rules: None, has_source: false, .. } => builder.host_ceiling(self),
            _ => builder.policy(self.clone(), self),
        }
    }
}

#[async_trait]
impl PolicySource for Policies {
    type Policy = ();

    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<()>, PortError> {
        let mut versions = Vec::from_iter(self.rules.as_ref().map(|it| it.version().to_owned()));
        if self.has_source {
            let version = Exchange::current()?.ask(Port::Policy, shown::context(context)).await?;
            let version = version.as_str().filter(|version| !version.is_empty());
            versions
                .push(version.ok_or("the policy has no version; give it one as text")?.to_owned());
        }
        Ok(LoadedPolicy { policy: (), version: versions.join(" ") })
    }
}

impl HostCeiling for Policies {
    type Policy = ();

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let by_rules = match &self.rules {
            Some(rules) => DenyCeiling.narrow(allow.clone(), request, context, Some(rules))?,
            None => HostCeilingVerdict::Allow(allow.clone()),
        };
        let mut asking = match &by_rules {
            HostCeilingVerdict::Allow(_) => HostPolicyDenial::default(),
            HostCeilingVerdict::Deny(denial) if denial.ask.is_empty() => return Ok(by_rules),
            HostCeilingVerdict::Deny(denial) => denial.clone(),
        };

        let ceiling = Exchange::current_ceiling()?;
        let verdict = ceiling(shown::attempt(request, &allow, context), shown::context(context))?;
        let (rules, ask) = match Verdict::deserialize(verdict)? {
            Verdict::Allows(true) => return Ok(by_rules),
            Verdict::Allows(false) => {
                return Ok(HostCeilingVerdict::Deny(HostPolicyDenial::default()));
            }
            Verdict::Refuses { rule, ask } => (rule, ask),
        };
        let rules = rules.as_slice().iter().map(|name| name.parse());
        let mut rules = rules.collect::<Result<Vec<RuleName>, _>>()?;
        let first = rules.first().ok_or("the ceiling's refusal names no rule")?;
        if !ask {
            return Ok(HostCeilingVerdict::deny(first.clone()));
        }
        // A rule that asks hides no tool, and yields to an approval.
        rules.retain(|rule| !request.waives.contains(rule));
        if rules.is_empty() || matches!(request.phase, Phase::Discovery) {
            return Ok(by_rules);
        }
        asking.ask.extend(rules);
        Ok(HostCeilingVerdict::ask(asking.ask).after(&asking.after))
    }

    fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        _: Option<&()>,
    ) -> Vec<Label> {
        DenyCeiling.labels(request, context, self.rules.as_ref())
    }

    fn uses_labels(&self, _: Option<&()>) -> bool {
        DenyCeiling.uses_labels(self.rules.as_ref())
    }
}
