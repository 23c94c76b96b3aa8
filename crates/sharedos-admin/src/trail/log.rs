//! Reading the trail as a log, with one entry for each call or command.

use std::collections::HashSet;
use std::time::Duration;

use sharedos_ports::{AuditOutcome, Id, Timestamp};
use sharedos_store::sql::Request;

use crate::error::Result;
use crate::index::entry::{LogEntry, LogKind};
use crate::index::filter::EventFilter;
use crate::index::fold::{Fold, Operation};
use crate::index::reader::Reader;
use crate::index::selection::Group;
use crate::tenant::Tenant;

/// A position in the log. It holds no more than a page of events and the operations that are open.
#[derive(Debug)]
pub struct Log {
    tenant: Tenant,
    filter: EventFilter,
    reader: Reader,
    /// The operations that are read in more than one span.
    long: HashSet<Id>,
    last_read: i64,
    fold: Fold,
    /// The requests that wait, if they have been looked up since the trail last ran out.
    waiting: Option<Vec<Request>>,
}

impl Tenant {
    /// The entries that pass `filter`, in the order in which they ended.
    pub async fn log(&self, filter: EventFilter) -> Result<Log> {
        let mut spans = vec![1..=i64::MAX];
        let mut long = HashSet::new();
        if !filter.wants_all() {
            let contents = self.summariser.contents().await?;
            let mut groups = contents.groups(&filter);
            // What is running may yet do something that the filter wants.
            let of_the_sessions = contents.groups(&filter.of_the_same_sessions());
            groups.extend(of_the_sessions.into_iter().filter(Group::is_open));
            long = groups.iter().filter_map(Group::operation).cloned().collect();
            spans = groups.iter().flat_map(Group::spans).chain([contents.future()]).collect();
        }
        let reader = Reader::of(&self.store, spans);
        let fold = filter.fold();
        Ok(Log { tenant: self.clone(), filter, reader, long, last_read: 0, fold, waiting: None })
    }
}

impl Log {
    /// The next entry to have ended, or `None` at the end of the trail. Ask again later to follow
    /// it as it grows. If over a thousand operations are open, the oldest comes without an outcome.
    pub async fn next(&mut self) -> Result<Option<LogEntry>> {
        let prefilter = self.filter.prefilter();
        while let Some(stored) = self.reader.next().await? {
            if stored.sequence > self.last_read + 1 && !self.filter.wants_all() {
                self.forget_unselected();
            }
            self.last_read = stored.sequence;
            if !stored.text.contains(&prefilter) {
                continue;
            }
            let event = stored.event()?;
            if self.filter.is_about(&self.tenant.id, &event.identity)
                && let Some(operation) = self.fold.add(stored.sequence, &event)
                && self.filter.wants(&operation)
                && !self.may_have_another_outcome(&operation)
            {
                return self.tenant.finish_entry(operation, &mut self.waiting).await.map(Some);
            }
        }
        self.waiting = None;
        Ok(None)
    }

    /// What is still running or has lost its ending, once [`next`](Self::next) has reached the end
    /// of the trail. It leaves out what began within the last `grace`, which may be about to end.
    pub fn unfinished(&self, grace: Duration) -> impl Iterator<Item = &LogEntry> {
        let now = Timestamp::now();
        let is_new = move |at: Timestamp| now.saturating_sub(grace) < at && at <= now;
        let open = self.fold.open.iter().filter(|operation| self.filter.wants(*operation));
        open.map(|operation| &operation.entry).filter(move |entry| !is_new(entry.at))
    }

    /// A call's ending can be read without that of its process, if the index did not select it.
    fn may_have_another_outcome(&self, operation: &Operation) -> bool {
        self.filter.outcome.is_some()
            && operation.is_fragment()
            && !operation.entry.operation_id.as_ref().is_some_and(|id| self.long.contains(id))
    }

    /// Drops open operations that the index did not select, since their endings may be skipped.
    fn forget_unselected(&mut self) {
        let is_long = |id: &Id| self.long.contains(id);
        self.fold
            .open
            .retain(|operation| operation.entry.operation_id.as_ref().is_some_and(is_long));
    }
}

impl Tenant {
    /// Names the request that an attempt to ask has filed or joined, which the trail does not say.
    /// It is the one with the attempt's own id, or else the session's only earlier one for its needs.
    pub(super) async fn finish_entry(
        &self,
        Operation { mut entry, asks_for, .. }: Operation,
        waiting: &mut Option<Vec<Request>>,
    ) -> Result<LogEntry> {
        if entry.kind != LogKind::Request || entry.outcome != Some(AuditOutcome::Escalated) {
            return Ok(entry);
        }
        if waiting.is_none() {
            *waiting = Some(self.requests().await?);
        }
        let mut alike = Vec::new();
        for Request { identity, escalation, .. } in waiting.iter().flatten() {
            let needs = match &escalation.drafts {
                Some(_) => Some(&escalation.id),
                None => escalation.requested_authority.as_ref().map(|asked| &asked.id),
            };
            if identity.actor == entry.actor
                && identity.session == entry.session
                && needs == asks_for.as_ref()
                && escalation.requested_at <= entry.last_at
            {
                alike.push(&escalation.id);
            }
        }
        entry.request = match alike.as_slice() {
            [only] => Some(Id::clone(only)),
            _ => entry.operation_id.clone().filter(|own| alike.contains(&own)),
        };
        Ok(entry)
    }
}
