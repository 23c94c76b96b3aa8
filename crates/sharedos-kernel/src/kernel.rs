//! The kernel: a host's ports, from which turns are opened.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AccessContext, CapabilityGrant, Escalation, ExecutionRequest, ExecutionResult, Id,
    OperationError, ReasonCode, Receipt, RuntimePlugin,
};
use tracing::Instrument;

use crate::live::Origin;
use crate::operations::{self, Approval, ApprovalError, GateVerdict, Process, Providers, Turn};
use crate::pipeline::Ports;

/// Stands between agents and whatever they act on. It keeps no authority from one turn to the next,
/// and clones are cheap.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) ports: Arc<Ports>,
    pub(crate) providers: Arc<Providers>,
}

impl Kernel {
    /// Loads the context's grants and the host's policy, once and concurrently.
    ///
    /// This never fails: a turn whose grants could not be established denies and records every
    /// operation, and [`Turn::authority`] says why.
    pub async fn open_turn(&self, context: AccessContext) -> Turn {
        let span = tracing::debug_span!("open_turn", trace = context.trace_id.as_str());
        let opening = Turn::open(Arc::clone(&self.ports), Arc::clone(&self.providers), context);
        opening.instrument(span).await
    }

    /// Opens a turn for the context's actor and, if it holds `invoke` on
    /// `sharedos.execution:/agent/ID`, has `runtime` run that agent within the request's budgets.
    ///
    /// The agent acts with the actor's grants. The actor is the agent itself, or the message's sender.
    pub async fn execute(
        &self,
        context: AccessContext,
        request: ExecutionRequest,
        runtime: impl RuntimePlugin + 'static,
    ) -> ExecutionResult {
        self.execute_until(context, request, runtime, std::future::pending()).await
    }

    /// As [`execute`](Self::execute), ending `cancelled` once `cancel` resolves. Dropping the
    /// future cancels too, but leaves nobody to take the result.
    pub async fn execute_until(
        &self,
        mut context: AccessContext,
        request: ExecutionRequest,
        runtime: impl RuntimePlugin + 'static,
        cancel: impl Future<Output = ()>,
    ) -> ExecutionResult {
        context.execution_id = Some(request.execution_id.clone());
        let turn = self.open_turn(context).await;
        operations::execute(turn, request, Box::new(runtime), cancel).await
    }

    /// Puts the start of a process that no call asked for, such as a server, on the record. It needs
    /// no grant to start. To the ceiling, its accesses come through the tool `shell.server`.
    pub async fn start_process(
        &self,
        context: AccessContext,
        command: &str,
    ) -> Result<Process, OperationError> {
        Process::start(Arc::clone(&self.ports), context, Origin::of_server(), command, None).await
    }

    /// The grant that a person's `approval` of a request comes to. `escalation` and `context` are
    /// what the [`EscalationSink`](sharedos_ports::EscalationSink) was given.
    ///
    /// Keep the grant where the grant source finds it, and open a new turn on that same context.
    /// If the actor works for a delegator, a grant that it lacked is derived from the delegator's.
    pub async fn approve(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
        approval: Approval,
    ) -> Result<CapabilityGrant, ApprovalError> {
        operations::approve(&self.ports, escalation, context, approval).await
    }

    /// How a request of the context's actor stands once it is answered, or after `patience`, which
    /// is cut to five minutes. It is `None` if the sink knows of no such request. No turn is held.
    pub async fn wait_for_answer(
        &self,
        context: &AccessContext,
        request: &Id,
        patience: Duration,
    ) -> Result<Option<Receipt>, OperationError> {
        let sink = self.ports.escalations.as_deref();
        let answer = operations::answer(sink, request, context, patience, &self.ports.faults).await;
        answer.map_err(|_| {
            OperationError::new(ReasonCode::EscalationFailed, "The request could not be looked up.")
        })
    }

    /// Records a gate's verdict as an `authorization.checked` with the source `host`. It decides
    /// nothing, and fails with `audit_unavailable` if the event was not kept.
    pub async fn record_gate(
        &self,
        context: &AccessContext,
        verdict: GateVerdict,
    ) -> Result<(), OperationError> {
        operations::record_gate(&self.ports, context, verdict).await
    }

    /// Waits until every operation whose caller hung up has finished its record. Call it before
    /// the runtime shuts down.
    pub async fn settled(&self) {
        self.ports.tasks.close();
        self.ports.tasks.wait().await;
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").finish_non_exhaustive()
    }
}
