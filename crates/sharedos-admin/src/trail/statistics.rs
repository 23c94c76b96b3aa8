//! Counting what was allowed and refused, and finding the grants that nobody uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sharedos_kernel::Tally;
use sharedos_ports::Timestamp;

use crate::error::Result;
use crate::grants::GrantRecord;
use crate::index::counts::{Count, Counter};
use crate::index::filter::EventFilter;
use crate::index::reader::Reader;
use crate::index::summary::{Part, STRETCH};
use crate::tenant::Tenant;

/// A summary of some events.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Statistics {
    /// How the operations ended.
    pub tally: Tally,
    /// The same for each minute that has an event, by the time at which it began.
    pub by_minute: BTreeMap<Timestamp, Tally>,
    /// The live grants that allowed nothing in those events, oldest first.
    pub unused_grants: Vec<GrantRecord>,
    /// Whether the events reach back to the start, with none archived or left out by date.
    pub covers_all_time: bool,
}

impl Tenant {
    /// Sums up the events that pass `filter`.
    pub async fn statistics(&self, filter: EventFilter) -> Result<Statistics> {
        let mut grants = self.grants().await?;
        grants.retain(|record| !record.ended);

        // A grant that others depend on is in use, whether or not its holder acts.
        let mut in_use = HashSet::new();
        for grant in grants.iter().flat_map(|record| &record.grant) {
            in_use.extend(grant.parent_grant_id.clone());
            in_use.extend(grant.constraints.rests_on.iter().flatten().cloned());
        }

        let mut tally = Tally::default();
        let mut by_minute = BTreeMap::<_, Tally>::new();
        for Count { whose, tally: counted, used } in self.counts(&filter).await? {
            if whose.tenant == self.id && filter.is_about_session(&whose.actor, &whose.session) {
                tally.merge(&counted);
                by_minute.entry(whose.minute).or_default().merge(&counted);
                in_use.extend(used);
            }
        }

        grants.retain(|record| !in_use.contains(&record.id));
        if let Some(actor) = &filter.actor {
            grants.retain(|record| record.subject == *actor);
        }
        let has_dates = filter.since.is_some() || filter.until.is_some();
        let covers_all_time = !has_dates && self.store.base().await?.sequence == 0;
        Ok(Statistics { tally, by_minute, unused_grants: grants, covers_all_time })
    }

    /// Takes the stored counts of each stretch that is wanted whole, and reads the others.
    async fn counts(&self, filter: &EventFilter) -> Result<Vec<Count>> {
        let contents = self.summariser.contents().await?;
        let is_by_session = filter.marks() == filter.of_the_same_sessions().marks();
        let is_in_time =
            |part: &Part| [part.earliest, part.latest].iter().all(|at| filter.overlaps(*at, *at));
        let mut whole = BTreeSet::new();
        let mut to_read = BTreeSet::new();
        for (&start, parts) in &contents.stretches {
            if is_by_session && contents.is_complete(start) && parts.iter().all(is_in_time) {
                whole.insert(start);
            }
            if parts.iter().any(|part| filter.overlaps(part.earliest, part.latest)) {
                to_read.insert(start);
            }
        }

        let mut counts = Vec::new();
        for (start, text) in
            self.store.summarised_counts(*whole.first().unwrap_or(&i64::MAX)).await?
        {
            if whole.contains(&start)
                && let Ok(stored) = serde_json::from_str::<Vec<Count>>(&text)
            {
                counts.extend(stored);
                to_read.remove(&start);
            }
        }

        let spans = to_read.into_iter().map(|start| start + 1..=start + STRETCH);
        let mut reader = Reader::of(&self.store, spans.collect());
        let mut counter = Counter::default();
        while let Some(entry) = reader.next().await? {
            let event = entry.event()?;
            if filter.wants(&event) {
                counter.add(&event);
            }
        }
        counts.extend(counter.finish());
        Ok(counts)
    }
}
