//! Counting what was allowed and refused, and finding the grants that nobody uses.

use std::collections::HashSet;

use sharedos_kernel::Tally;
use sharedos_ports::{AuditKind, AuditOutcome};

use super::events::EventFilter;
use crate::error::Result;
use crate::grants::GrantRecord;
use crate::host::Host;

/// A summary of some events.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Statistics {
    /// How the operations ended.
    pub tally: Tally,
    /// The live grants that allowed nothing in those events, oldest first.
    pub unused_grants: Vec<GrantRecord>,
    /// Whether the events reach back to the start, with none archived or left out by date.
    pub covers_all_time: bool,
}

impl Host {
    /// Sums up the events that pass `filter`.
    pub async fn statistics(&self, filter: EventFilter) -> Result<Statistics> {
        let mut grants = self.grants().await?;
        grants.retain(|record| !record.ended);

        // A grant that others depend on is in use, whether or not its holder acts.
        let sound = grants.iter().flat_map(|record| &record.grant);
        let mut in_use: HashSet<_> = sound.filter_map(|it| it.parent_grant_id.clone()).collect();
        for grant in grants.iter().flat_map(|record| &record.grant) {
            in_use.extend(grant.constraints.rests_on.iter().flatten().cloned());
        }

        let mut tally = Tally::default();
        let mut events = self.events(filter.clone());
        while let Some(event) = events.next().await? {
            tally.add(&event);
            let is_decision = matches!(event.kind, AuditKind::AuthorizationChecked(_));
            if is_decision && event.outcome == AuditOutcome::Allowed {
                in_use.extend(event.grant_id);
            }
        }

        grants.retain(|record| !in_use.contains(&record.id));
        if let Some(actor) = &filter.actor {
            grants.retain(|record| record.subject == *actor);
        }
        let covers_all_time = filter.since.is_none() && self.store.base().await?.sequence == 0;
        Ok(Statistics { tally, unused_grants: grants, covers_all_time })
    }
}
