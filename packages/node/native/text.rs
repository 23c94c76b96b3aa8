//! Values cross as JSON text, which takes far less time than one call for each property.

use serde_json::{Value, json};
use sharedos_embed::Error;

/// `Number.MAX_SAFE_INTEGER`.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The package makes one of its own errors from the message.
pub(crate) fn throw(error: Error) -> napi::Error {
    napi::Error::from_reason(json!(error).to_string())
}

pub(crate) fn read(text: &str) -> napi::Result<Value> {
    serde_json::from_str(text).map_err(|error| throw(Error::invalid(error)))
}

/// Writes a list. If it holds integers that `JSON.parse` would round, they are written as text, and
/// the whole as `{"list": …, "wide": [PATH, …]}`.
pub(crate) fn write(items: impl Into<Vec<Value>>) -> String {
    let mut list = Value::Array(items.into());
    let wide = quote_wide_integers(&mut list);
    if wide.is_empty() { list } else { json!({ "list": list, "wide": wide }) }.to_string()
}

/// Gives the path of each, from the integer outwards.
fn quote_wide_integers(value: &mut Value) -> Vec<Vec<Value>> {
    let mut paths = Vec::new();
    let mut visit = |key: &dyn Fn() -> Value, item: &mut Value| {
        for mut path in quote_wide_integers(item) {
            path.push(key());
            paths.push(path);
        }
    };
    match value {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| visit(&|| index.into(), item));
        }
        Value::Object(object) => {
            object.iter_mut().for_each(|(key, item)| visit(&|| key.as_str().into(), item));
        }
        Value::Number(number) => {
            let digits = number.as_str().trim_start_matches('-');
            let is_safe = digits.parse().is_ok_and(|size: u64| size <= MAX_SAFE_INTEGER);
            if !is_safe && digits.bytes().all(|it| it.is_ascii_digit()) {
                *value = number.to_string().into();
                paths.push(Vec::new());
            }
        }
        _ => {}
    }
    paths
}
