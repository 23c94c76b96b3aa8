//! Calling a tool.

use std::pin::pin;
use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{
    AuditKind, Check, Id, Outcome, Progress, ReadWrite, ReasonCode, Requester, Tool, ToolCall,
    ToolName, ToolResult,
};
use tokio_util::sync::CancellationToken;

use super::catalog::{BuildError, CatalogTool};
use super::escalation::wait_asked_for;
use super::turn::Turn;
use crate::decide::Decision;
use crate::pipeline::{
    Basis, Failure, Kind, Operation, Plan, Record, ReplayRequest, Stamp, Subject, into_outcome,
};

impl Turn {
    /// Calls a tool under a new id. This is the entry point for a call that a model asked for.
    pub async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult {
        self.invoke(Invocation::new(self, tool, arguments)).await
    }

    /// As [`call`](Self::call), ending `interrupted` once `cancel` resolves. Unlike dropping the
    /// future, that leaves the caller to wait for the record and to take the result.
    pub async fn call_until(
        &self,
        tool: ToolName,
        arguments: Value,
        cancel: impl Future<Output = ()>,
    ) -> ToolResult {
        let token = CancellationToken::new();
        let mut call = pin!(self.invoke_until(Invocation::new(self, tool, arguments), &token));
        tokio::select! {
            biased;
            () = cancel => token.cancel(),
            result = &mut call => return result,
        }
        call.await
    }

    /// Decides a call and records the decision, but charges and runs nothing. A refusal is the one
    /// that the call would get, and is put to a person as the call's would be.
    ///
    /// An allow is no leave to act. The call is decided again when it is made.
    pub async fn prepare(&self, tool: ToolName, arguments: Value) -> Outcome<()> {
        let invocation = Invocation::new(self, tool.clone(), arguments);
        let subject = Subject { tool: Some(tool), ..Subject::default() };
        let decided = self.with_record(subject, |mut record| async move {
            let decided = invocation.rehearse(&mut record).await;
            record.disclose(decided).await
        });
        let mut decided = decided.await;
        if let Err(failure) = &mut decided {
            self.ask_if_approvable(failure).await;
        }
        into_outcome(decided)
    }

    /// As [`call`](Self::call), passing the handler's progress reports to `listener`.
    pub async fn call_with_progress(
        &self,
        tool: ToolName,
        arguments: Value,
        listener: impl Fn(Progress) + Send + Sync + 'static,
    ) -> ToolResult {
        self.clone().with_requester(Arc::new(Listener(listener))).call(tool, arguments).await
    }

    /// Calls a tool under an id and trace that the caller chose. With a replay store, a tool that
    /// writes runs at most once for that id, so never pass one that a model picked.
    pub async fn invoke_tool(&self, call: ToolCall) -> ToolResult {
        let mut invocation = Invocation::new(self, call.tool, call.arguments);
        invocation.id = call.id;
        invocation.stamp = Some(Stamp { trace: call.trace_id, at: call.requested_at });
        self.invoke(invocation).await
    }

    /// Calls a tool that is not in the catalogue, and is decided and recorded as if it were. It lets
    /// a host hand one call something that no argument can carry, such as a terminal.
    pub async fn call_unlisted(
        &self,
        tool: Tool,
        arguments: Value,
    ) -> Result<ToolResult, BuildError> {
        let mut invocation = Invocation::new(self, tool.definition().name.clone(), arguments);
        invocation.unlisted = Some(Box::new(self.providers().host_tools.entry(tool)?));
        Ok(self.invoke(invocation).await)
    }

    async fn invoke(&self, invocation: Invocation) -> ToolResult {
        self.invoke_until(invocation, &CancellationToken::new()).await
    }

    async fn invoke_until(&self, invocation: Invocation, cancel: &CancellationToken) -> ToolResult {
        let call_id = invocation.id.clone();
        let tool = invocation.tool.clone();
        let wait = wait_asked_for(&tool, &invocation.arguments);
        let mut ended = self.attempt_until(invocation, cancel.clone()).await;
        if let (Some(seconds), Ok(escalation)) = (wait, &mut ended.result) {
            cancel.run_until_cancelled(Box::pin(self.wait_for_answer(escalation, seconds))).await;
        }
        let outcome = into_outcome(ended.result);
        ToolResult { call_id, tool, completed_at: ended.at, outcome, metadata: None }
    }
}

struct Listener<F>(F);

impl<F: Fn(Progress) + Send + Sync> Requester for Listener<F> {
    fn progress(&self, progress: Progress) {
        self.0(progress);
    }
}

/// A call of a tool, by any entry point.
pub(super) struct Invocation {
    pub(super) id: Id,
    pub(super) tool: ToolName,
    turn: Turn,
    arguments: Arc<Value>,
    /// Present if the caller wrote the call itself.
    stamp: Option<Stamp>,
    /// What to call, in place of the catalogue's tool of that name.
    unlisted: Option<Box<CatalogTool>>,
}

impl Invocation {
    /// A call under a new id.
    pub(super) fn new(turn: &Turn, tool: ToolName, arguments: Value) -> Self {
        Self {
            id: Id::random(),
            tool,
            turn: turn.clone(),
            arguments: Arc::new(arguments),
            stamp: None,
            unlisted: None,
        }
    }

    /// Decides the call without charging it, and notes that as the answer to a question.
    async fn rehearse(self, record: &mut Record) -> Result<(), Failure> {
        let planned = async {
            let mut basis = record.begin().await?;
            let intent = self.plan(&basis).await?.intent;
            basis.catch_up()?;
            Ok((basis, intent))
        };
        let (basis, intent) = planned.await.inspect_err(|failure| {
            record.note_ending(AuditKind::AuthorizationChecked(Check::default()), Some(failure));
        })?;
        let mut decision = Decision::new(basis.decider(), intent.requests());
        decision.count_uses().await;
        record.note_answer(&decision).map(drop).map_err(|denial| {
            let mut failure = Failure::refused(&denial);
            failure.approvable = decision.waiver().map(|waiver| (intent.clone(), waiver));
            failure
        })
    }
}

impl Operation for Invocation {
    fn describe(&self) -> (Kind, Subject) {
        let subject = Subject {
            id: Some(self.id.clone()),
            tool: Some(self.tool.clone()),
            ..Subject::default()
        };
        (Kind::Tool, subject)
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        if self.stamp.as_ref().is_some_and(|stamp| stamp.trace != basis.turn.context.trace_id) {
            return Err(Failure::denied(ReasonCode::TraceMismatch));
        }
        let catalog = match &self.unlisted {
            Some(_) => &self.turn.providers().tools,
            None => self.turn.catalog().await?,
        };
        let Some(entry) = self.unlisted.as_deref().or_else(|| catalog.get(&self.tool)) else {
            return Err(Failure::denied(ReasonCode::NotRegistered).hiding_the_tool());
        };
        entry.discover(basis).map_err(|denial| Failure::refused(&denial).hiding_the_tool())?;

        let mut plan = entry.plan(Arc::clone(&self.arguments), catalog, basis).await?;
        if self.stamp.is_some() && plan.intent.read_write == ReadWrite::Write {
            let input = (&self.tool, &self.arguments);
            plan.intent.replay = ReplayRequest::new(&basis.turn, &self.id, self.stamp, &input)?;
        }
        if let Ok(effect) = &mut plan.effect {
            effect.release.requester = self.turn.requester();
        }
        Ok(plan)
    }
}
