//! Passing on what the kernel has allowed.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use rmcp::service::ServiceError;
use serde_json::{Value, json};
use sharedos_ports::json::Object;
use sharedos_ports::{
    AccessContext, Action, CallContext, CapabilityRequirement, Extent, Footprint, HandlerError,
    OperationError, ReadWrite, ReasonCode, Requirement, ResourceOperation, ResourceProvider,
    ToolHandler, View, async_trait,
};
use tokio::sync::watch;
use tokio::time::timeout;

use super::binding::Bound;
use super::offer::Kind;
use super::redact::without_keys;
use super::session::{Link, Session};
use crate::CODE_KEY;
use crate::keys::{ERROR, RESULT};

/// How long a call waits for a server that is restarting. It is within the kernel's deadline.
const RESTART_TIMEOUT: Duration = Duration::from_secs(3);

fn failed(code: &'static str, message: &str) -> HandlerError {
    HandlerError::Failed(OperationError::new(ReasonCode::custom(code), message))
}

/// A failure that carries the server's own `answer` under `key`, for the gateway to pass on.
fn failed_with_answer(code: &'static str, message: &str, key: &str, answer: Value) -> HandlerError {
    let mut error = OperationError::new(ReasonCode::custom(code), message);
    error.details = Some(Object::from_iter([(key.to_owned(), answer)]));
    HandlerError::Failed(error)
}

/// The server has been sent nothing, so nothing has changed.
fn before_sending(error: HandlerError) -> HandlerError {
    match error {
        HandlerError::Failed(error) => HandlerError::Unchanged(error),
        other => other,
    }
}

#[derive(Clone)]
pub(super) struct Relay {
    link: watch::Receiver<Link>,
    timeout: Duration,
}

impl Relay {
    pub(super) fn new(link: watch::Receiver<Link>, timeout: Duration) -> Self {
        Self { link, timeout }
    }

    /// The connection, provided that the server is up and what it offers passes `is_as_expected`.
    async fn session_if(
        &self,
        is_as_expected: impl Fn(&Link) -> bool,
    ) -> Result<Session, HandlerError> {
        let mut link = self.link.clone();
        if let Ok(Ok(link)) = timeout(RESTART_TIMEOUT, link.wait_for(Link::is_up)).await
            && is_as_expected(&link)
            && let Some(session) = &link.session
        {
            return Ok(session.clone());
        }
        Err(HandlerError::unchanged(
            ReasonCode::custom("server_unavailable"),
            "The server is down or has changed, so nothing was sent. Try again later.",
        ))
    }

    async fn send(
        &self,
        session: Session,
        method: &str,
        params: Value,
        call: &CallContext,
    ) -> Result<Value, HandlerError> {
        let mut result = match session.request(method, params, self.timeout, Some(call)).await {
            Ok(result) => result,
            Err(ServiceError::McpError(error)) => {
                return Err(failed_with_answer(
                    "server_error",
                    &error.message,
                    ERROR,
                    json!(error),
                ));
            }
            Err(error) => {
                tracing::debug!(error = ?without_keys(&error.to_string()), "a call got no answer");
                session.listener.mark_stale();
                return Err(failed(
                    "server_failed",
                    "The server gave no usable answer. \
                    The call may have run, and was not repeated.",
                ));
            }
        };
        if result.get("resultType").is_some_and(|kind| kind != "complete") {
            return Err(failed(
                "input_required",
                "The server asked the client for input, which the gateway declines.",
            ));
        }
        let fields = result.as_object_mut().ok_or("the result is not an object")?;
        // How long it may be cached, and for whom, is the gateway's to say.
        fields.retain(|key, _| !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
        if let Some(meta) = fields.get_mut("_meta").and_then(Value::as_object_mut) {
            meta.retain(|key, _| key != CODE_KEY && key != "io.modelcontextprotocol/serverInfo");
        }
        fields.retain(|key, value| key != "_meta" || *value != json!({}));
        Ok(result)
    }
}

#[derive(Clone)]
pub(super) struct RelayedTool {
    pub(super) relay: Relay,
    pub(super) name: String,
    pub(super) given: Value,
    pub(super) call: CapabilityRequirement,
    pub(super) bound: Option<Bound>,
    pub(super) withheld: Option<ReasonCode>,
}

impl RelayedTool {
    /// The connection, provided that the server still defines the tool as it was authorized.
    async fn session(&self) -> Result<Session, HandlerError> {
        let is_unchanged = |link: &Link| {
            let current = link.offer.as_ref().and_then(|offer| offer.tools.get(&self.name));
            current == Some(&self.given)
        };
        self.relay.session_if(is_unchanged).await
    }
}

#[async_trait]
impl ToolHandler for RelayedTool {
    fn respelt(&self, arguments: &Value) -> Option<Value> {
        self.bound.as_ref().map(|bound| bound.respelt(arguments))
    }

    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        // Asked now, so that no use is charged for a server that is down.
        self.session().await?;
        let mut requirements = vec![self.call.clone().into()];
        if let Some(bound) = &self.bound {
            requirements.extend(bound.requirements(arguments, context).await?);
        }
        Ok(requirements)
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let session = self.session().await?;
        let mut arguments = arguments.clone();
        if let Some(bound) = &self.bound {
            bound.locate_paths(&mut arguments, call).await.map_err(before_sending)?;
        }
        let params = json!({ "name": self.name, "arguments": arguments });
        let result = self.relay.send(session, "tools/call", params, call).await?;
        if result.get("isError") != Some(&Value::Bool(true)) {
            return Ok(result);
        }
        let text =
            result.pointer("/content/0/text").and_then(Value::as_str).unwrap_or("The tool failed.");
        let text = text.to_owned();
        Err(failed_with_answer("tool_error", &text, RESULT, result))
    }

    /// Any other part of a result may repeat a hidden field, so the result is built anew.
    fn apply_view(&self, view: &View, mut result: Value) -> Option<Value> {
        let data = view.apply(result.get_mut("structuredContent")?.take())?;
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
        let ResourceOperation { resource, action, input, .. } = operation;
        let invalid = |problem| HandlerError::failed(ReasonCode::InvalidRequest, problem);
        if !call.access().enabled_tool_namespaces.contains(&resource.namespace) {
            return Err(invalid("The server is switched off."));
        }
        let (method, params) = match (action.as_str(), &*resource.path) {
            ("get", [folder, name]) if *folder == "prompts" => (
                "prompts/get",
                json!({ "name": name, "arguments": input.clone().unwrap_or(json!({})) }),
            ),
            ("read", [folder, encoded]) if *folder == "resources" => {
                let uri = percent_decode_str(encoded.as_str()).decode_utf8_lossy();
                // One spelling for each URI, or a rule could be dodged by another.
                let canonical = Kind::Resource.requirement(&resource.namespace, &uri)?;
                if canonical.resource.path != resource.path {
                    return Err(invalid(
                        "Percent-encode all but A-Z, a-z, 0-9 and -._~ in the URI, in upper case.",
                    ));
                }
                ("resources/read", json!({ "uri": uri }))
            }
            _ => return Err(invalid("Read NAME:/resources/URI, or get NAME:/prompts/PROMPT.")),
        };
        let session = self.0.session_if(|_| true).await?;
        self.0.send(session, method, params, call).await
    }

    /// Their data is text, and a view of the wrapper would let all of it through.
    fn apply_view(&self, _: &View, _: Value) -> Option<Value> {
        None
    }
}
