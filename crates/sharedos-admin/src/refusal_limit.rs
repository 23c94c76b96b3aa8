//! A limit on how fast one actor's refusals fill the store. Those past it are counted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_ports::{
    Address, AuditEvent, AuditKind, AuditOutcome, AuditSink, Id, Identity, Label, NamespaceId,
    ReasonCode,
};
use sharedos_store::sql::Store;

/// A refusal has about three events. An agent at work stays far below both figures.
const BURST_EVENTS: f64 = 3000.0;
const EVENTS_A_SECOND: f64 = 30.0;
/// How long a count may wait before it is written.
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

/// Refusals that one event can stand for. A flood of one sort so hides none of another.
#[derive(PartialEq, Eq, Hash)]
struct RefusalKey {
    tenant: NamespaceId,
    actor: Address,
    session: Id,
    reason: Option<ReasonCode>,
    rule: Option<Label>,
}

#[derive(Default)]
struct State {
    /// How many events each actor had left, and when.
    allowances: HashMap<(NamespaceId, Address), (f64, Instant)>,
    /// The ending of the first of each sort, which counts the rest.
    unwritten: HashMap<RefusalKey, AuditEvent>,
}

pub(crate) struct RefusalLimit {
    store: Store,
    state: Mutex<State>,
    /// The counts on their way to the store. After a failure they go again unchanged, since the
    /// store may have them already, and knows them by their ids.
    writing: tokio::sync::Mutex<Vec<AuditEvent>>,
}

impl RefusalLimit {
    pub(crate) fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, state: Mutex::default(), writing: tokio::sync::Mutex::default() })
    }

    /// Counts `events` if they are those of a refusal past the limit, and says whether it did.
    pub(crate) fn absorb(self: &Arc<Self>, events: &[AuditEvent]) -> bool {
        let Some(ending) = ending_of_a_refusal(events) else { return false };
        let mut state = self.state.lock();
        if state.spend(&ending.identity, events.len()) {
            return false;
        }
        if state.unwritten.is_empty() {
            let refusals = Arc::clone(self);
            tokio::spawn(async move {
                tokio::time::sleep(COUNT_INTERVAL).await;
                while !refusals.write_counts().await {
                    tokio::time::sleep(COUNT_INTERVAL).await;
                }
            });
        }
        state.count(ending.clone());
        true
    }

    /// Says whether they are written. If not, they are kept.
    pub(crate) async fn write_counts(&self) -> bool {
        let mut writing = self.writing.lock().await;
        if !self.write(&mut writing).await {
            return false;
        }
        writing.extend(self.state.lock().unwritten.drain().map(|(_, event)| event));
        self.write(&mut writing).await
    }

    /// Empties `events` once they are stored, and says whether they are.
    async fn write(&self, events: &mut Vec<AuditEvent>) -> bool {
        if !events.is_empty() && self.store.record(events).await.is_ok() {
            events.clear();
        }
        events.is_empty()
    }
}

impl State {
    fn spend(&mut self, identity: &Identity, events: usize) -> bool {
        let now = Instant::now();
        let actor = (identity.namespace_id.clone(), identity.actor.clone());
        let (left, since) = self.allowances.entry(actor).or_insert((BURST_EVENTS, now));
        *left = BURST_EVENTS.min(*left + (now - *since).as_secs_f64() * EVENTS_A_SECOND);
        *since = now;
        let has_enough = *left >= events as f64;
        if has_enough {
            *left -= events as f64;
        }
        has_enough
    }

    fn count(&mut self, ending: AuditEvent) {
        let key = RefusalKey {
            tenant: ending.identity.namespace_id.clone(),
            actor: ending.identity.actor.clone(),
            session: ending.identity.session.clone(),
            reason: ending.cause.clone().or_else(|| ending.reason.clone()),
            rule: ending.kind.rule().cloned(),
        };
        let add = |first: &mut AuditEvent| {
            first.omitted = Some(first.omitted.unwrap_or(0).saturating_add(1));
        };
        self.unwritten.entry(key).and_modify(add).or_insert(ending);
    }
}

/// The last of `events`, if they are all of one attempt for which nothing was ever allowed.
fn ending_of_a_refusal(events: &[AuditEvent]) -> Option<&AuditEvent> {
    let is_echo = |event: &&AuditEvent| event.kind.ending().is_some_and(|ending| ending.echo);
    let ending = events.iter().rfind(|event| !is_echo(event))?;
    let is_refusal = |event: &AuditEvent| match &event.kind {
        AuditKind::AuthorityResolved(_) => true,
        _ => matches!(event.outcome, AuditOutcome::Denied | AuditOutcome::Failed),
    };
    let ends_an_attempt = match &ending.kind {
        // The checks of a process, or of a round, belong to an operation that goes on.
        AuditKind::AuthorizationChecked(_) => ending.operation_id.is_none(),
        // An ending that comes alone and names a grant follows a decision that allowed.
        kind => kind.ending().is_some() && (ending.grant_id.is_none() || is_whole(events)),
    };
    (ends_an_attempt && events.iter().all(is_refusal)).then_some(ending)
}

/// Whether the attempt's decision, or the start of its turn, is among `events`.
fn is_whole(events: &[AuditEvent]) -> bool {
    events.iter().any(|event| event.kind.ending().is_none())
}
