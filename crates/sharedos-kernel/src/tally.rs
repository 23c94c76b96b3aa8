//! Counting what was allowed and refused.

use std::collections::{BTreeMap, HashMap};

use sharedos_ports::{
    Address, AuditEvent, AuditKind, AuditOutcome, GrantId, Id, ProcessEnd, ProcessKind, ReasonCode,
    RuleName, Source,
};

/// The operations in some audit events, and what their processes were refused, each counted once.
///
/// Collect events into one, oldest first. They can also be [added](Self::add) in any order, but a
/// call that ran a process then needs its outcome from [`Outcomes`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Operations that succeeded, and questions that were answered yes.
    pub allowed: u64,
    /// Operations that were malformed, went wrong or were cut off, or whose process did not exit with 0.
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
    /// Counts `event` if it is the one that tells how an operation ended, or a process's refusal.
    pub fn add(&mut self, event: &AuditEvent) {
        self.add_as(event, event.outcome);
    }

    fn add_as(&mut self, event: &AuditEvent, outcome: AuditOutcome) {
        let denied = outcome == AuditOutcome::Denied;
        let counts = match &event.kind {
            // What a gate lets through goes on to be decided by the kernel.
            AuditKind::AuthorizationChecked(_) if event.source == Some(Source::Host) => denied,
            // A process goes on after a refusal, so no ending tells of it.
            AuditKind::AuthorizationChecked(_) if event.process.is_some() => denied,
            AuditKind::AuthorizationChecked(_) => event.operation_id.is_none(),
            AuditKind::ToolCatalogListed(_) | AuditKind::ResourceCatalogListed(_) => denied,
            AuditKind::NamespacesUpdated(_) => true,
            kind => kind.ending().is_some_and(|ending| !ending.echo),
        };
        let count = 1 + u64::from(event.omitted.unwrap_or(0));
        match outcome {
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
        let (mut tally, mut outcomes) = (Self::default(), Outcomes::default());
        events.into_iter().for_each(|event| tally.add_as(event, outcomes.of(event)));
        tally
    }
}

/// Judges each call that ran a process by how that process ended.
///
/// Such a call succeeds on the record whenever it can report an exit status, whatever that is.
#[derive(Debug, Default)]
pub struct Outcomes {
    /// By the actor, trace and operation of each call whose process has ended before it.
    ended: HashMap<(Address, Id, Option<Id>), AuditOutcome>,
}

impl Outcomes {
    /// The outcome to count for `event`. Show it the events oldest first.
    pub fn of(&mut self, event: &AuditEvent) -> AuditOutcome {
        let identity = &event.identity;
        let call =
            || (identity.actor.clone(), identity.trace_id.clone(), event.operation_id.clone());
        match &event.kind {
            AuditKind::ProcessEnded(end) if event.process == Some(ProcessKind::Call) => {
                self.ended.insert(call(), Self::of_process(end, ProcessKind::Call));
            }
            AuditKind::ToolInvoked(_) if !self.ended.is_empty() => {
                let of_process = self.ended.remove(&call());
                if event.outcome == AuditOutcome::Succeeded {
                    return of_process.unwrap_or(event.outcome);
                }
            }
            _ => {}
        }
        event.outcome
    }

    /// What the `end` of a process amounts to.
    pub fn of_process(end: &ProcessEnd, kind: ProcessKind) -> AuditOutcome {
        match end.exit_code {
            Some(0) => AuditOutcome::Succeeded,
            Some(_) => AuditOutcome::Failed,
            // A server runs until it is no longer needed, and is then killed.
            None if kind == ProcessKind::Standalone => AuditOutcome::Succeeded,
            None => AuditOutcome::Interrupted,
        }
    }
}
