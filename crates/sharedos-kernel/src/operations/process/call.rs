//! A call that a process makes, such as an HTTP request that changes something.
//!
//! Unlike an access, each call spends a use, has its own entry in the record, and can be held for a
//! person. The sandbox carries it out.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use sharedos_ports::{
    Action, AuditKind, AuthorizationRequest, Denial, Draw, Ending, Escalation, EscalationStatus,
    GrantId, HostPolicyDenial, Id, Label, Namespace, ReadWrite, ReasonCode, Receipt, Requirement,
    ResourceRef, ToolName, ToolRef, Waiver,
};
use tokio_util::sync::CancellationToken;

use super::{Answer, Process, ProcessState};
use crate::decide::{Decision, Marked, Search};
use crate::fault::{ProviderKind, Reported};
use crate::live::{Origin, namespace_of};
use crate::operations::escalation::describe_refusal;
use crate::pipeline::{Caller, Failure, Intent, Record, Subject, admit, mediate};

/// What a process wants done in the name of a tool that no catalogue has. To the ceiling it comes
/// through that tool, and [via](AuthorizationRequest::via) the one that started the process.
#[derive(Clone)]
pub struct ProcessCall {
    tool: ToolName,
    namespace: Namespace,
    intent: Intent,
}

/// How a [`ProcessCall`] has to be decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Foresight {
    /// The process is allowed a wider reading of it anyway, so each requirement is a mere
    /// [access](Process::access).
    Access,
    /// As a [call](Process::call), which needs no arguments.
    Call,
    /// As a call, with arguments that say all of what will be done.
    CallWithArguments,
}

/// A call that was not allowed.
#[derive(Debug)]
#[non_exhaustive]
pub struct RefusedCall {
    /// The requirement that was not met.
    pub wanted: Requirement,
    /// Why not.
    pub denial: Denial,
    /// The request that was filed because rules ask, or why none could be.
    pub request: Option<Result<Receipt, String>>,
    waiver: Option<Waiver>,
}

/// How an allowed call has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallEnd {
    /// It was carried out.
    Done,
    /// It went wrong, and may have had its effect.
    Failed,
    /// Nothing of it has left the sandbox, so its use is given back.
    NotBegun,
}

/// A call that is allowed, charged and on the record. Dropping it before its [end](Self::end)
/// records it as interrupted.
pub struct OpenCall {
    process: Arc<ProcessState>,
    call: Arc<ProcessCall>,
    charged: Vec<Draw>,
    /// The session's labels at the decision.
    decided_by: Option<Arc<[Label]>>,
    /// Taken when it ends.
    record: Mutex<Option<(Record, Ending)>>,
}

impl ProcessCall {
    /// A call of `tool` that needs all of `requirements`. It has no arguments yet.
    pub fn new(tool: ToolName, requirements: Vec<Requirement>) -> Self {
        let intent = Intent::new(requirements, ReadWrite::Write);
        Self { namespace: namespace_of(&tool), tool, intent }
    }

    /// The same, with the arguments that rules read, a person is shown and an approval names.
    #[must_use]
    pub fn with_arguments(mut self, arguments: Value) -> Self {
        self.intent.arguments = Some(Arc::new(arguments));
        self
    }

    pub(in crate::operations) fn requests<'a>(
        &'a self,
        origin: &'a Origin,
    ) -> impl Iterator<Item = AuthorizationRequest<'a>> {
        let tool = ToolRef { name: &self.tool, namespace: &self.namespace };
        self.intent.requests().map(move |request| origin.calling(tool, request))
    }

    fn refused(&self, position: usize, denial: Denial) -> Box<RefusedCall> {
        let nothing = || {
            Requirement::new(
                ResourceRef::new(self.namespace.clone(), Default::default()),
                Action::ANY,
            )
        };
        let wanted = self.intent.requirements.get(position).cloned().unwrap_or_else(nothing);
        Box::new(RefusedCall { wanted, denial, request: None, waiver: None })
    }
}

impl Process {
    /// Whether the policy could refuse or label something of `parts`, and not `whole`, under any labels.
    pub fn policy_tells_apart(&self, parts: &ProcessCall, whole: &Requirement) -> Answer {
        let origin = &self.state.live.origin;
        let whole = origin.request(whole);
        self.answer(|basis| {
            let (decider, context) = (basis.decider(), basis.authority.context());
            let mut parts = parts.requests(origin);
            let is_apart = parts.any(|mut part| {
                part.agent = decider.agent;
                decider.policy.tells_apart(&part, &whole, context, decider.faults)
            });
            is_apart.into()
        })
    }

    /// What the policy would say against each requirement of `call`, if that were granted. It is
    /// `None` if that is [unknown](Answer::Unknown).
    pub fn objections_to(&self, call: &ProcessCall) -> Option<Vec<Option<HostPolicyDenial>>> {
        let live = &self.state.live;
        let basis = live.basis().ok()?;
        call.requests(&live.origin)
            .map(|it| basis.decider().objection_if_granted(&it).ok())
            .collect()
    }

    /// Tells, before its arguments are gathered, how `call` has to be decided. It is `None` if that
    /// is [unknown](Answer::Unknown).
    pub fn foresee(&self, call: &ProcessCall) -> Option<Foresight> {
        let live = &self.state.live;
        let basis = live.basis().ok()?;
        let decider = basis.decider();
        let decision = Decision::new(decider, call.requests(&live.origin));
        let labels = labels_of(&decision)?;

        let as_accesses = call.intent.requirements.iter().map(|it| live.origin.request(it));
        let as_accesses = Decision::new(decider, as_accesses);
        let is_wider_allowed = call.intent.requirements.first().is_some_and(|wanted| {
            let request = live.origin.request(wanted);
            let mut sufficing = request.wider().filter(|(_, reading)| reading.suffices);
            sufficing.any(|(wider, _)| live.search_for(&basis, wider).outcome().is_ok())
        });
        if is_wider_allowed
            && decision.denial().is_none()
            && as_accesses.denial().is_none()
            && labels_of(&as_accesses)? == labels
        {
            return Some(Foresight::Access);
        }

        // What is sent after a new label could bear it, so all is taken before that is raised.
        let held = live.labels();
        let mut covering = call.requests(&live.origin).flat_map(|it| decider.covering(it));
        let needs_arguments = decision.waiver().is_some()
            || labels.iter().any(|label| !held.contains(label))
            || decider.policy.reads_arguments(decider.faults)
            || covering.any(|grant| decider.tests_arguments(grant));
        Some(if needs_arguments { Foresight::CallWithArguments } else { Foresight::Call })
    }

    /// Decides `call` on a new load, charges it and records that. If only rules that ask refuse it,
    /// and it has arguments, it is put to a person and held for up to `patience`.
    pub async fn call(
        &self,
        call: ProcessCall,
        patience: Duration,
    ) -> Result<OpenCall, Box<RefusedCall>> {
        let (state, call) = (&self.state, Arc::new(call));
        let mut decided = state.decide_in_task(&call).await;
        if let Err(refused) = &mut decided
            && let Some(waiver) = refused.waiver.take().filter(|_| call.intent.arguments.is_some())
        {
            refused.request = state.hold(&call, waiver, patience).await;
            if let Some(Ok(Receipt { status: EscalationStatus::Approved, .. })) = refused.request {
                decided = state.decide_in_task(&call).await;
            }
        }
        decided.inspect_err(|refused| {
            state.ledger.lock().count_refused(&refused.wanted, &refused.denial);
        })
    }
}

fn labels_of(decision: &Decision<'_>) -> Option<Vec<Label>> {
    Some(decision.labels().ok()?.into_iter().flat_map(|marked| marked.labels).collect())
}

impl ProcessState {
    /// In a task, so that a charge reaches the record even if the caller leaves.
    async fn decide_in_task(
        self: &Arc<Self>,
        call: &Arc<ProcessCall>,
    ) -> Result<OpenCall, Box<RefusedCall>> {
        let deciding = self.live.ports.tasks.spawn(Arc::clone(self).decide(Arc::clone(call)));
        deciding.await.unwrap_or_else(|_| Err(call.refused(0, ReasonCode::Interrupted.into())))
    }

    async fn decide(self: Arc<Self>, call: Arc<ProcessCall>) -> Result<OpenCall, Box<RefusedCall>> {
        self.live.reload(|resolved| self.backlog.add([resolved])).await;
        let basis = self.live.basis_now();
        let subject =
            Subject { id: Some(Id::random()), tool: Some(call.tool.clone()), ..Subject::default() };
        let record = Record::new(&self.live.last_basis().turn, subject);
        let mut open = OpenCall {
            process: Arc::clone(&self),
            call: Arc::clone(&call),
            charged: Vec::new(),
            decided_by: basis.as_ref().ok().and_then(|basis| basis.labels.clone()),
            record: Mutex::new(Some((record, Ending::default()))),
        };
        let admitted = match &basis {
            Ok(basis) => {
                admit(&mut open, Decision::new(basis.decider(), call.requests(&self.live.origin)))
                    .await
            }
            Err(reason) => Err(reason.clone().into()),
        };
        let Err(Unadmitted { position, denial, waiver }) = admitted else { return Ok(open) };
        open.conclude(Some(Failure::refused(&denial)), open.refund().await);
        let mut refused = call.refused(position, denial);
        refused.waiver = waiver;
        Err(refused)
    }

    /// Files `call` if the actor may escalate, and waits for the answer.
    async fn hold(
        &self,
        call: &ProcessCall,
        waiver: Waiver,
        patience: Duration,
    ) -> Option<Result<Receipt, String>> {
        // The refusal comes before its request on the record.
        self.write().await.ok()?;
        let basis = self.live.fresh_basis().await?;
        let filed = match describe_refusal(Some(&call.tool), &call.intent, waiver, &basis) {
            Ok(escalation) => {
                let filing = self.filing(&basis, escalation)?;
                mediate(&basis.turn, filing, CancellationToken::new())
                    .await
                    .into_typed::<Escalation>()
            }
            Err(failure) => Err(failure),
        };
        let receipt = match filed {
            Ok(filed) => filed.receipt(),
            Err(failure) => return Some(Err(failure.into_error().message)),
        };
        self.asking.note_call(&receipt);
        let receipt = self.answer_to(receipt, patience).await;
        self.asking.note_call(&receipt);
        Some(Ok(receipt))
    }
}

/// Why a call was not admitted.
pub(crate) struct Unadmitted {
    /// Of the requirement that was not met.
    position: usize,
    denial: Denial,
    waiver: Option<Waiver>,
}

impl From<ReasonCode> for Unadmitted {
    fn from(reason: ReasonCode) -> Self {
        Self { position: 0, denial: reason.into(), waiver: None }
    }
}

impl Caller for OpenCall {
    type Refusal = Unadmitted;

    async fn record(
        &mut self,
        decision: &Decision<'_>,
        charged: Vec<Draw>,
    ) -> Result<(), Unadmitted> {
        self.charged = charged;
        let (record, _) = self.record.get_mut().as_mut().ok_or(ReasonCode::Interrupted)?;
        let noted = record.note_decision(decision, !self.charged.is_empty());
        self.process.backlog.add(record.take_events());
        if let Err(denial) = noted {
            let refusing = decision.denial().map(|(search, _)| std::ptr::from_ref(search));
            let position =
                decision.searches.iter().position(|it| Some(std::ptr::from_ref(it)) == refusing);
            return Err(Unadmitted {
                position: position.unwrap_or(0),
                denial,
                waiver: decision.waiver(),
            });
        }
        Ok(self.process.write().await.map_err(|Reported| ReasonCode::AuditUnavailable)?)
    }

    async fn raise(&mut self, marked: &[Marked<'_>]) -> Result<(), Unadmitted> {
        self.process.raise(marked).await?;
        if let Some((_, ending)) = self.record.get_mut() {
            ending.labels = marked.iter().flat_map(|it| it.labels.clone()).collect();
            ending.labels.sort_unstable();
            ending.labels.dedup();
        }
        Ok(())
    }
}

impl OpenCall {
    /// Decides it again, on the grants and rules of this moment. It may block, as an access does.
    ///
    /// A label that has come since counts only if the process `is_sending`, since what has been
    /// sent already cannot bear it.
    pub fn check(&self, is_sending: bool) -> Result<(), Box<RefusedCall>> {
        let live = &self.process.live;
        let mut basis = live.basis().map_err(|it| self.call.refused(0, it.into()))?;
        if !is_sending && basis.labels.is_some() {
            basis.labels = Some(self.decided_by.clone().unwrap_or_default());
        }
        let has_paid = |id: &GrantId| self.charged.iter().any(|draw| draw.budget.grant_id == *id);
        for (position, request) in self.call.requests(&live.origin).enumerate() {
            if let Err(denial) = Search::run_within(basis.decider(), request, has_paid).outcome() {
                return Err(self.call.refused(position, denial.clone()));
            }
        }
        Ok(())
    }

    /// Records how it ended. Only the first ending counts.
    pub async fn end(&self, end: CallEnd) {
        let is_open = self.record.lock().is_some();
        let is_refunded = is_open && end == CallEnd::NotBegun && self.refund().await;
        let failure =
            (end != CallEnd::Done).then(|| Failure::failed(ReasonCode::ToolExecutionFailed));
        self.conclude(failure, is_refunded);
    }

    /// A refund that fails costs a use, which errs on the side of less authority.
    async fn refund(&self) -> bool {
        let (ports, context) = (&self.process.live.ports, &self.process.live.context);
        let Some(store) = ports.usage.as_ref().filter(|_| !self.charged.is_empty()) else {
            return false;
        };
        let refund = || store.refund(&context.namespace_id, &self.charged);
        ports.faults.ask(ProviderKind::Usage, refund).await.is_ok()
    }

    fn conclude(&self, failure: Option<Failure>, is_refunded: bool) {
        let Some((mut record, mut ending)) = self.record.lock().take() else { return };
        ending.refunded = is_refunded;
        ending.rule = failure.as_ref().and_then(|failure| failure.rule.clone());
        record.note_ending(AuditKind::ToolInvoked(ending), failure.as_ref());
        self.process.backlog.add(record.take_events());
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.conclude(Some(Failure::interrupted()), false);
    }
}

/// Leaves out the arguments, which may hold secrets.
impl fmt::Debug for ProcessCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessCall").field("tool", &self.tool).finish_non_exhaustive()
    }
}

impl fmt::Debug for OpenCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OpenCall").field(&self.call).finish()
    }
}
