//! Listing and calling tools.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::{ListedTool, take_wait, text_of_asking};
use sharedos_ports::json::Object;
use sharedos_ports::{Escalation, OperationError, Outcome, ToolDefinition};

use super::Gateway;
use super::request::Request;
use super::requester::Client;
use super::revisions::fit_tool;
use crate::keys;
use crate::listed::given_definition;
use crate::wire::RpcError;

/// Gemini CLI adds this argument to every tool for its own use, and then forwards it.
const SCHEDULING_HINT: &str = "wait_for_previous";

/// A server's tool as the server defined it, and any other in MCP's terms.
pub(super) fn published(tool: &ListedTool) -> Object {
    let definition = tool.definition();
    let mut shown = given_definition(tool).unwrap_or_else(|| to_mcp_definition(definition));
    shown.insert("name".to_owned(), tool.model_name().into());
    shown
}

fn to_mcp_definition(tool: &ToolDefinition) -> Object {
    let hints = tool.annotations.unwrap_or_default();
    let hints = [
        ("readOnlyHint", hints.read_only),
        ("destructiveHint", hints.destructive),
        ("idempotentHint", hints.idempotent),
    ];
    let hints = hints.into_iter().filter_map(|(name, hint)| Some((name, hint?))).collect();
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
        let mut tools: Vec<_> = tools.iter().map(published).collect();
        tools.iter_mut().for_each(|tool| fit_tool(tool, request.revision()));
        Ok(json!({ "tools": tools }))
    }

    /// A refusal is a result, so that the model reads it.
    pub(super) async fn call(
        &self,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, RpcError> {
        let name: String = request.param("name")?;
        if request.params.get("arguments").is_some_and(|it| !it.is_object() && !it.is_null()) {
            return Err(RpcError::invalid_params("`arguments` must be an object"));
        }
        // Only a hint of whom to wait for. What the name stands for is looked up.
        #[cfg(feature = "upstream")]
        if let Some(server) = name.split_once("__").and_then(|(server, _)| self.servers.get(server))
        {
            server.started().await;
        }
        let result = self.with_approval(client, || self.call_once(&name, request, client)).await;
        result.or_else(|error| match text_of_asking(&error) {
            Some(text) => Ok(self.refusal(text, &error)),
            None => Err(self.protocol_error(error)),
        })
    }

    /// The error is a denial that an approval could lift, or a protocol error.
    async fn call_once(
        &self,
        name: &str,
        request: &Request,
        client: &Arc<Client>,
    ) -> Result<Value, OperationError> {
        let turn = match self.turn(&request.extensions).await {
            Ok(turn) => turn.with_requester(client.clone()),
            Err(error) => return Ok(self.refusal(error.to_string(), &error)),
        };
        let tool = turn.tool_for_model_name(name).await;
        #[cfg(feature = "http")]
        self.check_mirrored_arguments(&turn, &tool, request).await?;
        let is_relayed = self.is_relayed(&tool);
        let arguments = request.params.get("arguments").and_then(Value::as_object);
        let mut arguments = arguments.cloned().unwrap_or_default();
        if arguments.contains_key(SCHEDULING_HINT)
            && !turn.listed_tool(&tool).await.is_some_and(|it| declares(&it, SCHEDULING_HINT))
        {
            arguments.retain(|name, _| name != SCHEDULING_HINT);
        }
        let mut arguments = arguments.into();
        let max_wait = take_wait(&tool, &mut arguments);
        let outcome = turn.call(tool.clone(), arguments).await.outcome;
        // A result that passes whole is still the server's text.
        #[cfg(feature = "upstream")]
        if let Some(Value::String(whole)) = outcome.output()
            && let Some(server) = self.server_of_tool(&tool)
        {
            server.links().note(whole, turn.context());
        }

        if let Some(max_wait) = max_wait
            && let Some(Ok(mut filed)) = outcome.output().map(Escalation::deserialize)
        {
            drop(turn);
            let receipt = self.hold(filed.receipt(), max_wait, client).await;
            filed.take_receipt(receipt);
            let output = json!(filed);
            return Ok(success(output.to_string(), output));
        }
        match outcome {
            Outcome::Denied { error } if !error.ask().is_empty() => Err(error),
            Outcome::Succeeded { output } if is_relayed => Ok(output),
            Outcome::Failed { mut error } if is_relayed && has_own_answer(&error) => {
                error.details.as_mut().and_then(|details| details.remove(keys::RESULT)).ok_or(error)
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

fn has_own_answer(error: &OperationError) -> bool {
    let mut keys = error.details.iter().flat_map(|details| details.keys());
    keys.any(|key| key == keys::RESULT || key == keys::ERROR)
}

fn declares(tool: &ListedTool, argument: &str) -> bool {
    let properties = tool.definition().input_schema.get("properties");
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
