//! Calling a tool.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sharedos_ports::limits::MAX_REQUIREMENTS;
use sharedos_ports::{
    AuditKind, Id, Progress, ReadWrite, ReasonCode, Requirement, Timestamp, Tool, ToolCall,
    ToolName, ToolResult,
};

use super::Turn;
use crate::authority::ResolvedAuthority;
use crate::call::ProgressListener;
use crate::catalog::{Effect, Entry};
use crate::fault::ProviderKind;
use crate::mediate::{Admission, Intent, Performer};
use crate::operation::{Ended, Operation, Subject};
use crate::replay::Keyed;
use crate::stop::{self, Stop};

/// A call of a tool, by any entry point.
pub(crate) struct Invocation {
    pub(crate) id: Id,
    pub(crate) tool: ToolName,
    arguments: Arc<Value>,
    /// The trace and time that the caller named, if the caller wrote the call itself.
    stamp: Option<(Id, Timestamp)>,
    progress: Option<ProgressListener>,
}

impl Invocation {
    pub(crate) fn minted(
        tool: ToolName,
        arguments: Value,
        progress: Option<ProgressListener>,
    ) -> Self {
        Self { id: Id::random(), tool, arguments: arguments.into(), stamp: None, progress }
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject { id: Some(self.id.clone()), tool: Some(self.tool.clone()), ..Subject::default() }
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

    /// Calls a tool under an id and trace that the caller chose. With a replay store, a tool that
    /// writes runs at most once for that id, so never pass one that a model picked.
    pub async fn invoke_tool(&self, call: ToolCall) -> ToolResult {
        let ToolCall { id, tool, arguments, trace_id, requested_at } = call;
        let stamp = Some((trace_id, requested_at));
        self.invoke(Invocation { id, tool, arguments: arguments.into(), stamp, progress: None })
            .await
    }

    async fn invoke(&self, invocation: Invocation) -> ToolResult {
        let (call_id, tool) = (invocation.id.clone(), invocation.tool.clone());
        let operation = Operation::new(&self.state, invocation.subject());
        let ended = operation.run(AuditKind::ToolInvoked, |it| it.invoke_tool(invocation));
        let Ended { result, at: completed_at, .. } = ended.await;
        ToolResult { call_id, tool, completed_at, outcome: stop::outcome(result), metadata: None }
    }
}

fn typed<T: DeserializeOwned>(arguments: &Value) -> Result<T, Stop> {
    T::deserialize(arguments).map_err(Stop::bad_arguments)
}

impl Operation {
    pub(crate) fn invoke_tool(
        &mut self,
        invocation: Invocation,
    ) -> BoxFuture<'_, Result<Value, Stop>> {
        // Taken apart out here, or the future would hold it twice.
        let Invocation { id, tool: name, arguments, stamp, progress } = invocation;
        Box::pin(async move {
            let (authority, began) = self.begin_at().await?;
            let turn = Arc::clone(&self.turn);
            if stamp.as_ref().is_some_and(|(trace, _)| *trace != turn.context.trace_id) {
                return Err(Stop::denied(ReasonCode::TraceMismatch));
            }

            let unknown = || Stop::denied(ReasonCode::NotRegistered).disguised();
            let entry = turn.catalog().await?.get(&name).ok_or_else(unknown)?;
            let (tool, read_write) = (&entry.tool, entry.tool.definition().read_write);
            turn.judge_at(&authority, began)
                .discover(tool)
                .map_err(|why| Stop::refused(&why).disguised())?;
            entry.schemas.check_arguments(&arguments).map_err(Stop::bad_arguments)?;

            let intent = Intent {
                requirements: self.requirements(&authority, tool, &arguments).await?,
                tool: Some(tool.clone()),
                arguments: Some(Arc::clone(&arguments)),
                read_write,
                progress,
                keyed: match stamp.filter(|_| read_write == ReadWrite::Write) {
                    Some((trace, at)) => {
                        Keyed::new(&turn, &id, Some((&trace, at)), &(name, &arguments))?
                    }
                    None => None,
                },
            };
            match entry.effect {
                Effect::Handler => self.handle(&authority, intent, entry, &arguments).await,
                Effect::Send => {
                    let sent = Box::pin(self.send_for_tool(&authority, intent, typed(&arguments)?));
                    Ok(json!(sent.await?))
                }
                Effect::Escalate => {
                    self.inner = Some(AuditKind::EscalationRequested);
                    Ok(json!(Box::pin(self.file(&authority, intent, typed(&arguments)?)).await?))
                }
            }
        })
    }

    async fn handle(
        &mut self,
        authority: &Arc<ResolvedAuthority>,
        intent: Intent,
        Entry { tool, schemas, .. }: &Entry,
        arguments: &Value,
    ) -> Result<Value, Stop> {
        let permit = match self.admit(authority, intent).await? {
            Admission::First(permit) => permit,
            Admission::Again(output) => return Ok(output),
        };
        let performer =
            Performer { kind: ProviderKind::Tool, failure: ReasonCode::ToolExecutionFailed };
        let effect = |call| async move { tool.handler().invoke(arguments, &call).await };
        let output = self.perform(permit, performer, effect).await?;

        match schemas.check_output(&output) {
            Ok(()) => Ok(output),
            Err(problem) => Err(self.misbehaved(tool, ReasonCode::InvalidToolResult, &problem)),
        }
    }

    /// Asks the tool what a call needs, and holds it to what it declared.
    pub(super) async fn requirements(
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
