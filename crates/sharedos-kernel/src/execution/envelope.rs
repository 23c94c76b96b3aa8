//! A runtime's way to call tools, within its budgets and only until its execution ends.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use sharedos_ports::limits::MAX_TOOL_CALLS;
use sharedos_ports::{
    AuditKind, AuditOutcome, Budgets, Envelope, Escalation, OperationRecord, Outcome, ReasonCode,
    Source, ToolName, ToolResult, async_trait,
};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::log::Log;
use crate::operation::Operation;
use crate::stop::{self, Stop};
use crate::turn::{Invocation, TurnState};

pub(super) struct Enclosure {
    turn: Arc<TurnState>,
    budgets: Budgets,
    runtime: Handle,
    /// Each call is a task, so that a runtime cannot hold one half-recorded by not polling it.
    calls: TaskTracker,
    shared: Arc<Shared>,
}

struct Shared {
    log: Arc<Log>,
    closed: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: u32,
    calls: u32,
    may_have_written: bool,
    escalation: Option<Escalation>,
}

impl Enclosure {
    pub(super) fn new(turn: &Arc<TurnState>, budgets: Budgets, log: Arc<Log>) -> Self {
        let shared = Shared { log, closed: CancellationToken::new(), state: Mutex::default() };
        let (turn, runtime, calls) = (Arc::clone(turn), Handle::current(), TaskTracker::new());
        Self { turn, budgets, runtime, calls, shared: Arc::new(shared) }
    }

    pub(super) async fn closed(&self) {
        self.shared.closed.cancelled().await;
    }

    /// Refuses further calls, cuts off those that are running and waits for their records. Returns
    /// the escalation that one of them made.
    pub(super) async fn close(&self) -> Option<Escalation> {
        self.shared.closed.cancel();
        self.calls.close();
        self.calls.wait().await;
        self.shared.state.lock().escalation.take()
    }

    pub(super) fn has_called(&self) -> bool {
        self.shared.state.lock().calls > 0
    }

    pub(super) fn may_have_written(&self) -> bool {
        self.shared.state.lock().may_have_written
    }

    /// Counts a call, and says why it may not be made.
    fn refusal(&self) -> Option<ReasonCode> {
        let mut state = self.shared.state.lock();
        state.calls = state.calls.saturating_add(1);
        // Each refusal is kept, so a runtime that ignores them must not go on for ever.
        if state.calls > self.budgets.tool_calls + MAX_TOOL_CALLS {
            self.shared.closed.cancel();
        }
        if self.shared.closed.is_cancelled() {
            Some(ReasonCode::TurnExpired)
        } else if state.steps > self.budgets.steps {
            Some(ReasonCode::StepLimitExceeded)
        } else {
            (state.calls > self.budgets.tool_calls).then_some(ReasonCode::ToolCallLimitExceeded)
        }
    }
}

#[async_trait]
impl Envelope for Enclosure {
    fn step(&self) -> bool {
        let mut state = self.shared.state.lock();
        state.steps = state.steps.saturating_add(1);
        state.steps <= self.budgets.steps && !self.shared.closed.is_cancelled()
    }

    async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult {
        // Taken before the check, so that `close` either waits for this call or has refused it.
        let counted = self.calls.token();
        let (refusal, shared) = (self.refusal(), Arc::clone(&self.shared));
        let invocation = Invocation::minted(tool.clone(), arguments, None);
        let call_id = invocation.id.clone();
        let operation = Operation::new(&self.turn, invocation.subject());
        let (hung_up, abandoned) = (Arc::clone(&operation.hung_up), shared.closed.child_token());

        let _hang_up_if_dropped = abandoned.clone().drop_guard();
        let call = async move {
            let _counted = counted;
            hung_up
                .raise_on(abandoned.cancelled(), shared.mediate(operation, invocation, refusal))
                .await
        };
        let outcome = self.turn.ports.tasks.spawn_on(call, &self.runtime).await;
        let outcome = outcome.unwrap_or_else(|_| stop::outcome(Err(Stop::interrupted())));
        ToolResult { call_id, tool, completed_at: self.turn.now(), outcome, metadata: None }
    }

    async fn ended(&self) {
        self.closed().await;
    }
}

impl Shared {
    async fn mediate(
        &self,
        operation: Box<Operation>,
        invocation: Invocation,
        refusal: Option<ReasonCode>,
    ) -> Outcome {
        let (operation_id, tool) = (invocation.id.clone(), invocation.tool.clone());
        self.log.request(&operation_id, &tool);
        let ended = operation.run(AuditKind::ToolInvoked, |operation| match refusal {
            Some(code) => Box::pin(async { Err(Stop::denied(code).by_envelope()) }),
            None => operation.invoke_tool(invocation),
        });
        let ended = ended.await;

        let mut state = self.state.lock();
        state.may_have_written |= ended.may_have_written;
        let (outcome, reason, source) = match &ended.result {
            Ok(output) if ended.success == AuditOutcome::Escalated => {
                state.escalation = Escalation::deserialize(output).ok();
                self.closed.cancel();
                (ended.success, None, Source::Kernel)
            }
            Ok(_) => (ended.success, None, Source::Kernel),
            Err(Stop(stop)) => (stop.outcome, Some(stop.error.code.clone()), stop.source),
        };
        self.log.complete(OperationRecord { operation_id, tool, outcome, reason, source });
        stop::outcome(ended.result)
    }
}
