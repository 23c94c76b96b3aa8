//! Where in the trail to look for what a filter wants.

use std::collections::HashMap;

use sharedos_ports::{Id, Timestamp};

use super::filter::EventFilter;
use super::reader::Span;
use super::summaries::Contents;
use super::summary::Part;

/// Parts whose events fold into whole entries: a block, or every part of one long operation.
pub(crate) struct Group<'a>(Vec<&'a Part>);

impl Group<'_> {
    pub(crate) fn spans(&self) -> Vec<Span> {
        self.0.iter().map(|part| part.first..=part.last).collect()
    }

    pub(crate) fn first(&self) -> i64 {
        self.0.iter().map(|part| part.first).min().unwrap_or_default()
    }

    pub(crate) fn last(&self) -> i64 {
        self.0.iter().map(|part| part.last).max().unwrap_or_default()
    }

    pub(crate) fn operation(&self) -> Option<&Id> {
        self.0.first()?.operation.as_ref()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.last().is_some_and(|part| part.is_open)
    }

    pub(crate) fn lacks_its_start(&self) -> bool {
        self.0.first().is_some_and(|part| part.lacks_its_start)
    }

    pub(crate) fn has_entries(&self) -> bool {
        self.0.iter().any(|part| part.has_entries)
    }

    pub(crate) fn earliest(&self) -> Timestamp {
        self.0.iter().map(|part| part.earliest).min().unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn latest(&self) -> Timestamp {
        self.0.iter().map(|part| part.latest).max().unwrap_or(Timestamp::MIN)
    }
}

impl Contents {
    /// The groups that may hold something which `filter` wants.
    pub(crate) fn groups(&self, filter: &EventFilter) -> Vec<Group<'_>> {
        let mut groups = Vec::new();
        let mut long = HashMap::<_, Vec<_>>::new();
        for part in self.stretches.values().flat_map(|parts| parts.iter()) {
            match &part.operation {
                Some(operation) => long.entry(operation).or_default().push(part),
                None => groups.push(Group(vec![part])),
            }
        }
        groups.extend(long.into_values().map(Group));

        let marks = filter.marks();
        groups.retain(|group| {
            let is_in_any =
                |mark| group.0.iter().any(|part| part.marks.binary_search(mark).is_ok());
            marks.iter().all(is_in_any) && filter.overlaps(group.earliest(), group.latest())
        });
        groups
    }

    /// All that is recorded from now on.
    pub(crate) fn future(&self) -> Span {
        self.head + 1..=i64::MAX
    }
}
