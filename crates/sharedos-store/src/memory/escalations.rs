use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use sharedos_ports::{
    AccessContext, Escalation, EscalationSink, EscalationStatus, HandlerError, Id, PortError,
    Receipt, Timestamp, async_trait,
};
use tokio::sync::Notify;

use crate::requests::{Admission, Answer, Filed, MAX_UNLISTED, TIME_KEPT, receipt_among};

/// An [`EscalationSink`] that keeps requests until the host answers them. Clones share them.
///
/// It joins, bounds and expires requests as the SQL store does.
#[derive(Debug, Clone, Default)]
pub struct MemoryEscalations {
    /// Oldest first.
    entries: Arc<Mutex<Vec<StoredRequest>>>,
    answered: Arc<Notify>,
}

#[derive(Debug)]
struct StoredRequest {
    filed: Filed,
    /// The request with its arguments, for as long as it is listed and pending.
    shown: Option<(AccessContext, Escalation)>,
}

impl StoredRequest {
    fn has_actor_of(&self, other: &Filed) -> bool {
        self.filed.identity.namespace_id == other.identity.namespace_id
            && self.filed.identity.actor == other.identity.actor
    }

    fn unlist(&mut self) -> Option<(AccessContext, Escalation)> {
        self.filed.is_listed = false;
        self.shown.take()
    }
}

impl MemoryEscalations {
    /// The requests that wait for an answer, oldest first, each with who made it.
    pub fn pending(&self) -> Vec<(AccessContext, Escalation)> {
        self.entries_at(Timestamp::now()).iter().filter_map(|entry| entry.shown.clone()).collect()
    }

    /// As [`pending`](Self::pending), but it hands each request over just once. One that has been
    /// taken can still be answered and waited for, and is filed anew if it is asked again.
    pub fn take(&self) -> Vec<(AccessContext, Escalation)> {
        self.entries_at(Timestamp::now()).iter_mut().filter_map(StoredRequest::unlist).collect()
    }

    /// Approves a request, and calls `issue` to keep its grant before any waiter hears of that.
    /// `issue` must not use this sink, and if it fails the request stays pending.
    ///
    /// It returns `false`, without calling `issue`, unless the request was pending.
    pub fn approve<E>(&self, id: &Id, issue: impl FnOnce() -> Result<(), E>) -> Result<bool, E> {
        self.answer(id, &Answer::Approved, issue)
    }

    /// Turns a request down, and returns whether it was pending. The agent is told `reason`.
    pub fn reject(&self, id: &Id, reason: Option<&str>) -> bool {
        let answer = Answer::Rejected(reason.map(str::to_owned));
        let Ok(was_pending) = self.answer(id, &answer, || Ok::<_, std::convert::Infallible>(()));
        was_pending
    }

    fn answer<E>(
        &self,
        id: &Id,
        answer: &Answer,
        first: impl FnOnce() -> Result<(), E>,
    ) -> Result<bool, E> {
        let now = Timestamp::now();
        let mut entries = self.entries_at(now);
        let mut all = entries.iter().map(|entry| &entry.filed);
        let Some(asked) = all.find(|filed| filed.id() == id && filed.is_pending(now)).cloned()
        else {
            return Ok(false);
        };
        first()?;
        for entry in entries.iter_mut() {
            if entry.has_actor_of(&asked) && asked.settles(&entry.filed, answer, now) {
                entry.filed.take_answer(answer, now);
                entry.shown = None;
            }
        }
        self.answered.notify_waiters();
        Ok(true)
    }

    /// The entries, after those that have expired are dropped.
    fn entries_at(&self, now: Timestamp) -> MutexGuard<'_, Vec<StoredRequest>> {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.filed.holds_until > now.saturating_sub(TIME_KEPT));
        for entry in entries.iter_mut().filter(|entry| !entry.filed.is_pending(now)) {
            entry.shown = None;
        }
        entries
    }

    fn receipt_of(&self, id: &Id, context: &AccessContext) -> Option<Receipt> {
        let entries = self.entries.lock();
        let mut all = entries.iter().map(|entry| &entry.filed);
        let filed = all.find(|filed| filed.id() == id && filed.was_made_by(context))?;
        Some(filed.receipt(Timestamp::now()))
    }
}

/// Drops the oldest of the unanswered, unlisted requests of `new`'s actor, past their bound.
fn trim_unlisted(entries: &mut Vec<StoredRequest>, new: &Filed) {
    let counts = |entry: &StoredRequest| {
        entry.has_actor_of(new) && !entry.filed.is_listed && entry.filed.answered_at.is_none()
    };
    let unlisted = entries.iter().filter(|entry| counts(entry)).count();
    let excess = unlisted.saturating_sub(MAX_UNLISTED);
    entries.extract_if(.., |entry| counts(entry)).take(excess).for_each(drop);
}

#[async_trait]
impl EscalationSink for MemoryEscalations {
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        let now = Timestamp::now();
        let filed = Filed::new(escalation, context, now).map_err(HandlerError::Internal)?;
        let mut entries = self.entries_at(now);
        let of_actor = entries.iter().filter(|entry| entry.has_actor_of(&filed));
        let earlier: Vec<_> = of_actor.map(|entry| &entry.filed).collect();
        match filed.admission(&earlier, now) {
            Admission::Joined => return Ok(()),
            Admission::NoRoom(refusal) => return Err(refusal),
            Admission::Added => {}
            Admission::Supersedes(ids) => {
                for entry in entries.iter_mut().filter(|entry| ids.contains(entry.filed.id())) {
                    entry.unlist();
                }
            }
        }
        trim_unlisted(&mut entries, &filed);
        entries.push(StoredRequest { filed, shown: Some((context.clone(), escalation.clone())) });
        Ok(())
    }

    async fn receipt(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        let now = Timestamp::now();
        let submitted = Filed::new(escalation, context, now)?;
        let entries = self.entries.lock();
        let all = entries.iter().map(|entry| &entry.filed);
        let on_topic =
            all.filter(|filed| filed.topic == submitted.topic && filed.was_made_by(context));
        receipt_among(on_topic, &submitted, now)
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        let until_answered = async {
            loop {
                // Subscribe before checking, so that an answer in between is not missed.
                let next_answer = self.answered.notified();
                match self.receipt_of(id, context) {
                    Some(Receipt { status: EscalationStatus::Pending, .. }) => next_answer.await,
                    _ => return,
                }
            }
        };
        let _ = tokio::time::timeout(patience, until_answered).await;
        Ok(self.receipt_of(id, context))
    }
}
