//! What is noted of a stretch of events, so that a reader need not parse them all.

use std::collections::{BTreeMap, HashSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Id, Timestamp};
use sharedos_store::sql::{Entry, Summary};

use super::counts::{Count, Counter};
use super::filter::{Facts, Mark};
use super::fold::{Fold, KeepResources, Operation};
use super::reader::Span;
use crate::error::Result;

/// How many events a summary covers.
pub(crate) const STRETCH: i64 = 2048;
/// How many events share a part.
const BLOCK: i64 = 256;
/// An operation that is spread over this many events is long, and gets parts of its own.
const LONG: i64 = 2 * BLOCK;
/// Begins each stored text. Change it whenever the same events would give another summary, so that
/// older ones are made anew and not taken for forgeries.
const FORMAT: &str = "2:";

/// What a stored text says, unless it is damaged or of another format.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Option<Vec<T>> {
    serde_json::from_str(text.strip_prefix(FORMAT)?).ok()
}

/// Whether a reader might believe a stored text.
pub(crate) fn is_current(text: &str) -> bool {
    text.starts_with(FORMAT)
}

/// The events from which the stretch after `start` is worked out. They reach past both of its
/// ends, so that a short operation which crosses one is seen whole.
pub(crate) fn surroundings(start: i64) -> Span {
    (start + 1 - LONG).max(1)..=start + STRETCH + LONG
}

/// Some events, and all that a filter could find among them. It is either a block of events with
/// the short operations that begin there, or what the stretch sees of one long operation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) first: i64,
    pub(crate) last: i64,
    pub(crate) earliest: Timestamp,
    pub(crate) latest: Timestamp,
    /// In order.
    pub(crate) marks: Vec<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) operation: Option<Id>,
    /// Whether that operation has yet to end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_open: bool,
    /// Whether that operation began before the events that the stretch sees.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lacks_its_start: bool,
    /// Whether it has an entry of the log. A block within a large command has none.
    pub(crate) has_entries: bool,
}

/// A stretch, worked out from its events.
pub(crate) struct Stretch {
    pub(crate) parts: Vec<Part>,
    counts: Vec<Count>,
}

impl Stretch {
    /// `entries` are what the trail has of the stretch's [`surroundings`].
    pub(crate) fn of(start: i64, entries: &[Entry]) -> Result<Self> {
        let own = start + 1..=start + STRETCH;
        let mut parts = Parts { own, blocks: BTreeMap::new(), long: Vec::new() };
        let mut counter = Counter::default();
        let mut fold = Fold::new(KeepResources::All);
        for entry in entries {
            let (sequence, event) = (entry.sequence, entry.event()?);
            if parts.own.contains(&sequence) {
                parts.block_of(sequence).add(sequence, sequence, &Facts::from(&event));
            }
            if let Some(operation) = fold.add(sequence, &event) {
                parts.add_operation(&operation);
            }
            let event = counter.judge(event);
            if parts.own.contains(&sequence) {
                counter.add(&event);
            }
        }
        fold.open.iter().for_each(|operation| parts.add_operation(operation));

        let blocks = parts.blocks.into_values().map(PartBuilder::into_part);
        Ok(Self { parts: blocks.chain(parts.long).collect(), counts: counter.finish() })
    }

    pub(crate) fn to_summary(&self, start: i64) -> Result<Summary> {
        let contents = format!("{FORMAT}{}", serde_json::to_string(&self.parts)?);
        let counts = format!("{FORMAT}{}", serde_json::to_string(&self.counts)?);
        Ok(Summary { start, contents, counts })
    }
}

struct Parts {
    own: Span,
    blocks: BTreeMap<i64, PartBuilder>,
    long: Vec<Part>,
}

impl Parts {
    fn block_of(&mut self, sequence: i64) -> &mut PartBuilder {
        self.blocks.entry((sequence - 1) / BLOCK).or_default()
    }

    fn add_operation(&mut self, operation: &Operation) {
        let entry = &operation.entry;
        let (first, last) = (entry.sequence, entry.last_sequence);
        if last < *self.own.start() || *self.own.end() < first {
            return;
        }
        let is_open = entry.outcome.is_none();
        let is_long = operation.lacks_its_start || is_open || last - first >= LONG;
        if is_long && entry.operation_id.is_some() {
            let mut alone = PartBuilder::default();
            alone.add_entry(operation);
            let lacks_its_start = operation.lacks_its_start;
            let operation = entry.operation_id.clone();
            self.long.push(Part { operation, is_open, lacks_its_start, ..alone.into_part() });
        } else if self.own.contains(&first) || entry.command.is_some() {
            // The stretch before may have taken a command's decision for part of an older command
            // with the same id, and so have left it to this one.
            self.block_of(first.max(*self.own.start())).add_entry(operation);
        }
    }
}

struct PartBuilder {
    first: i64,
    last: i64,
    earliest: Timestamp,
    latest: Timestamp,
    marks: HashSet<Mark>,
    has_entries: bool,
}

impl Default for PartBuilder {
    fn default() -> Self {
        let (earliest, latest) = (Timestamp::MAX, Timestamp::MIN);
        Self {
            first: i64::MAX,
            last: i64::MIN,
            earliest,
            latest,
            marks: HashSet::new(),
            has_entries: false,
        }
    }
}

impl PartBuilder {
    fn add(&mut self, first: i64, last: i64, facts: &Facts) {
        self.first = self.first.min(first);
        self.last = self.last.max(last);
        self.earliest = self.earliest.min(facts.earliest);
        self.latest = self.latest.max(facts.latest);
        self.marks.extend(facts.marks());
    }

    fn add_entry(&mut self, operation: &Operation) {
        self.add(operation.entry.sequence, operation.entry.last_sequence, &Facts::from(operation));
        // The stretch that sees the call end may not see its process end.
        self.marks.extend(operation.outcome_of_process.map(Mark::Outcome));
        self.has_entries = true;
    }

    fn into_part(self) -> Part {
        let Self { first, last, earliest, latest, marks, has_entries } = self;
        let mut marks: Vec<_> = marks.iter().map(Mark::number).collect();
        marks.sort_unstable();
        Part {
            first,
            last,
            earliest,
            latest,
            marks,
            operation: None,
            is_open: false,
            lacks_its_start: false,
            has_entries,
        }
    }
}
