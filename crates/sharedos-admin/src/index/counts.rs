//! The outcomes of each session in each minute, as a summary keeps them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sharedos_kernel::{Outcomes, Tally};
use sharedos_ports::{Address, AuditEvent, GrantId, Id, Label, NamespaceId, ReasonCode, Timestamp};

use super::fold::{grant_used_in, process_of};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CountKey {
    pub(crate) tenant: NamespaceId,
    pub(crate) actor: Address,
    pub(crate) session: Id,
    /// When the minute began.
    pub(crate) minute: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Count {
    pub(crate) whose: CountKey,
    #[serde(with = "as_lists")]
    pub(crate) tally: Tally,
    /// The grants that allowed something.
    pub(crate) used: BTreeSet<GrantId>,
}

#[derive(Default)]
pub(crate) struct Counter {
    /// In the order of their first events, so that the same events give the same text.
    counts: Vec<Count>,
    positions: HashMap<CountKey, usize>,
    outcomes: Outcomes,
}

impl Counter {
    /// `event` as it is to be counted. Each ending of a process must pass through here, counted or
    /// not, since it decides the outcome of its call.
    pub(crate) fn judge(&mut self, mut event: AuditEvent) -> AuditEvent {
        event.process = process_of(&event);
        event.outcome = self.outcomes.of(&event);
        event
    }

    pub(crate) fn add(&mut self, event: &AuditEvent) {
        let whose = CountKey {
            tenant: event.identity.namespace_id.clone(),
            actor: event.identity.actor.clone(),
            session: event.identity.session.clone(),
            minute: start_of_minute(event.at),
        };
        let position = *self.positions.entry(whose).or_insert_with_key(|whose| {
            let (tally, used) = Default::default();
            self.counts.push(Count { whose: whose.clone(), tally, used });
            self.counts.len() - 1
        });
        let Some(count) = self.counts.get_mut(position) else { return };
        count.tally.add(event);
        count.used.extend(grant_used_in(event).cloned());
    }

    pub(crate) fn finish(self) -> Vec<Count> {
        self.counts
    }
}

fn start_of_minute(at: Timestamp) -> Timestamp {
    let seconds = jiff::Timestamp::from(at).as_second();
    jiff::Timestamp::from_second(seconds - seconds.rem_euclid(60)).map_or(at, Timestamp::from)
}

/// A tally as JSON, which has no place for a key that is a pair.
mod as_lists {
    use serde::{Deserializer, Serializer};

    use super::*;

    type ByCode = BTreeMap<ReasonCode, u64>;
    type Lists = (u64, u64, u64, ByCode, ByCode, Vec<((Option<Label>, GrantId), u64)>);

    pub(super) fn serialize<S: Serializer>(tally: &Tally, to: S) -> Result<S::Ok, S::Error> {
        let Tally { allowed, failed, escalations, infrastructure, policy, overrides, .. } = tally;
        (allowed, failed, escalations, infrastructure, policy, Vec::from_iter(overrides))
            .serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Tally, D::Error> {
        let mut tally = Tally::default();
        let overrides;
        (
            tally.allowed,
            tally.failed,
            tally.escalations,
            tally.infrastructure,
            tally.policy,
            overrides,
        ) = Lists::deserialize(from)?;
        tally.overrides = overrides.into_iter().collect();
        Ok(tally)
    }
}
