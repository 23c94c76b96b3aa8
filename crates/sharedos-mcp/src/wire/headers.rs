//! The HTTP headers in which the stateless revision repeats parts of a request, for proxies to read.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderName;
use serde_json::Value;
use sharedos_ports::json::Object;

pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const ENCODED_START: &str = "=?base64?";
const ENCODED_END: &str = "?=";

/// A header, and the text that it must stand for. With no text it must be absent.
pub(crate) type Mirror = (HeaderName, Option<String>);

/// `Mcp-Method`, and `Mcp-Name` if the method has one.
pub(crate) fn of_request(method: &str, params: &Object) -> Vec<Mirror> {
    let mut mirrors = vec![(HeaderName::from_static("mcp-method"), Some(method.to_owned()))];
    let name = match method {
        "tools/call" | "prompts/get" => params.get("name"),
        "resources/read" => params.get("uri"),
        _ => return mirrors,
    };
    mirrors.push((HeaderName::from_static("mcp-name"), name.and_then(as_text)));
    mirrors
}

/// An `Mcp-Param-` header for each property that `schema` marks with `x-mcp-header`.
pub(crate) fn of_arguments(schema: &Value, arguments: Option<&Value>) -> Vec<Mirror> {
    let mut mirrors = Vec::new();
    for (name, property) in
        schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        let argument = arguments.and_then(|arguments| arguments.get(name));
        if let Some(suffix) = property.get("x-mcp-header").and_then(Value::as_str)
            && let Ok(header) = format!("mcp-param-{suffix}").parse()
        {
            mirrors.push((header, argument.and_then(as_text)));
        }
        mirrors.extend(of_arguments(property, argument));
    }
    mirrors
}

/// Fails if `schema` has an `x-mcp-header` that no header could stand for.
#[cfg(feature = "upstream")]
pub(crate) fn check_marks(schema: &Value, taken: &mut Vec<HeaderName>) -> Result<(), String> {
    for (name, property) in
        schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        if let Some(mark) = property.get("x-mcp-header") {
            let kind = property.get("type").and_then(Value::as_str);
            let is_plain = kind.is_none_or(|kind| ["string", "integer", "boolean"].contains(&kind));
            let header = mark.as_str().and_then(|mark| mark.parse().ok());
            let header = header.filter(|header| is_plain && !taken.contains(header)).ok_or_else(|| {
                format!("the `x-mcp-header` of {name:?} needs a name of its own, and a string, an integer or a boolean")
            })?;
            taken.push(header);
        }
        check_marks(property, taken)?;
    }
    Ok(())
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// `text` as a header can carry it.
#[cfg(feature = "upstream")]
pub(crate) fn encoded(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    match is_plain && !text.starts_with(ENCODED_START) {
        true => text.to_owned(),
        false => format!("{ENCODED_START}{}{ENCODED_END}", BASE64_STANDARD.encode(text)),
    }
}

/// Fails unless each of `mirrors` is in `headers` once and as it should be, or is rightly absent.
#[cfg(feature = "http")]
pub(crate) fn check(headers: &http::HeaderMap, mirrors: &[Mirror]) -> Result<(), super::RpcError> {
    let decoded = |value: &http::HeaderValue| {
        let text = value.to_str().ok()?;
        match text.strip_prefix(ENCODED_START).and_then(|rest| rest.strip_suffix(ENCODED_END)) {
            Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
            None => Some(text.as_bytes().to_vec()),
        }
    };
    for (name, text) in mirrors {
        let expected = text.iter().map(|text| Some(text.as_bytes().to_vec()));
        if !headers.get_all(name).iter().map(decoded).eq(expected) {
            let problem = format!("the header {name} is missing or differs from the body");
            return Err(super::RpcError::new(super::RpcError::HEADER_MISMATCH, problem));
        }
    }
    Ok(())
}
