//! A confined process: many small decisions, made at once, under authority that is kept current.
//!
//! A tool call is decided once, and synced. A process opens thousands of files a second and may
//! run for days, so its grants are loaded in the background and its record is written in batches.

mod access;
mod answer;
mod asking;
mod call;
mod holdings;
mod ledger;
mod upkeep;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    AccessContext, Action, AuditEvent, AuditKind, AuthorizationRequest, CallContext, Denial,
    Digest, Extent, Hold, Label, OperationError, Phase, ReadWrite, ReasonCode, Receipt,
    Requirement, ResourceRef, RuleName,
};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::answer::Answer;
use self::asking::{Asking, Topic};
pub use self::call::{CallEnd, Foresight, OpenCall, ProcessCall, RefusedCall};
pub use self::ledger::Refusal;
use self::ledger::{AccessKind, Ledger};
use crate::decide::{Decision, Search};
use crate::live::{GRACE, INTERVAL, Live, Origin, Outage};
use crate::pipeline::{Backlog, Basis, Failure, Permit, Ports, Running};

/// The kernel's side of one confined process. A sandbox asks it about each file and connection.
///
/// The actor's grants and the host's policy are loaded again twice a second. While either of them or
/// the record is unavailable, everything is refused, and each question is answered [`Unknown`](Answer::Unknown).
///
/// The questions are synchronous. They block while a bounded grant is charged or a load is overdue,
/// so ask them on threads of your own, and never on those of the async runtime.
///
/// Clones are the same process. Its ending is recorded when it is [finished](Self::finish), or when
/// the last clone is dropped.
#[derive(Clone)]
pub struct Process {
    state: Arc<ProcessState>,
    _finish_when_dropped: Arc<DropGuard>,
}

struct ProcessState {
    live: Live,
    started: AuditEvent,
    ledger: Mutex<Ledger>,
    backlog: Backlog,
    asking: Asking,
    /// Held while a grant is charged, so that two threads do not both pay for it.
    charging: Mutex<()>,
    runtime: Handle,
    /// Cancelled once the ending has been written, or given up on.
    finished: CancellationToken,
}

impl Process {
    /// Puts the start of a process that a tool's handler is about to run on the record.
    ///
    /// To the ceiling, its accesses come through that tool, with the call's arguments. It has
    /// [ended](Self::ended) once the call itself would no longer be allowed. A rule that asked
    /// about the call, and was answered with an approval, does not ask again about each access.
    /// The call's result bears every label that the process is shown.
    pub async fn for_call(call: &CallContext, command: &str) -> Result<Self, OperationError> {
        let as_any: &dyn Any = &**call;
        let running = as_any.downcast_ref::<Running>().ok_or(ReasonCode::InvalidRequest)?;
        let origin = Origin::of_call(Arc::downgrade(call), running);
        let origin = origin.ok_or(ReasonCode::InvalidRequest)?;
        let ports = Arc::clone(&running.basis.turn.ports);
        Self::start(ports, call.access().clone(), origin, command, Some(call.hold())).await
    }

    pub(crate) async fn start(
        ports: Arc<Ports>,
        context: AccessContext,
        origin: Origin,
        command: &str,
        hold: Option<Hold>,
    ) -> Result<Self, OperationError> {
        let live = Live::load(ports, context, origin).await.map_err(Failure::into_error)?;
        let state = Arc::new(ProcessState {
            started: upkeep::start_event(&live, command),
            live,
            ledger: Mutex::default(),
            backlog: Backlog::default(),
            asking: Asking::default(),
            charging: Mutex::default(),
            runtime: Handle::current(),
            finished: CancellationToken::new(),
        });
        let guard = Arc::new(state.live.over.clone().drop_guard());
        upkeep::begin(&state, hold).await?;
        Ok(Self { state, _finish_when_dropped: guard })
    }

    /// Who it acts as.
    pub fn context(&self) -> &AccessContext {
        &self.state.live.context
    }

    /// Decides an access that is about to happen. A capability with a view allows none, since the
    /// kernel never sees what the process reads. Nor does a grant that limits amounts.
    ///
    /// A bounded grant is charged one use for the whole process, on the record before this returns.
    /// A write or a refusal is recorded within a second, once for each resource and action. Reads
    /// are counted.
    ///
    /// The labels that it raises are durable, and in the [`epoch`](Self::epoch), before this returns.
    /// It is allowed only if it is still allowed under them.
    pub fn access(&self, wanted: &Requirement, read_write: ReadWrite) -> Result<Permit, Denial> {
        self.state.access(wanted, read_write.into())
    }

    /// As [`access`](Self::access), for a change that the caller notes in a journal and then
    /// [records](Self::record) as it turned out. Only the first under each grant gets an event.
    pub fn access_journaled(&self, wanted: &Requirement) -> Result<Permit, Denial> {
        self.state.access(wanted, AccessKind::Journaled)
    }

    /// Its `process.started` event.
    pub fn start_event(&self) -> &AuditEvent {
        &self.state.started
    }

    /// Adds the `process.changed` events of its journal to its record, and resolves once they are
    /// written. Until then they hold up the process as its own events would.
    pub async fn record(&self, events: Vec<AuditEvent>) {
        let is_change = |event: &AuditEvent| matches!(event.kind, AuditKind::ProcessChanged(_));
        self.state.backlog.add(events.into_iter().filter(is_change));
        while self.state.write().await.is_err() {
            sleep(INTERVAL).await;
        }
    }

    /// Records an access that the sandbox refuses for a reason of its own, whatever is granted.
    pub fn refuse(&self, wanted: &Requirement, reason: ReasonCode) {
        self.state.refuse(wanted, reason);
    }

    /// Whether [`access`](Self::access) would be allowed. Nothing is charged or recorded.
    pub fn would(&self, wanted: &Requirement) -> Answer {
        self.answer(|basis| Answer::of(&self.state.live.search(basis, wanted)))
    }

    /// As [`would`](Self::would), under a grant that draws on no budget, its own or an ancestor's.
    pub fn would_freely(&self, wanted: &Requirement) -> Answer {
        let request = self.state.live.origin.request(wanted);
        self.answer(|basis| {
            Answer::of(&Search::run_within(basis.decider(), request, |_| false).without_views())
        })
    }

    /// Whether the host's policy would refuse `wanted` if it were granted.
    pub fn is_against_policy(&self, wanted: &Requirement) -> Answer {
        self.answer(|basis| {
            let request = self.state.live.origin.request(wanted);
            let objection = basis.decider().objection_if_granted(&request);
            objection.map_or(Answer::Unknown, |objection| objection.is_some().into())
        })
    }

    /// Whether [`access`](Self::access) would raise a label, held or not.
    pub fn is_labelled(&self, wanted: &Requirement) -> Answer {
        self.answer(|basis| {
            if basis.labels.is_none() {
                return Answer::No;
            }
            let decision = Decision::of(basis.decider(), self.state.live.search(basis, wanted));
            decision.labels().map_or(Answer::Unknown, |labels| (!labels.is_empty()).into())
        })
    }

    fn answer(&self, question: impl FnOnce(&Basis) -> Answer) -> Answer {
        self.state.live.basis().map_or(Answer::Unknown, |basis| question(&basis))
    }

    /// Loads the grants and the policy now, and does not wait for the next regular load.
    pub async fn reload(&self) {
        self.state.live.reload(|resolved| self.state.backlog.add([resolved])).await;
    }

    /// The outage in which everything is refused, if there is one now. It never blocks.
    pub fn outage(&self) -> Option<Outage> {
        self.state.live.outage()
    }

    /// Whether the last write of its record failed, whatever reason the [outage](Self::outage) gives.
    pub fn is_record_down(&self) -> bool {
        self.state.live.is_record_down()
    }

    /// The labels that it is decided by. They only grow, even if its session is cleared.
    pub fn session_labels(&self) -> Arc<[Label]> {
        self.state.live.labels()
    }

    /// Reads the session's labels now, and counts them as shown. Call it before you hand the process
    /// what another operation of its session has released, and hand over nothing if it fails.
    pub async fn take_on_session_labels(&self) -> Result<(), ReasonCode> {
        self.state.note_as_shown(&self.state.live.read_labels().await?);
        Ok(())
    }

    /// Whether `action` would be allowed on `resource` or on anything below it.
    pub fn would_reach(&self, action: &Action, resource: &ResourceRef) -> Answer {
        let live = &self.state.live;
        let mut request = AuthorizationRequest::new(resource, action, Phase::Discovery);
        request.extent = Extent::EachEntry;
        request.tool = Some(live.origin.tool());
        self.answer(|basis| Answer::of(&live.search_for(basis, request)))
    }

    /// Stands for the grants, the policy and the labels in force, and for the call's arguments if
    /// those matter. The answers of [`would`](Self::would) can be kept for as long as it stays the
    /// same, also from one process of a context to the next. Each process must still call
    /// [`access`](Self::access), which charges, records and raises labels.
    pub fn epoch(&self) -> Digest {
        *self.state.live.epoch.borrow()
    }

    /// Resolves once the [`epoch`](Self::epoch) differs from `known`.
    pub async fn changed_from(&self, known: Digest) {
        // The sender lives as long as `self` does.
        drop(self.state.live.epoch.subscribe().wait_for(|epoch| *epoch != known).await);
    }

    /// Resolves once the call that started it is no longer allowed. The sandbox must then end it.
    pub async fn ended(&self) {
        self.state.live.lapsed.cancelled().await;
    }

    /// The first 256 things that it was refused, in order, other than through an outage.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.state.ledger.lock().refusals.clone()
    }

    /// The rule in whose name `wanted` would be refused, although it is granted.
    pub fn refusing_rule(&self, wanted: &Requirement) -> Option<RuleName> {
        self.state.denial_of(&self.state.live.basis().ok()?, wanted)?.metadata.rule.clone()
    }

    /// The rules that ask about `wanted`, if nothing else refuses it.
    pub fn rules_that_ask(&self, wanted: &Requirement) -> Vec<Label> {
        let denial = self.state.live.basis().ok().and_then(|it| self.state.denial_of(&it, wanted));
        denial.map(|denial| denial.metadata.ask.clone()).unwrap_or_default()
    }

    /// Adds `wanted` to the request about the [rules that ask](Self::rules_that_ask) about it, which
    /// holds up to 64 resources. If the actor may escalate, that is filed in the background, within
    /// a second and before the process's ending.
    pub fn ask_to_waive(&self, wanted: &Requirement) {
        self.ask_to_waive_after(wanted, wanted);
    }

    /// As [`ask_to_waive`](Self::ask_to_waive), for more than the access that was `tried` and refused.
    /// The person is shown both.
    pub fn ask_to_waive_after(&self, tried: &Requirement, wanted: &Requirement) {
        let rules = self.rules_that_ask(wanted);
        if !rules.is_empty() {
            self.state.asking.note(Topic::Rules(rules), tried, wanted);
        }
    }

    /// Asks for whatever `wanted` lacks, be it a grant or a waiver, and blocks until that is filed.
    ///
    /// There is no receipt if a rule would refuse it all the same, if the actor may not escalate, or
    /// if the process has asked for 16 other grants.
    pub fn ask_for(&self, wanted: &Requirement) -> Option<Receipt> {
        let topic = self.state.topic_of(&self.state.live.basis().ok()?, wanted)?;
        self.state.asking.note(topic.clone(), wanted, wanted);
        self.state.runtime.block_on(self.state.file_what_is_due());
        self.state.asking.receipt_on(&topic)
    }

    /// The latest request on each thing that it has asked about, as it stood when last looked up.
    pub fn requests(&self) -> Vec<Receipt> {
        self.state.asking.receipts()
    }

    /// Refuses everything from now on, and writes the rest of the record. In an outage it returns
    /// after three seconds, and the attempt goes on in the background.
    pub async fn finish(&self, exit_code: Option<i32>) {
        self.state.ledger.lock().end.exit_code = exit_code;
        self.state.live.over.cancel();
        while timeout(GRACE, self.state.finished.cancelled()).await.is_err() {
            if self.outage().is_some() {
                return;
            }
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("context", self.context()).finish_non_exhaustive()
    }
}
