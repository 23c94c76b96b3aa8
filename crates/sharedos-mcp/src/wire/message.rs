//! The envelope of JSON-RPC.

use std::fmt::{self, Display};

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sharedos_ports::json::AmbiguousKey;

const MAX_ID_BYTES: usize = 256;
const MAX_BATCHED: usize = 64;

pub(crate) enum Message<'a> {
    Request {
        id: Value,
        method: String,
        params: Option<&'a RawValue>,
    },
    Notification {
        method: String,
        params: Option<&'a RawValue>,
    },
    /// With its `result`, or else its `error`.
    Answer {
        id: Value,
        outcome: Result<&'a RawValue, &'a RawValue>,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(text: &'a [u8]) -> Result<Self, RpcError> {
        let text = without_byte_order_mark(text);
        if text.trim_ascii_start().starts_with(b"[") {
            return Err(RpcError::invalid_request(
                "only the revision 2025-03-26 has batches; send one message at a time",
            ));
        }
        let Envelope { id, method, params, result, error } =
            serde_json::from_slice(text).map_err(unreadable)?;
        let bad_id = || RpcError::invalid_request("an id is a number or a short string");
        let id = id.map(|id| read_id(id).ok_or_else(bad_id)).transpose()?;
        match (id, method, error, result) {
            (Some(id), Some(method), ..) => Ok(Self::Request { id, method, params }),
            (None, Some(method), ..) => Ok(Self::Notification { method, params }),
            (id, None, Some(error), _) => {
                Ok(Self::Answer { id: id.unwrap_or_default(), outcome: Err(error) })
            }
            (Some(id), None, None, Some(result)) => Ok(Self::Answer { id, outcome: Ok(result) }),
            _ => Err(RpcError::invalid_request("the message has no method, result or error")),
        }
    }
}

/// The messages of `text`, if it is a batch.
pub(crate) fn batch(text: &[u8]) -> Option<Result<Vec<&RawValue>, RpcError>> {
    let text = without_byte_order_mark(text).trim_ascii_start();
    if !text.starts_with(b"[") {
        return None;
    }
    let size = || RpcError::invalid_request(format!("a batch has 1 to {MAX_BATCHED} messages"));
    // Counted first, since a list of zeros takes eight times the room of its text.
    Some(match serde_json::from_slice::<Vec<IgnoredAny>>(text).map(|all| all.len()) {
        Ok(1..=MAX_BATCHED) => serde_json::from_slice(text).map_err(unreadable),
        Ok(_) => Err(size()),
        Err(error) => Err(unreadable(error)),
    })
}

fn unreadable(error: serde_json::Error) -> RpcError {
    // The parser will not even pass over this key.
    if error.to_string().contains("nesting of RawValue") {
        let key = "$serde_json::private::RawValue".to_owned();
        return RpcError::invalid_request(AmbiguousKey::Reserved(key));
    }
    let code = if error.is_data() { RpcError::INVALID_REQUEST } else { RpcError::PARSE_ERROR };
    RpcError::new(code, error)
}

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

fn read_id(id: &RawValue) -> Option<Value> {
    let text = Some(id.get()).filter(|text| text.len() <= MAX_ID_BYTES)?;
    serde_json::from_str(text).ok().filter(|id: &Value| id.is_string() || id.is_number())
}

/// The id of a message that cannot be read, if it lies before the damage or after it.
pub(crate) fn salvaged_id(text: &[u8]) -> Option<Value> {
    struct UntilId<'a>(&'a mut Option<Value>);

    impl<'de> Visitor<'de> for UntilId<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some((key, value)) = fields.next_entry::<String, &RawValue>()? {
                if key == "id" {
                    *self.0 = read_id(value);
                    break;
                }
            }
            Ok(())
        }
    }

    let from_start = |text: &[u8]| {
        let mut id = None;
        drop(serde_json::Deserializer::from_slice(text).deserialize_map(UntilId(&mut id)));
        id
    };
    from_start(without_byte_order_mark(text)).or_else(|| {
        // The last `"id"` is the message's own if all that follows it closes one object.
        let at = text.windows(4).rposition(|key| key == br#""id""#)?;
        let rest = [b"{", text.get(at..)?].concat();
        serde_json::from_slice::<IgnoredAny>(&rest).ok()?;
        from_start(&rest)
    })
}

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message} ({code})")]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<Value>,
}

impl RpcError {
    pub(crate) const PARSE_ERROR: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL_ERROR: i64 = -32603;
    /// Before the stateless revision, which has no such code.
    pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
    /// By this a server of 2025-11-25 sends a person to a URL.
    pub(crate) const URL_ELICITATION_REQUIRED: i64 = -32042;
    #[cfg(any(feature = "http", feature = "upstream"))]
    pub(crate) const HEADER_MISMATCH: i64 = -32020;
    #[cfg(feature = "http")]
    pub(crate) const MISSING_CAPABILITY: i64 = -32021;
    #[cfg(feature = "upstream")]
    pub(crate) const ABOUT_ONE_HOP: [i64; 3] =
        [Self::HEADER_MISMATCH, Self::UNSUPPORTED_VERSION, Self::METHOD_NOT_FOUND];
    pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

    pub(crate) fn new(code: i64, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    pub(crate) fn invalid_request(message: impl Display) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    pub(crate) fn invalid_params(message: impl Display) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    pub(crate) fn no_such_method() -> Self {
        Self::new(Self::METHOD_NOT_FOUND, "the gateway has no such method")
    }
}

pub(crate) fn request(id: &Value, method: &str, params: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, json!(method))
}

pub(crate) fn notification(method: &str, params: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, json!(method))
}

/// A result is shown as its JSON.
pub(crate) fn answer(id: &Value, outcome: Result<impl Display, RpcError>) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, json!(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_salvaged_from_either_end_and_never_from_within() {
        for (text, id) in [
            (r#"{"jsonrpc":"2.0","id":7,"result":{"id":1,"x":NaN}}"#, Some(json!(7))),
            (r#"{"result":{"id":1,"x":NaN},"id":"a","jsonrpc":"2.0"}"#, Some(json!("a"))),
            (r#"{"result":{"x":NaN,"id":1}}"#, None),
            (r#"{"result":"cut \"id\":1}"#, None),
        ] {
            assert_eq!(salvaged_id(text.as_bytes()), id, "{text}");
        }
    }
}
