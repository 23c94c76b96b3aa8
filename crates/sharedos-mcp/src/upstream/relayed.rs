//! A server's tools, resources and prompts, as the kernel's handlers.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sharedos_bindings::Bindings;
use sharedos_ports::json::Object;
use sharedos_ports::{
    AccessContext, Action, CallContext, CapabilityRequirement, Extent, Footprint, HandlerError,
    ReadWrite, ReasonCode, Requirement, ResourceOperation, ResourceProvider, ToolHandler, View,
    async_trait,
};

use super::definition::pinned_form_of;
use super::errors::before_sending;
use super::offer::Kind;
use super::relay::{Relay, UpstreamRequest};
use super::result::Fields;
use super::state::ServerState;

/// The key of an operation's `metadata` that names the argument for which values are to be suggested.
pub(crate) const COMPLETE: &str = "complete";

fn object<const N: usize>(fields: [(&str, Value); N]) -> Object {
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

#[derive(Clone)]
pub(super) struct RelayedTool {
    pub(super) relay: Relay,
    pub(super) name: String,
    pub(super) given: Value,
    pub(super) call: CapabilityRequirement,
    pub(super) bindings: Bindings,
    pub(super) withheld: Option<ReasonCode>,
}

impl RelayedTool {
    /// Whether the server still defines the tool as it was authorized.
    fn is_unchanged(&self, state: &ServerState) -> bool {
        let current = state.offer.as_ref().and_then(|offer| offer.definitions.get(&self.name));
        current.is_some_and(|current| pinned_form_of(current, &self.given).is_some())
    }
}

#[async_trait]
impl ToolHandler for RelayedTool {
    fn checks_all_arguments_but(&self) -> Option<Vec<String>> {
        Some(self.bindings.arguments().map(String::from).collect())
    }

    fn respelt(&self, arguments: &Value) -> Option<Value> {
        self.bindings.arguments().next().map(|_| self.bindings.respelt(arguments))
    }

    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        // Asked now, so that no use is charged for a server that is down.
        self.relay.session_if(|state| self.is_unchanged(state)).await?;
        let mut requirements = vec![self.call.clone().into()];
        requirements.extend(self.bindings.requirements(arguments, context).await?);
        Ok(requirements)
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let mut arguments = arguments.clone();
        self.bindings.locate_paths(&mut arguments, call).await.map_err(before_sending)?;
        let name = self.given.get("name").cloned().unwrap_or_default();
        let outgoing = UpstreamRequest {
            method: "tools/call",
            params: object([("name", name), ("arguments", arguments)]),
            schema: self.given.get("inputSchema"),
            is_as_expected: &|state| self.is_unchanged(state),
        };
        self.relay.call(outgoing, call).await
    }

    /// Any other part of a result may repeat a hidden field, so the result is built anew.
    fn apply_view(&self, view: &View, result: Value) -> Option<Value> {
        let data = view.apply(match result {
            Value::String(verbatim) => Fields::of(&verbatim).ok()?.get("structuredContent")?,
            mut parsed => parsed.get_mut("structuredContent")?.take(),
        })?;
        let as_text = json!({ "type": "text", "text": data.to_string() });
        Some(json!({ "content": [as_text], "structuredContent": data }))
    }

    fn withheld(&self) -> Option<ReasonCode> {
        self.withheld.clone()
    }
}

/// A server's resources and prompts.
pub(super) struct Resources(pub(super) Relay);

#[async_trait]
impl ResourceProvider for Resources {
    fn footprint(&self, action: &Action) -> Option<Footprint> {
        (*action == "read" || *action == "get")
            .then_some(Footprint { extent: Extent::Exact, read_write: ReadWrite::Read })
    }

    async fn invoke(
        &self,
        operation: &ResourceOperation,
        call: &CallContext,
    ) -> Result<Value, HandlerError> {
        let ResourceOperation { resource, action, input, metadata, .. } = operation;
        let invalid = |problem| HandlerError::failed(ReasonCode::InvalidRequest, problem);
        if !call.access().enabled_tool_namespaces.contains(&resource.namespace) {
            return Err(invalid("The server is switched off."));
        }
        let (method, params, reference) = match (action.as_str(), &*resource.path) {
            ("get", [folder, name]) if *folder == "prompts" => {
                let arguments = input.clone().unwrap_or(json!({}));
                let params = object([("name", json!(name)), ("arguments", arguments)]);
                ("prompts/get", params, json!({ "type": "ref/prompt", "name": name }))
            }
            ("read", [folder, encoded]) if *folder == "resources" => {
                let uri = percent_decode_str(encoded.as_str()).decode_utf8_lossy();
                // One spelling for each URI, or a rule could be dodged by another.
                let canonical = Kind::Resource.requirement(&resource.namespace, &uri)?;
                if canonical.resource.path != resource.path {
                    return Err(invalid(
                        "Percent-encode all but A-Z, a-z, 0-9 and -._~ in the URI, in upper case.",
                    ));
                }
                let reference = json!({ "type": "ref/resource", "uri": uri });
                ("resources/read", object([("uri", json!(uri))]), reference)
            }
            _ => return Err(invalid("Read NAME:/resources/URI, or get NAME:/prompts/PROMPT.")),
        };
        let Some(typed) = metadata.as_ref().and_then(|notes| notes.get(COMPLETE)?.as_str()) else {
            let outgoing =
                UpstreamRequest { method, params, schema: None, is_as_expected: &|_| true };
            return self.0.call(outgoing, call).await;
        };

        if !self.0.state.borrow().offer.as_ref().is_some_and(|offer| offer.has_completions) {
            return Ok(json!({ "completion": { "values": [] } }));
        }
        let mut others = input.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        let argument = json!({ "name": typed, "value": others.remove(typed) });
        let context = json!({ "arguments": others });
        let params = object([("ref", reference), ("argument", argument), ("context", context)]);
        let method = "completion/complete";
        self.0
            .call(UpstreamRequest { method, params, schema: None, is_as_expected: &|_| true }, call)
            .await
    }

    /// Their data is text, and a view of the wrapper would let all of it through.
    fn apply_view(&self, _: &View, _: Value) -> Option<Value> {
        None
    }
}
