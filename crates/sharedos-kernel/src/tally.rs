//! Counting what was allowed and refused.

use std::collections::BTreeMap;

use sharedos_ports::{AuditEvent, AuditKind, AuditOutcome, GrantId, ReasonCode, RuleName, Source};

/// The operations in some audit events, each counted once. Collect events into one, or
/// [`add`](Self::add) them in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Operations that succeeded, and questions that were answered yes.
    pub allowed: u64,
    /// Operations that were malformed, went wrong or were cut off.
    pub failed: u64,
    /// Requests put to a person. They are not denials.
    pub escalations: u64,
    /// Denials because a fact could not be established. Leave them out of any rate of refusals.
    pub infrastructure: BTreeMap<ReasonCode, u64>,
    /// All other denials, by true cause: `tool_unavailable` counts as what lay behind it.
    pub policy: BTreeMap<ReasonCode, u64>,
    /// How often each rule overrode each grant.
    pub overrides: BTreeMap<(Option<RuleName>, GrantId), u64>,
}

impl Tally {
    /// Counts `event` if it is the one that tells how an operation ended.
    pub fn add(&mut self, event: &AuditEvent) {
        let denied = event.outcome == AuditOutcome::Denied;
        let counts = match &event.kind {
            // What a gate lets through goes on to be decided by the kernel.
            AuditKind::AuthorizationChecked(_) if event.source == Some(Source::Host) => denied,
            AuditKind::AuthorizationChecked(_) => event.operation_id.is_none(),
            AuditKind::ToolCatalogListed(_) | AuditKind::ResourceCatalogListed(_) => denied,
            AuditKind::NamespacesUpdated(_) => true,
            kind => kind.ending().is_some_and(|ending| !ending.echo),
        };
        let count = 1 + u64::from(event.omitted.unwrap_or(0));
        match event.outcome {
            _ if !counts => {}
            AuditOutcome::Allowed | AuditOutcome::Succeeded => self.allowed += 1,
            AuditOutcome::Failed | AuditOutcome::Interrupted => self.failed += count,
            AuditOutcome::Escalated => self.escalations += 1,
            AuditOutcome::Denied => self.add_denial(event, count),
        }
    }

    /// Adds all that `other` has counted.
    pub fn merge(&mut self, other: &Self) {
        fn add_each<K: Ord + Clone>(sums: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
            for (key, count) in more {
                *sums.entry(key.clone()).or_default() += count;
            }
        }
        self.allowed += other.allowed;
        self.failed += other.failed;
        self.escalations += other.escalations;
        add_each(&mut self.infrastructure, &other.infrastructure);
        add_each(&mut self.policy, &other.policy);
        add_each(&mut self.overrides, &other.overrides);
    }

    fn add_denial(&mut self, event: &AuditEvent, count: u64) {
        let Some(reason) = &event.reason else { return };
        if event.fail_closed {
            *self.infrastructure.entry(reason.clone()).or_default() += count;
            return;
        }
        let cause = event.cause.as_ref().unwrap_or(reason);
        *self.policy.entry(cause.clone()).or_default() += count;
        if let (ReasonCode::HostPolicyDenied, Some(grant)) = (cause, &event.grant_id) {
            *self.overrides.entry((event.kind.rule().cloned(), grant.clone())).or_default() +=
                count;
        }
    }
}

impl<'a> FromIterator<&'a AuditEvent> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a AuditEvent>>(events: I) -> Self {
        let mut tally = Self::default();
        events.into_iter().for_each(|event| tally.add(event));
        tally
    }
}
