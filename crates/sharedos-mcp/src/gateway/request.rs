//! One request of a client's, whichever way it came.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sharedos_ports::Id;
use sharedos_ports::json::{self, Object};
use sharedos_ports::limits::MAX_JSON_VALUES;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::outlet::Outlet;
use crate::Extensions;
use crate::wire::{
    self, CAPABILITIES_KEY, LAST_WITH_HANDSHAKE, REVISIONS, RpcError, STATELESS, VERSION_KEY,
};

pub(super) struct Request {
    pub(super) id: Value,
    pub(super) method: String,
    pub(super) params: Object,
    pub(super) extensions: Extensions,
    /// The revision that its session has agreed on, or that its header names.
    pub(super) agreed: Option<&'static str>,
    /// Where its progress and other notices go.
    pub(super) outlet: Outlet,
    /// The session that it came in, if its transport keeps one.
    pub(super) session: Option<Arc<ClientSession>>,
    /// Its slot among the running calls.
    pub(super) slot: Mutex<Option<OwnedSemaphorePermit>>,
    /// Its part of a client's memory, which a call that waits for input still takes.
    pub(super) room: Option<OwnedSemaphorePermit>,
}

/// What is kept of a client that began with `initialize`.
#[derive(Default)]
pub(super) struct ClientSession {
    pub(super) capabilities: Mutex<Value>,
    pub(super) revision: Mutex<Option<&'static str>>,
    /// What the client has been asked, by id.
    unanswered: Mutex<HashMap<String, oneshot::Sender<Value>>>,
}

/// Parses `params` or a `result`, unless it is too large or could be read in two ways.
pub(super) fn read_object(text: Option<&RawValue>) -> Result<(Object, usize), RpcError> {
    let text = text.map_or("{}", RawValue::get).as_bytes();
    let weight = json::weigh(text, MAX_JSON_VALUES).map_err(RpcError::invalid_request)?;
    json::check_keys(text).map_err(RpcError::invalid_request)?;
    let object = serde_json::from_slice(text).map_err(|error| match error.is_data() {
        true => RpcError::invalid_params("`params` must be an object"),
        false => RpcError::invalid_request(format!("a string or number is broken: {error}")),
    })?;
    Ok((object, weight))
}

impl Request {
    pub(super) fn new(id: Value, method: String, params: Object, outlet: Outlet) -> Self {
        let extensions = Extensions::default();
        Self {
            id,
            method,
            params,
            extensions,
            outlet,
            agreed: None,
            session: None,
            slot: Mutex::default(),
            room: None,
        }
    }

    /// One of its parameters, which may be absent if `T` is an `Option`.
    pub(super) fn param<T: DeserializeOwned>(&self, name: &str) -> Result<T, RpcError> {
        let value = self.params.get(name).cloned().unwrap_or_default();
        json::from_value(value)
            .map_err(|_| RpcError::invalid_params(format!("`{name}` is missing or malformed")))
    }

    pub(super) fn meta(&self, key: &str) -> Option<&Value> {
        self.params.get("_meta")?.get(key)
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.meta(VERSION_KEY).is_some_and(|version| version == STATELESS)
    }

    /// A client that has named none is taken to know all that came before the stateless one.
    pub(super) fn revision(&self) -> &'static str {
        let stated = self.meta(VERSION_KEY).and_then(Value::as_str).and_then(wire::known_revision);
        stated.or(self.agreed).unwrap_or(LAST_WITH_HANDSHAKE)
    }

    /// Fails if its `_meta` lacks what its revision requires.
    pub(super) fn check_meta(&self) -> Result<(), RpcError> {
        self.meta(VERSION_KEY).map_or(Ok(()), check_version)?;
        if self.is_stateless() && !self.meta(CAPABILITIES_KEY).is_some_and(Value::is_object) {
            return Err(RpcError::invalid_params(format!("`_meta` lacks {CAPABILITIES_KEY}")));
        }
        Ok(())
    }

    /// Whether it runs something, and so may take long and give a large result.
    pub(super) fn is_a_call(&self) -> bool {
        let calls = ["tools/call", "resources/read", "prompts/get", "completion/complete"];
        calls.contains(&self.method.as_str())
    }

    /// The client's capability to put questions to its user, if it can be asked.
    pub(super) fn elicitation(&self) -> Option<Value> {
        let capability = match self.is_stateless() {
            true => self.meta(CAPABILITIES_KEY)?.get("elicitation").cloned(),
            false => self.session.as_ref()?.capabilities.lock().get("elicitation").cloned(),
        };
        // Only the modes are passed on, so that the capability carries nothing else to a server.
        let modes = capability?.as_object()?.clone().into_iter().map(|(mode, _)| mode);
        Some(
            modes
                .filter(|mode| mode == "form" || mode == "url")
                .map(|it| (it, json!({})))
                .collect(),
        )
    }
}

pub(super) fn check_version(version: &Value) -> Result<(), RpcError> {
    if REVISIONS.iter().any(|known| version == known) {
        return Ok(());
    }
    let mut error = RpcError::new(RpcError::UNSUPPORTED_VERSION, "Unsupported protocol version");
    error.data = Some(json!({ "supported": REVISIONS, "requested": version.as_str() }));
    Err(error)
}

impl ClientSession {
    /// Sends the client a request, and waits for its result.
    pub(super) async fn ask(&self, outlet: &Outlet, method: &str, params: &Value) -> Option<Value> {
        let id = Id::random().to_string();
        let (answer, answered) = oneshot::channel();
        {
            let mut unanswered = self.unanswered.lock();
            unanswered.retain(|_, waiting| !waiting.is_closed());
            unanswered.insert(id.clone(), answer);
        }
        outlet.send(wire::request(&id.into(), method, params));
        answered.await.ok()
    }

    /// Takes the client's answer to one of those. An error, or a result that is refused, is none.
    pub(super) fn take_answer(&self, id: &Value, result: Option<&RawValue>) {
        if let Some(waiting) = id.as_str().and_then(|id| self.unanswered.lock().remove(id))
            && result.is_some()
            && let Ok((result, _)) = read_object(result)
        {
            drop(waiting.send(result.into()));
        }
    }
}
