//! Reading some spans of the trail, a page at a time.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use sharedos_store::sql::{Entry, Store};

use crate::error::Result;

/// The numbers of some events.
pub(crate) type Span = RangeInclusive<i64>;

#[derive(Debug)]
pub(crate) struct Reader {
    store: Store,
    /// In order, and apart from each other.
    spans: VecDeque<Span>,
    page: std::vec::IntoIter<Entry>,
    last_read: i64,
}

impl Reader {
    /// The spans may overlap, and come in any order.
    pub(crate) fn of(store: &Store, mut wanted: Vec<Span>) -> Self {
        wanted.sort_unstable_by_key(|span| *span.start());
        let mut spans = VecDeque::<Span>::new();
        for span in wanted {
            match spans.back_mut() {
                Some(last) if *span.start() <= last.end().saturating_add(1) => {
                    *last = *last.start()..=*last.end().max(span.end());
                }
                _ => spans.push_back(span),
            }
        }
        Self { store: store.clone(), spans, page: Vec::new().into_iter(), last_read: 0 }
    }

    /// Skips the events up to the number `last_read`.
    pub(crate) fn after(self, last_read: i64) -> Self {
        Self { last_read, ..self }
    }

    /// After `None`, a last span that reaches past the end of the trail can give more later.
    pub(crate) async fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            if let Some(entry) = self.page.next() {
                self.last_read = entry.sequence;
                return Ok(Some(entry));
            }
            let Some(span) = self.spans.front() else { return Ok(None) };
            let (after, last) = (self.last_read.max(span.start() - 1), *span.end());
            if after < last {
                self.page = self.store.entries_between(after, last).await?.into_iter();
            }
            if self.page.as_slice().is_empty() {
                if self.spans.len() == 1 {
                    return Ok(None);
                }
                self.spans.pop_front();
            }
        }
    }
}
