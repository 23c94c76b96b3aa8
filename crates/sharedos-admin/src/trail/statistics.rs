//! Counting what was allowed and refused, and finding the grants that nobody uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sharedos_kernel::Tally;
use sharedos_ports::Timestamp;

use crate::error::Result;
use crate::grants::GrantRecord;
use crate::index::counts::{Count, Counter};
use crate::index::entry::LogKind;
use crate::index::filter::EventFilter;
use crate::index::fold::Operation;
use crate::index::reader::Reader;
use crate::index::summaries::Contents;
use crate::index::summary::{Part, STRETCH, parse, surroundings};
use crate::tenant::Tenant;

/// A summary of some events.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Statistics {
    /// How the operations ended.
    pub tally: Tally,
    /// The same for each minute that has an event, by the time at which it began.
    pub by_minute: BTreeMap<Timestamp, Tally>,
    /// The live grants that allowed nothing in those events, oldest first. A program that ran in
    /// their time keeps in use every grant that it has ever used.
    pub unused_grants: Vec<GrantRecord>,
    /// The other live grants with no use in those events. An archive may tell of one.
    pub unknown_grants: Vec<GrantRecord>,
    /// Where the store's events begin, if some of the time that was asked about is archived.
    pub archived_before: Option<Timestamp>,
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

        let contents = self.summariser.contents().await?;
        let mut tally = Tally::default();
        let mut by_minute = BTreeMap::<_, Tally>::new();
        for Count { whose, tally: counted, used } in self.counts(&contents, &filter).await? {
            if whose.tenant == self.id && filter.is_about_session(&whose.actor, &whose.session) {
                tally.merge(&counted);
                by_minute.entry(whose.minute).or_default().merge(&counted);
                in_use.extend(used);
            }
        }

        // Only a process's first use of each grant has an event, which may be long past or archived.
        let mut partly_archived = HashSet::new();
        for command in self.commands_from_before(&contents, &filter).await? {
            in_use.extend(command.used);
            partly_archived.extend(command.lacks_its_start.then_some(command.entry.actor));
        }

        grants.retain(|record| !in_use.contains(&record.id));
        if let Some(actor) = &filter.actor {
            grants.retain(|record| record.subject == *actor);
        }
        let archive_end = self.end_of_archive(&contents).await?;
        let archived_before = archive_end.filter(|end| filter.since.is_none_or(|it| it < *end));
        let (unknown_grants, unused_grants) = grants.into_iter().partition(|record| {
            let issued_at = record.grant.as_ref().map_or(Timestamp::MIN, |it| it.issued_at);
            archive_end.is_some_and(|end| issued_at < end)
                && (archived_before.is_some() || partly_archived.contains(&record.subject))
        });
        let has_dates = filter.since.is_some() || filter.until.is_some();
        let covers_all_time = !has_dates && contents.base == 0;
        Ok(Statistics {
            tally,
            by_minute,
            unused_grants,
            unknown_grants,
            archived_before,
            covers_all_time,
        })
    }

    /// The time of the oldest event that is left, if any have been archived.
    async fn end_of_archive(&self, contents: &Contents) -> Result<Option<Timestamp>> {
        if contents.base == 0 {
            return Ok(None);
        }
        let oldest = self.store.entries_between(contents.base, contents.base + 1).await?;
        let at = oldest.first().map(|entry| entry.event()).transpose()?.map(|event| event.at);
        Ok(Some(at.unwrap_or(Timestamp::MAX).min(Timestamp::now())))
    }

    /// The commands that ran in the filter's time, and began before it or in an archive. One with no
    /// ending is taken to be running.
    async fn commands_from_before(
        &self,
        contents: &Contents,
        filter: &EventFilter,
    ) -> Result<Vec<Operation>> {
        let reaches_in = |began: Timestamp, last: Timestamp, is_open, lacks_its_start| {
            (lacks_its_start || filter.since.is_some_and(|since| began < since))
                && filter.overlaps(began, if is_open { Timestamp::MAX } else { last })
        };
        let sessions = filter.of_the_same_sessions();
        let mut commands = Vec::new();
        for group in contents.groups(&sessions) {
            if reaches_in(
                group.earliest(),
                group.latest(),
                group.is_open(),
                group.lacks_its_start(),
            ) {
                commands.extend(self.operations_in(&group, &sessions).await?);
            }
        }
        commands.retain(|Operation { entry, lacks_its_start, .. }| {
            (entry.kind == LogKind::Command || *lacks_its_start)
                && reaches_in(entry.at, entry.last_at, entry.outcome.is_none(), *lacks_its_start)
        });
        Ok(commands)
    }

    /// Takes the stored counts of each stretch that is wanted whole, and reads the others.
    async fn counts(&self, contents: &Contents, filter: &EventFilter) -> Result<Vec<Count>> {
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
                && let Some(stored) = parse::<Count>(&text)
            {
                counts.extend(stored);
                to_read.remove(&start);
            }
        }

        let spans = to_read.iter().map(|start| *surroundings(*start).start()..=start + STRETCH);
        let mut reader = Reader::of(&self.store, spans.collect());
        let mut counter = Counter::default();
        while let Some(entry) = reader.next().await? {
            // The events before a stretch are read only for the processes that end there.
            let is_counted = to_read.contains(&((entry.sequence - 1) / STRETCH * STRETCH));
            if is_counted || entry.text.contains("process.ended") {
                let event = counter.judge(entry.event()?);
                if is_counted && filter.wants(&event) {
                    counter.add(&event);
                }
            }
        }
        counts.extend(counter.finish());
        Ok(counts)
    }
}
