//! Listing and calling tools.

use rmcp::model::{CallToolRequestParams, ProgressNotificationParam};
use serde_json::{Value, json};
use sharedos_kernel::Turn;
use sharedos_ports::limits::MAX_TOOLS;
use sharedos_ports::{OperationError, Outcome, Progress, ToolDefinition, ToolName, ToolResult};
use tokio::sync::mpsc;

use super::{Gateway, Request};
use crate::{keys, names};

pub(super) fn published(tool: &ToolDefinition) -> Value {
    let mut shown = tool.metadata.other.get(keys::DEFINITION).and_then(Value::as_object).cloned().unwrap_or_else(|| {
        let hints = tool.annotations.unwrap_or_default();
        let hints = json!({ "readOnlyHint": hints.read_only, "destructiveHint": hints.destructive, "idempotentHint": hints.idempotent });
        let output = tool.output_schema.as_ref().filter(|schema| schema.get("type") == Some(&json!("object")));
        let fields = [("description", json!(tool.description)), ("inputSchema", tool.input_schema.clone()), ("annotations", hints)];
        let fields = fields.into_iter().chain(output.map(|schema| ("outputSchema", schema.clone())));
        fields.map(|(key, value)| (key.to_owned(), value)).collect()
    });
    shown.insert("name".to_owned(), names::of_tool(tool).into());
    shown.into()
}

impl Gateway {
    pub(super) async fn tools(&self, request: &Request) -> Result<Value, OperationError> {
        #[cfg(feature = "upstream")]
        self.servers.settle().await;
        let tools = self.turn(&request.extensions).await?.list_tools().await?;
        Ok(
            json!({ "tools": tools.iter().map(|tool| published(tool.definition())).collect::<Vec<_>>() }),
        )
    }

    /// A refusal is a result, so that the model reads it.
    pub(super) async fn call(
        &self,
        call: CallToolRequestParams,
        request: &Request,
    ) -> Result<Value, OperationError> {
        // Only a hint of whom to wait for. What the name stands for is looked up.
        #[cfg(feature = "upstream")]
        if let Some(server) =
            call.name.split_once("__").and_then(|(server, _)| self.servers.get(server))
        {
            server.started().await;
        }
        let turn = match self.turn(&request.extensions).await {
            Ok(turn) => turn,
            Err(error) => return Ok(self.refusal(None, &error).await),
        };
        let tool = self.look_up(&turn, &call.name).await;
        let relayed = self.is_relayed(&tool);
        match invoke(&turn, tool, call.arguments.unwrap_or_default().into(), request).await.outcome
        {
            Outcome::Succeeded { output } if relayed => Ok(output),
            Outcome::Succeeded { output } => {
                let text = output.as_str().map_or_else(|| output.to_string(), str::to_owned);
                let content = json!([{ "type": "text", "text": text }]);
                Ok(if output.is_object() {
                    json!({ "content": content, "structuredContent": output })
                } else {
                    json!({ "content": content })
                })
            }
            Outcome::Denied { error } => Ok(self.refusal(Some(&turn), &error).await),
            Outcome::Failed { error } => match error.details.as_ref().filter(|_| relayed) {
                Some(details) => details.get(keys::RESULT).cloned().ok_or(error),
                None => Ok(self.refusal(None, &error).await),
            },
        }
    }

    /// A name that stands for nothing still goes to the kernel, to be refused on the record.
    async fn look_up(&self, turn: &Turn, name: &str) -> ToolName {
        if let Some(tool) = self.names.lock().get(name) {
            return tool.clone();
        }
        let tools = turn.explain_tools().await.unwrap_or_default();
        let mut names = self.names.lock();
        if names.len() > 4 * MAX_TOOLS {
            names.clear();
        }
        names.extend(
            tools.iter().map(|(tool, _)| {
                (names::of_tool(tool.definition()), tool.definition().name.clone())
            }),
        );
        let unknown = || ToolName::new(format!("?{name}")).unwrap_or(ToolName::literal("?"));
        names.get(name).cloned().unwrap_or_else(unknown)
    }
}

async fn invoke(turn: &Turn, tool: ToolName, arguments: Value, request: &Request) -> ToolResult {
    let Some(token) = request.meta.get_progress_token() else {
        return turn.call(tool, arguments).await;
    };
    // A report that finds the queue full is dropped; a later one says more.
    let (reports, mut queue) = mpsc::channel(64);
    let send = async |Progress { progress, total, message }| {
        let mut notice = ProgressNotificationParam::new(token.clone(), progress);
        (notice.total, notice.message) = (total, message);
        drop(request.peer.notify_progress(notice).await);
    };
    let mut call = std::pin::pin!(
        turn.call_with_progress(tool, arguments, move |report| drop(reports.try_send(report)))
    );
    let result = loop {
        tokio::select! {
            result = &mut call => break result,
            Some(report) = queue.recv() => send(report).await,
        }
    };
    while let Ok(report) = queue.try_recv() {
        send(report).await;
    }
    result
}
