//! Reading the trail as a log, with one entry for each call or command.

use std::collections::BTreeMap;
use std::time::Duration;

use sharedos_ports::{AuditOutcome, Id, Timestamp};
use sharedos_store::sql::{Entry, Request};

use super::entry::{LogEntry, LogKind};
use super::events::EventFilter;
use super::fold::{Draft, Fold};
use crate::error::Result;
use crate::host::Host;

/// How many events are read at first, in looking back. It doubles until it is enough.
const FIRST_LOOK_BACK: i64 = 256;

/// A place in the log. It holds no more than a page of events and the operations that are open.
#[derive(Debug)]
pub struct Log {
    host: Host,
    filter: EventFilter,
    fold: Fold,
    page: std::vec::IntoIter<Entry>,
    /// The events after this number are folded. It moves back if an entry began earlier.
    folded_after: i64,
    last_read: i64,
    /// The entries that were complete at this number have been returned, or are not wanted.
    returned_up_to: i64,
    /// Where the reader asked to start.
    start: i64,
    /// The requests that wait, if they have been looked up since the page was read.
    waiting: Option<Vec<Request>>,
}

/// Some entries of the log, the one that began last first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LogPage {
    /// The entries, finished or not.
    pub entries: Vec<LogEntry>,
    /// The `before` of the next page, if there are older entries.
    pub older: Option<i64>,
    /// The trail's last event when the page was begun. [Follow](Host::log) from it to miss nothing.
    pub head: i64,
}

impl Host {
    /// The entries that pass `filter` and have an event after the number `after`, which is 0 for
    /// all. Each is whole, even if it began earlier.
    pub fn log(&self, filter: EventFilter, after: i64) -> Log {
        let folded_after = after.saturating_sub(FIRST_LOOK_BACK).max(0);
        Log {
            host: self.clone(),
            filter,
            fold: Fold::default(),
            page: Vec::new().into_iter(),
            folded_after,
            last_read: folded_after,
            returned_up_to: after,
            start: after,
            waiting: None,
        }
    }

    /// The newest `limit` entries that pass `filter`, of those whose
    /// [`sequence`](LogEntry::sequence) is less than `before`.
    pub async fn log_page(
        &self,
        filter: &EventFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<LogPage> {
        let head = self.store.head().await?.sequence;
        let before = before.unwrap_or(i64::MAX).min(head.saturating_add(1));
        // One more than is asked for tells whether there is another page.
        let wanted = limit.saturating_add(1);
        let mut look_back = FIRST_LOOK_BACK;
        let mut entries = loop {
            let after = before.saturating_sub(look_back).max(0);
            let entries = self.newest_between(filter, after, before, wanted).await?;
            if entries.len() == wanted || after == 0 {
                break entries;
            }
            look_back = look_back.saturating_mul(2);
        };
        let has_older = entries.len() > limit;
        entries.truncate(limit);
        let older = entries.last().map(|entry| entry.sequence).filter(|_| has_older);
        Ok(LogPage { entries, older, head })
    }

    async fn newest_between(
        &self,
        filter: &EventFilter,
        after: i64,
        before: i64,
        limit: usize,
    ) -> Result<Vec<LogEntry>> {
        let is_between = |entry: &LogEntry| after < entry.sequence && entry.sequence < before;
        let mut newest = BTreeMap::new();
        let mut keep = |entry: LogEntry| {
            if is_between(&entry) {
                newest.insert(entry.sequence, entry);
            }
            if newest.len() > limit {
                newest.pop_first();
            }
        };
        let mut log = self.log(filter.clone(), after);
        while let Some(entry) = log.next().await? {
            keep(entry);
            if log.last_read >= before && !log.fold.open.iter().any(|it| is_between(&it.entry)) {
                break;
            }
        }
        log.unfinished(Duration::ZERO).for_each(|entry| keep(entry.clone()));
        Ok(newest.into_values().rev().collect())
    }
}

impl Log {
    /// The next entry to have ended, or `None` at the end of the trail. Ask again later to follow
    /// it as it grows. If over a thousand operations are open, the oldest comes without an outcome.
    pub async fn next(&mut self) -> Result<Option<LogEntry>> {
        loop {
            if self.page.as_slice().is_empty() {
                self.page = self.host.store.entries(self.last_read).await?.into_iter();
                self.waiting = None;
            }
            let Some(stored) = self.page.next() else {
                let mut open = self.fold.open.iter();
                if open.any(|it| it.entry.last_sequence > self.start && self.began_earlier(it)) {
                    self.look_further_back();
                    continue;
                }
                return Ok(None);
            };
            self.last_read = stored.sequence;
            let event = stored.event()?;
            if !self.filter.is_about(&self.host, &event.identity) {
                continue;
            }
            let Some(mut draft) = self.fold.add(stored.sequence, &event) else { continue };
            if stored.sequence <= self.returned_up_to {
                continue;
            }
            if self.began_earlier(&draft) {
                self.look_further_back();
                continue;
            }
            self.returned_up_to = stored.sequence;
            if self.is_wanted(&draft.entry) {
                if draft.entry.kind == LogKind::Request {
                    draft.entry.request = self.waiting_request(&draft).await?;
                }
                return Ok(Some(draft.entry));
            }
        }
    }

    /// What is still running or has lost its ending, once [`next`](Self::next) has reached the end
    /// of the trail. It leaves out what began within the last `grace`, which may be about to end.
    pub fn unfinished(&self, grace: Duration) -> impl Iterator<Item = &LogEntry> {
        let now = Timestamp::now();
        let is_new = move |at: Timestamp| now.saturating_sub(grace) < at && at <= now;
        let open = self.fold.open.iter().map(|draft| &draft.entry);
        open.filter(move |entry| self.is_wanted(entry) && !is_new(entry.at))
    }

    fn is_wanted(&self, entry: &LogEntry) -> bool {
        entry.last_sequence > self.start
            && self.filter.since.is_none_or(|since| entry.last_at >= since)
            && (!self.filter.only_denied || entry.has_a_denial())
    }

    fn began_earlier(&self, draft: &Draft) -> bool {
        // The first event that was read may be any one of a call's decisions.
        let is_at_the_edge = draft.entry.sequence == self.folded_after.saturating_add(1);
        self.folded_after > 0 && (draft.lacks_its_start || is_at_the_edge)
    }

    fn look_further_back(&mut self) {
        let covered = self.last_read.saturating_sub(self.folded_after).max(FIRST_LOOK_BACK);
        self.folded_after = self.folded_after.saturating_sub(covered).max(0);
        self.last_read = self.folded_after;
        self.page = Vec::new().into_iter();
        self.fold = Fold::default();
    }

    /// The trail does not say which request an attempt to ask has filed or joined. It is the one
    /// with the attempt's own id, or else the only earlier one of the session for the same needs.
    async fn waiting_request(&mut self, draft: &Draft) -> Result<Option<Id>> {
        let entry = &draft.entry;
        if entry.outcome != Some(AuditOutcome::Escalated) {
            return Ok(None);
        }
        if self.waiting.is_none() {
            self.waiting = Some(self.host.requests().await?);
        }
        let mut alike = Vec::new();
        for Request { identity, escalation, .. } in self.waiting.iter().flatten() {
            let asks_for = escalation.requested_authority.as_ref().map(|asked| &asked.id);
            if identity.actor == entry.actor
                && identity.session == entry.session
                && asks_for == draft.asks_for.as_ref()
                && escalation.requested_at <= entry.last_at
            {
                alike.push(&escalation.id);
            }
        }
        Ok(match alike.as_slice() {
            [only] => Some(Id::clone(only)),
            _ => entry.operation_id.clone().filter(|own| alike.contains(&own)),
        })
    }
}
