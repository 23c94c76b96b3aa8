//! A refusal in MCP's terms.

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::text_of_asking;
use sharedos_ports::OperationError;
use sharedos_ports::json::{Object, from_value};

use super::Gateway;
use crate::keys;
use crate::wire::RpcError;

/// A denial's code, and its details but for the rule, each under a key of ours.
fn for_programs(error: &OperationError) -> Object {
    let mut details = error.denial_details();
    details.rule = None;
    let details = from_value::<Object>(json!(details)).unwrap_or_default();
    let mut meta = Object::from_iter([(keys::CODE.to_owned(), json!(error.code))]);
    meta.extend(details.into_iter().map(|(key, detail)| (format!("sharedos/{key}"), detail)));
    meta
}

impl Gateway {
    /// The result of a call that did not succeed.
    pub(super) fn refusal(&self, text: String, error: &OperationError) -> Value {
        let meta = for_programs(error);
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
        data.entry("sharedos/needs").or_insert(json!([]));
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
