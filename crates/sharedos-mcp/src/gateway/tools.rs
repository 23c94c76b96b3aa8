//! Listing and calling tools.

use rmcp::model::CallToolRequestParams;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::{ListedTool, Turn, take_wait, text_of_asking};
use sharedos_ports::json::Object;
use sharedos_ports::{Escalation, OperationError, Outcome, ToolDefinition, ToolName, ToolResult};
use tokio::sync::mpsc;

use super::progress::Reporter;
use super::{Gateway, Request};
use crate::keys;
use crate::listed::given_definition;

/// Gemini CLI adds this argument to every tool for its own use, and then forwards it.
const SCHEDULING_HINT: &str = "wait_for_previous";

/// A server's tool as the server defined it, and any other in MCP's terms.
pub(super) fn published(tool: &ListedTool) -> Object {
    let definition = tool.definition();
    let mut shown = given_definition(tool).unwrap_or_else(|| translated(definition));
    shown.insert("name".to_owned(), tool.model_name().into());
    shown
}

fn translated(tool: &ToolDefinition) -> Object {
    let hints = tool.annotations.unwrap_or_default();
    let hints = json!({
        "readOnlyHint": hints.read_only,
        "destructiveHint": hints.destructive,
        "idempotentHint": hints.idempotent,
    });
    let mut shown = Object::new();
    shown.insert("description".to_owned(), json!(tool.description));
    shown.insert("inputSchema".to_owned(), tool.input_schema.clone());
    shown.insert("annotations".to_owned(), hints);
    if let Some(schema) = &tool.output_schema
        && schema.get("type") == Some(&json!("object"))
        // A schema would oblige every result to be structured, and a picture is not.
        && schema.pointer("/properties/image/properties/mimeType").is_none()
    {
        shown.insert("outputSchema".to_owned(), schema.clone());
    }
    shown
}

impl Gateway {
    pub(super) async fn tools(&self, request: &Request) -> Result<Value, OperationError> {
        #[cfg(feature = "upstream")]
        self.servers.settle().await;
        let tools = self.turn(&request.extensions).await?.list_tools().await?;
        Ok(json!({ "tools": tools.iter().map(published).collect::<Vec<_>>() }))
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
        let reporter = Reporter::new(request);
        let result = self.with_approval(&reporter, || self.call_once(&call, &reporter)).await;
        result.or_else(|error| match text_of_asking(&error) {
            Some(text) => Ok(self.refusal(text, &error)),
            None => Err(error),
        })
    }

    /// The error is a denial that an approval could lift, or a server's own protocol error.
    async fn call_once(
        &self,
        call: &CallToolRequestParams,
        reporter: &Reporter<'_>,
    ) -> Result<Value, OperationError> {
        let turn = match self.turn(&reporter.request.extensions).await {
            Ok(turn) => turn,
            Err(error) => return Ok(self.refusal(error.to_string(), &error)),
        };
        let tool = turn.tool_for_model_name(&call.name).await;
        let is_relayed = self.is_relayed(&tool);
        let mut arguments = call.arguments.clone().unwrap_or_default();
        if arguments.contains_key(SCHEDULING_HINT) && !declares(&turn, &tool, SCHEDULING_HINT).await
        {
            arguments.retain(|name, _| name != SCHEDULING_HINT);
        }
        let mut arguments = arguments.into();
        let patience = take_wait(&tool, &mut arguments);
        let outcome = invoke(&turn, tool, arguments, reporter).await.outcome;

        if let Some(patience) = patience
            && let Some(Ok(mut filed)) = outcome.output().map(Escalation::deserialize)
        {
            drop(turn);
            let receipt = self.hold(filed.receipt(), patience, reporter).await;
            filed.take_receipt(receipt);
            let output = json!(filed);
            return Ok(success(output.to_string(), output));
        }
        match outcome {
            Outcome::Denied { error } if !error.ask().is_empty() => Err(error),
            Outcome::Succeeded { output } if is_relayed => Ok(output),
            Outcome::Failed { error } if is_relayed && error.details.is_some() => {
                let own_result = error.details.as_ref().and_then(|it| it.get(keys::RESULT));
                own_result.cloned().ok_or(error)
            }
            Outcome::Succeeded { output } if is_picture(&output) => Ok(picture(output)),
            outcome => {
                let text = turn.text_for_model(&outcome).await;
                Ok(match outcome.into_result() {
                    Ok(output) => success(text, output),
                    Err(error) => self.refusal(text, &error),
                })
            }
        }
    }
}

async fn declares(turn: &Turn, tool: &ToolName, argument: &str) -> bool {
    let tools = turn.explain_tools().await.unwrap_or_default();
    let definition = tools.iter().map(|(it, _)| it.definition()).find(|it| it.name == *tool);
    let properties = definition.and_then(|it| it.input_schema.get("properties"));
    properties.is_some_and(|properties| properties.get(argument).is_some())
}

fn success(text: String, output: Value) -> Value {
    let mut result = Object::new();
    result.insert("content".to_owned(), json!([{ "type": "text", "text": text }]));
    if output.is_object() {
        result.insert("structuredContent".to_owned(), output);
    }
    result.into()
}

fn is_picture(output: &Value) -> bool {
    let text = |pointer| output.pointer(pointer).and_then(Value::as_str);
    text("/image/mimeType").is_some_and(|it| it.starts_with("image/"))
        && text("/image/data").is_some()
}

/// It has no structured content, which clients would show to the model in place of the picture.
fn picture(mut output: Value) -> Value {
    let image =
        output.as_object_mut().and_then(|fields| fields.remove("image")).unwrap_or_default();
    json!({ "content": [
        { "type": "image", "mimeType": image.get("mimeType"), "data": image.get("data") },
        { "type": "text", "text": output.to_string() },
    ] })
}

async fn invoke(
    turn: &Turn,
    tool: ToolName,
    arguments: Value,
    reporter: &Reporter<'_>,
) -> ToolResult {
    if !reporter.is_wanted() {
        return turn.call(tool, arguments).await;
    }
    // A report that finds the queue full is dropped; a later one says more.
    let (reports, mut queue) = mpsc::channel(64);
    let mut call = std::pin::pin!(
        turn.call_with_progress(tool, arguments, move |report| drop(reports.try_send(report)))
    );
    let result = loop {
        tokio::select! {
            result = &mut call => break result,
            Some(report) = queue.recv() => reporter.pass_on(report).await,
        }
    };
    while let Ok(report) = queue.try_recv() {
        reporter.pass_on(report).await;
    }
    result
}
