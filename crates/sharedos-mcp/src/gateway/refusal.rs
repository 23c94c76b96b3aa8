//! A refusal in MCP's terms.

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::text_of_asking;
use sharedos_ports::OperationError;
use sharedos_ports::json::Object;

use super::Gateway;
use crate::keys;
use crate::wire::RpcError;

const NEEDS_KEY: &str = "sharedos/needs";

/// A denial's code, and what it says could be done about it.
fn for_programs(error: &OperationError) -> Object {
    let mut told = Object::from_iter([(keys::CODE.to_owned(), json!(error.code))]);
    for key in ["ask", "after", "request", "freesAt"] {
        if let Some(detail) = error.details.as_ref().and_then(|details| details.get(key)) {
            told.insert(format!("sharedos/{key}"), detail.clone());
        }
    }
    told
}

impl Gateway {
    /// The result of a call that did not succeed.
    pub(super) fn refusal(&self, text: String, error: &OperationError) -> Value {
        let mut meta = for_programs(error);
        let needs = error.needs();
        if !needs.is_empty() {
            meta.insert(NEEDS_KEY.to_owned(), json!(needs));
        }
        let text = self.with_trouble(text, error);
        json!({ "isError": true, "content": [{ "type": "text", "text": text }], "_meta": meta })
    }

    /// For the methods whose results have no place for a refusal. A server's own error passes as it is.
    pub(super) fn protocol_error(&self, error: OperationError) -> RpcError {
        let own_error = error.details.as_ref().and_then(|details| details.get(keys::ERROR));
        if let Some(Ok(relayed)) = own_error.map(RpcError::deserialize) {
            return relayed;
        }
        let code = match error.code.is_infrastructure() {
            true => RpcError::INTERNAL_ERROR,
            false => RpcError::INVALID_PARAMS,
        };
        let mut data = for_programs(&error);
        data.insert(NEEDS_KEY.to_owned(), json!(error.needs()));
        let text = text_of_asking(&error).unwrap_or_else(|| error.to_string());
        RpcError { code, message: self.with_trouble(text, &error), data: Some(data.into()) }
    }

    /// Adds what a person must do to end an outage.
    fn with_trouble(&self, text: String, error: &OperationError) -> String {
        if error.code.is_infrastructure()
            && let Some(trouble) = self.callers.trouble()
        {
            return format!("{text} Tell your operator: {trouble}");
        }
        text
    }
}
