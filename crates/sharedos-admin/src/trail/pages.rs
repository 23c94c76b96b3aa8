//! Reading the log from its newest end, and looking up one entry.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::error::Result;
use crate::index::entry::LogEntry;
use crate::index::filter::EventFilter;
use crate::index::fold::Operation;
use crate::tenant::Tenant;

/// Some entries of the log, the one that was last heard of first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LogPage {
    /// The entries, finished or not.
    pub entries: Vec<LogEntry>,
    /// The `before` of the next page, if there are older entries.
    pub older: Option<i64>,
}

impl Tenant {
    /// The newest `limit` entries that pass `filter`, of those whose
    /// [`last_sequence`](LogEntry::last_sequence) is less than `before`.
    pub async fn log_page(
        &self,
        filter: &EventFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<LogPage> {
        let before = before.unwrap_or(i64::MAX);
        let contents = self.summariser.contents().await?;
        let mut groups = contents.groups(filter);
        groups.retain(|group| group.first() < before);
        groups.sort_by_cached_key(|group| Reverse(group.last()));

        let mut found = BTreeMap::<i64, Operation>::new();
        for group in groups {
            // One more than is asked for tells whether there is another page.
            if found.range(group.last() + 1..).count() > limit {
                break;
            }
            for operation in self.operations_in(&group, filter).await? {
                let LogEntry { sequence, last_sequence, .. } = operation.entry;
                // The end of an operation can also lie in a block that lacks its start.
                let has_more = |other: &Operation| sequence < other.entry.sequence;
                if last_sequence < before && found.get(&last_sequence).is_none_or(has_more) {
                    found.insert(last_sequence, operation);
                }
            }
        }

        let has_older = found.len() > limit;
        let mut entries = Vec::new();
        let mut waiting = None;
        for operation in found.into_values().rev().take(limit) {
            entries.push(self.finish_entry(operation, &mut waiting).await?);
        }
        let older = entries.last().map(|entry| entry.last_sequence).filter(|_| has_older);
        Ok(LogPage { entries, older })
    }

    /// The entry with this [`sequence`](LogEntry::sequence), unless it has been archived.
    pub async fn log_entry(&self, sequence: i64) -> Result<Option<LogEntry>> {
        let all = EventFilter::default();
        let contents = self.summariser.contents().await?;
        for group in contents.groups(&all) {
            if (group.first()..=group.last()).contains(&sequence) {
                let operations = self.operations_in(&group, &all).await?;
                if let Some(operation) =
                    operations.into_iter().find(|it| it.entry.sequence == sequence)
                {
                    return self.finish_entry(operation, &mut None).await.map(Some);
                }
            }
        }
        Ok(None)
    }
}
