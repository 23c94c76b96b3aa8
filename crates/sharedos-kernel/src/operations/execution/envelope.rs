//! A runtime's way to call tools, within its budgets and only until its execution ends.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_TOOL_CALLS;
use sharedos_ports::{
    AuditOutcome, Budgets, Call, Envelope, EscalationRequest, Id, OperationRecord, ReasonCode,
    Source, ToolName, ToolResult, async_trait,
};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::log::Log;
use crate::operations::escalation::Escalating;
use crate::operations::tools::Invocation;
use crate::operations::turn::Turn;
use crate::pipeline::{
    Basis, Ended, Failure, Kind, Operation, Plan, Running, Subject, into_outcome, mediate,
};

/// Clones share everything, so that a call's task can have one.
#[derive(Clone)]
pub(super) struct ExecutionEnvelope {
    turn: Turn,
    /// The execution itself.
    running: Arc<Running>,
    budgets: Budgets,
    log: Arc<Log>,
    /// Cancelled once no further call may be made, which also cuts off those that are running.
    closed: CancellationToken,
    progress: Arc<Mutex<Progress>>,
    /// A runtime may call from any thread or task, so these are where the execution began.
    tokio: Handle,
    span: Span,
}

#[derive(Default)]
struct Progress {
    steps: u32,
    calls: u32,
    /// The output of a call of `sharedos.escalate`.
    escalation: Option<Value>,
    state: Option<Object>,
}

impl ExecutionEnvelope {
    pub(super) fn new(turn: Turn, running: Arc<Running>, budgets: Budgets, log: Arc<Log>) -> Self {
        Self {
            closed: running.cancel.child_token(),
            turn,
            running,
            budgets,
            log,
            progress: Arc::default(),
            tokio: Handle::current(),
            span: Span::current(),
        }
    }

    pub(super) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(super) fn has_escalated(&self) -> bool {
        self.progress.lock().escalation.is_some()
    }

    pub(super) fn has_called(&self) -> bool {
        self.progress.lock().calls > 0
    }

    pub(super) async fn cancelled(&self) {
        self.running.cancelled().await;
    }

    pub(super) fn was_cancelled(&self) -> bool {
        self.running.is_cancelled()
    }

    /// Refuses further calls, cuts off those that are running and waits for their records. Returns
    /// the escalation that one of them made.
    pub(super) async fn close(&self) -> Option<Value> {
        self.closed.cancel();
        self.running.holds_released().await;
        self.progress.lock().escalation.clone()
    }

    pub(super) fn take_state(&self) -> Option<Object> {
        self.progress.lock().state.take()
    }

    /// Files the request that the runtime returned. It needs no budget.
    pub(super) async fn escalate(&self, request: EscalationRequest) -> Result<Value, Failure> {
        let escalating = Escalating::new(&self.turn, request);
        let mediated = mediate(self.turn.state(), escalating, CancellationToken::new());
        self.spawn(async { mediated.await.result }).await
    }

    /// Each call is a task, so that a runtime cannot leave one half-recorded by not polling it. The
    /// execution's own ending waits for the task.
    async fn spawn(
        &self,
        work: impl Future<Output = Result<Value, Failure>> + Send + 'static,
    ) -> Result<Value, Failure> {
        let hold = self.running.hold();
        let held = async move {
            let _hold = hold;
            work.await
        };
        let tasks = &self.turn.state().ports.tasks;
        let task = tasks.spawn_on(held.instrument(self.caller_span()), &self.tokio);
        task.await.unwrap_or_else(|_| Err(Failure::interrupted()))
    }

    fn caller_span(&self) -> Span {
        let current = Span::current();
        if current.is_none() { self.span.clone() } else { current }
    }

    /// Counts a call, and says why it may not be made.
    fn count_call(&self) -> Option<ReasonCode> {
        let mut progress = self.progress.lock();
        progress.calls = progress.calls.saturating_add(1);
        // Each refusal is kept, so a runtime that ignores them must not go on for ever.
        if progress.calls > self.budgets.tool_calls + MAX_TOOL_CALLS {
            self.closed.cancel();
        }
        if self.closed.is_cancelled() {
            Some(ReasonCode::TurnExpired)
        } else if progress.steps > self.budgets.steps {
            Some(ReasonCode::StepLimitExceeded)
        } else if progress.calls > self.budgets.tool_calls {
            Some(ReasonCode::ToolCallLimitExceeded)
        } else {
            None
        }
    }

    /// Takes in how a call ended.
    fn complete(&self, operation_id: Id, tool: ToolName, ended: &Ended) {
        if ended.may_have_written {
            self.running.note_write();
        }
        if let (AuditOutcome::Escalated, Ok(escalation)) = (ended.outcome, &ended.result) {
            self.progress.lock().escalation = Some(escalation.clone());
            self.closed.cancel();
        }
        let failure = ended.result.as_ref().err();
        self.log.complete(OperationRecord {
            operation_id,
            tool,
            outcome: ended.outcome,
            reason: failure.map(|failure| failure.error.code.clone()),
            source: failure.map_or(Source::Kernel, |failure| failure.source),
        });
    }
}

#[async_trait]
impl Envelope for ExecutionEnvelope {
    fn step(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.steps = progress.steps.saturating_add(1);
        progress.steps <= self.budgets.steps && !self.closed.is_cancelled()
    }

    async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult {
        // Taken before the call is counted, so that `close` either waits for it or has refused it.
        let hold = self.running.hold();
        let invocation = Invocation::new(&self.turn, tool.clone(), arguments);
        let call_id = invocation.id.clone();
        let call = BudgetedCall { invocation, refusal: self.count_call() };
        let cancel = self.closed.child_token();
        let _cancel_if_dropped = cancel.clone().drop_guard();

        let envelope = self.clone();
        let result = self.spawn(async move {
            let _hold = hold;
            let Invocation { id, tool, .. } = &call.invocation;
            let (id, tool) = (id.clone(), tool.clone());
            envelope.log.request(&id, &tool);
            let ended = envelope.turn.attempt_until(call, cancel).await;
            envelope.complete(id, tool, &ended);
            ended.result
        });
        let outcome = into_outcome(result.await);
        ToolResult { call_id, tool, completed_at: self.turn.state().now(), outcome, metadata: None }
    }

    fn keep_state(&self, state: Object) {
        self.progress.lock().state = Some(state);
    }

    async fn ended(&self) {
        self.closed().await;
    }
}

/// A call that the envelope may have refused already.
struct BudgetedCall {
    invocation: Invocation,
    refusal: Option<ReasonCode>,
}

impl Operation for BudgetedCall {
    fn describe(&self) -> (Kind, Subject) {
        self.invocation.describe()
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        match self.refusal {
            Some(code) => Err(Failure::denied(code).by_envelope()),
            None => self.invocation.plan(basis).await,
        }
    }
}
