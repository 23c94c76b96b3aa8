//! What the gateway answers to each method.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Gateway;
use super::request::Request;
use super::revisions::fit_error;
#[cfg(feature = "upstream")]
use crate::upstream::Kind;
use crate::wire::{
    self, LAST_WITH_HANDSHAKE, REVISIONS, RpcError, SERVER_INFO_KEY, STATELESS, known_revision,
};

pub(super) fn capabilities() -> Value {
    let tools = json!({ "listChanged": true });
    match cfg!(feature = "upstream") {
        true => json!({ "tools": tools, "resources": {}, "prompts": {}, "completions": {} }),
        false => json!({ "tools": tools }),
    }
}

impl Gateway {
    /// The JSON of the request's result. Dropping the future cancels the request.
    pub(super) async fn respond(&self, request: &Arc<Request>) -> Result<String, RpcError> {
        request.check_meta()?;
        let result =
            self.dispatch(request).await.map_err(|error| fit_error(error, request.revision()))?;
        let is_complete = result.get("resultType").is_none();
        let mut text = match result {
            // A server's own result, which was never parsed.
            Value::String(verbatim) => verbatim,
            result => result.to_string(),
        };
        #[cfg(feature = "upstream")]
        if request.is_a_call() {
            text = super::revisions::fit_result(text, request.revision());
        }
        if is_complete && (request.is_stateless() || request.method == "server/discover") {
            mark_complete(&mut text, &request.method);
        }
        Ok(text)
    }

    async fn dispatch(&self, request: &Arc<Request>) -> Result<Value, RpcError> {
        let listed = match request.method.as_str() {
            "ping" | "initialize" if request.is_stateless() => {
                return Err(RpcError::no_such_method());
            }
            "ping" => return Ok(json!({})),
            "initialize" => return self.initialize(request).await,
            "server/discover" => return Ok(self.discover(request).await),
            "subscriptions/listen" => return self.listen(request).await,
            _ if request.is_a_call() => return self.drive_call(request).await,
            "tools/list" => self.tools(request).await,
            #[cfg(feature = "upstream")]
            "resources/list" => self.list(Kind::Resource, request).await,
            #[cfg(feature = "upstream")]
            "resources/templates/list" => self.list(Kind::Template, request).await,
            #[cfg(feature = "upstream")]
            "prompts/list" => self.list(Kind::Prompt, request).await,
            _ => return Err(RpcError::no_such_method()),
        };
        listed.map_err(|error| self.protocol_error(error))
    }

    async fn initialize(&self, request: &Request) -> Result<Value, RpcError> {
        let wanted: String = request.param("protocolVersion")?;
        let agreed =
            known_revision(&wanted).filter(|it| *it != STATELESS).unwrap_or(LAST_WITH_HANDSHAKE);
        if let Some(session) = &request.session {
            *session.capabilities.lock() = request.param("capabilities")?;
            *session.revision.lock() = Some(agreed);
        }
        let result = json!({
            "protocolVersion": agreed,
            "capabilities": capabilities(),
            "serverInfo": wire::implementation(),
        });
        Ok(self.with_instructions(result, request).await)
    }

    async fn discover(&self, request: &Request) -> Value {
        let result = json!({
            "supportedVersions": REVISIONS,
            "capabilities": capabilities(),
            "_meta": { SERVER_INFO_KEY: wire::implementation() },
        });
        self.with_instructions(result, request).await
    }

    #[cfg(not(feature = "upstream"))]
    async fn with_instructions(&self, result: Value, _: &Request) -> Value {
        result
    }
}

/// Adds what the stateless revision wants of a result, to the JSON of an object that lacks it.
fn mark_complete(result: &mut String, method: &str) {
    let mut fields = r#""resultType":"complete""#.to_owned();
    if method.ends_with("/list") || method == "resources/read" || method == "server/discover" {
        // It depends on who asks, and a grant may end at any moment.
        fields.push_str(r#","ttlMs":0,"cacheScope":"private""#);
    }
    if result != "{}" {
        fields.push(',');
    }
    result.insert_str(1, &fields);
}
