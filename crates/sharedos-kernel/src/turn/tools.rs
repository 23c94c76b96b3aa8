//! Calling a tool.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    AuditKind, Id, OperationError, Progress, ReasonCode, Requirement, Tool, ToolCall, ToolName,
    ToolResult,
};

use super::Turn;
use crate::authority::ResolvedAuthority;
use crate::call::ProgressListener;
use crate::catalog::Entry;
use crate::fault::ProviderKind;
use crate::mediate::{Intent, Performer};
use crate::operation::{Operation, Subject};
use crate::stop::{self, Stop};

/// A call of a tool, by any entry point.
struct Invocation {
    id: Id,
    tool: ToolName,
    arguments: Value,
    /// The trace that the caller named, if the caller wrote the call itself.
    trace_id: Option<Id>,
    progress: Option<ProgressListener>,
}

impl Invocation {
    fn minted(tool: ToolName, arguments: Value, progress: Option<ProgressListener>) -> Self {
        Self { id: Id::random(), tool, arguments, trace_id: None, progress }
    }
}

impl Turn {
    /// Calls a tool under a new id. This is the entry point for a call that a model asked for.
    pub async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult {
        self.invoke(Invocation::minted(tool, arguments, None)).await
    }

    /// As [`call`](Self::call), passing the handler's progress reports to `listener`.
    pub async fn call_with_progress(
        &self,
        tool: ToolName,
        arguments: Value,
        listener: impl Fn(Progress) + Send + Sync + 'static,
    ) -> ToolResult {
        self.invoke(Invocation::minted(tool, arguments, Some(Box::new(listener)))).await
    }

    /// Calls a tool under an id and trace that the caller chose.
    pub async fn invoke_tool(&self, call: ToolCall) -> ToolResult {
        let ToolCall { id, tool, arguments, trace_id, .. } = call;
        self.invoke(Invocation { id, tool, arguments, trace_id: Some(trace_id), progress: None })
            .await
    }

    async fn invoke(&self, invocation: Invocation) -> ToolResult {
        let (call_id, tool) = (invocation.id.clone(), invocation.tool.clone());
        let subject =
            Subject { id: Some(call_id.clone()), tool: Some(tool.clone()), ..Subject::default() };
        let ended = Operation::run(&self.state, subject, AuditKind::ToolInvoked, |operation| {
            Box::pin(operation.invoke_tool(invocation))
        });
        let (result, completed_at) = ended.await;
        ToolResult { call_id, tool, completed_at, outcome: stop::outcome(result), metadata: None }
    }
}

impl Operation {
    async fn invoke_tool(&mut self, invocation: Invocation) -> Result<Value, Stop> {
        let Invocation { tool, arguments, trace_id, progress, .. } = invocation;
        let authority = self.begin().await?;
        let turn = Arc::clone(&self.turn);
        if trace_id.is_some_and(|trace| trace != turn.context.trace_id) {
            return Err(Stop::denied(ReasonCode::TraceMismatch));
        }

        let unknown = || Stop::hidden(&ReasonCode::NotRegistered.into());
        let Entry { tool, schemas } = turn.catalog().await?.get(&tool).ok_or_else(unknown)?;
        turn.judge(&authority)?.discover(tool).map_err(|denial| Stop::hidden(&denial))?;
        schemas.check_arguments(&arguments).map_err(|problem| {
            Stop::failed(OperationError::new(ReasonCode::InvalidToolArguments, problem))
        })?;

        let arguments = Arc::new(arguments);
        let intent = Intent {
            requirements: self.requirements(&authority, tool, &arguments).await?,
            tool: Some(tool.clone()),
            arguments: Some(Arc::clone(&arguments)),
            read_write: tool.definition().read_write,
            progress,
        };
        let permit = self.admit(&authority, intent).await?;
        let performer =
            Performer { kind: ProviderKind::Tool, failure: ReasonCode::ToolExecutionFailed };
        let effect = |call| async move { tool.handler().invoke(&arguments, &call).await };
        let output = self.perform(permit, performer, effect).await?;

        match schemas.check_output(&output) {
            Ok(()) => Ok(output),
            Err(problem) => Err(self.misbehaved(tool, ReasonCode::InvalidToolResult, &problem)),
        }
    }

    /// Asks the tool what a call needs, and holds it to what it declared.
    async fn requirements(
        &self,
        authority: &ResolvedAuthority,
        tool: &Tool,
        arguments: &Value,
    ) -> Result<Vec<Requirement>, Stop> {
        let failure = ReasonCode::ToolRequirementResolutionFailed;
        let asked = self.turn.ports.faults.ask(ProviderKind::Tool, || async {
            Ok(tool.handler().requirements(arguments, &self.turn.context).await)
        });
        let requirements = match asked.await {
            Ok(Ok(requirements)) => requirements,
            Ok(Err(error)) => return Err(self.handler_failed(error, ProviderKind::Tool, failure)),
            Err(_) => return Err(Stop::failed(failure)),
        };

        if !requirements.iter().all(|needed| authority.authorizer.is_ours(&needed.resource)) {
            return Err(Stop::denied(ReasonCode::InvalidRequest));
        }
        let is_declared = |needed: &Requirement| {
            tool.definition().declared().any(|declared| {
                declared.action == needed.action
                    && declared.resource.namespace == needed.resource.namespace
                    && needed.resource.path.starts_with(&declared.resource.path)
            })
        };
        let problem = if !(1..=MAX_REQUIREMENTS).contains(&requirements.len()) {
            format!("a call needs 1 to {MAX_REQUIREMENTS} requirements, not {}", requirements.len())
        } else if let Some(stray) = requirements.iter().find(|needed| !is_declared(needed)) {
            format!("it did not declare {} on {}", stray.action, stray.resource)
        } else {
            return Ok(requirements);
        };
        Err(self.misbehaved(tool, ReasonCode::InvalidToolRequirement, &problem))
    }

    fn misbehaved(&self, tool: &Tool, code: ReasonCode, problem: &str) -> Stop {
        let name = &tool.definition().name;
        self.turn.ports.faults.report(ProviderKind::Tool, format!("{name}: {code}: {problem}"));
        Stop::failed(code)
    }
}
