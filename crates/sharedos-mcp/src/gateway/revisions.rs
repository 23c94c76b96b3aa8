//! Giving a client only what its own revision allows. A server may speak a later or an earlier one, and
//! for one thing that it cannot read, a client drops the whole message.

use serde_json::{Value, json};
use sharedos_ports::Id;
use sharedos_ports::json::Object;

use crate::wire::{RpcError, STATELESS};

/// Before the stateless revision, each schema is that of an object, and so is each of its properties.
pub(super) fn fit_tool(tool: &mut Object, revision: &str) {
    if revision >= STATELESS {
        return;
    }
    tool.retain(|key, value| key != "outputSchema" || value.get("type") == Some(&json!("object")));
    let schemas =
        tool.iter_mut().filter(|(key, _)| ["inputSchema", "outputSchema"].contains(&key.as_str()));
    let properties =
        schemas.filter_map(|(_, schema)| schema.get_mut("properties")?.as_object_mut());
    for property in properties.flat_map(|properties| properties.values_mut()) {
        match property {
            Value::Bool(true) => *property = json!({}),
            Value::Bool(false) => *property = json!({ "not": {} }),
            _ => {}
        }
    }
}

/// Fits the `params` of a question, and says whether a client with this `capability` can be asked it.
pub(super) fn fit_question(params: &mut Value, capability: &Value, revision: &str) -> bool {
    let Some(params) = params.as_object_mut() else { return false };
    if params.get("mode") != Some(&json!("url")) {
        // A capability that names no mode stands for forms.
        return capability.get("form").is_some() || capability.get("url").is_none();
    }
    if revision < STATELESS {
        params.entry("elicitationId").or_insert_with(|| json!(Id::random()));
    } else {
        params.retain(|key, _| key != "elicitationId");
    }
    capability.get("url").is_some()
}

/// The stateless revision has withdrawn two codes.
pub(super) fn fit_error(mut error: RpcError, revision: &str) -> RpcError {
    match error.code {
        RpcError::RESOURCE_NOT_FOUND if revision >= STATELESS => {
            error.code = RpcError::INVALID_PARAMS
        }
        RpcError::URL_ELICITATION_REQUIRED if revision >= STATELESS => {
            error.code = RpcError::INTERNAL_ERROR
        }
        _ => {}
    }
    error
}

/// Takes and gives the JSON of a tool's result or a prompt. It stays as it was written unless it must change.
#[cfg(feature = "upstream")]
pub(super) fn fit_result(text: String, revision: &str) -> String {
    use sharedos_ports::json::weigh;

    use crate::upstream::{Fields, MAX_PARSED_VALUES};

    /// The kinds of content that not all revisions have, each with the first that has it.
    const LATER_KINDS: [(&str, &str); 2] =
        [("audio", "2025-03-26"), ("resource_link", "2025-06-18")];

    let unknown = LATER_KINDS.iter().filter(|(_, since)| revision < *since).map(|(kind, _)| *kind);
    let unknown: Vec<_> = unknown.filter(|kind| text.contains(kind)).collect();
    let has_bare_value = revision < STATELESS
        && text.contains("structuredContent")
        && Fields::of(&text)
            .is_ok_and(|it| it.text_of("structuredContent").is_some_and(|it| !it.starts_with('{')));
    if (unknown.is_empty() && !has_bare_value) || weigh(text.as_bytes(), MAX_PARSED_VALUES).is_err()
    {
        return text;
    }
    let Ok(mut result) = serde_json::from_str::<Object>(&text) else { return text };

    let as_text = |text: String| json!({ "type": "text", "text": text });
    if let Some(value) = has_bare_value.then(|| result.remove("structuredContent")).flatten()
        && result.get("content").and_then(Value::as_array).is_none_or(Vec::is_empty)
    {
        result.insert("content".to_owned(), json!([as_text(value.to_string())]));
    }
    for (key, list) in &mut result {
        let items =
            list.as_array_mut().into_iter().flatten().filter_map(|item| match key.as_str() {
                "content" => Some(item),
                "messages" => item.get_mut("content"),
                _ => None,
            });
        for item in items {
            match item.get("type").and_then(Value::as_str).filter(|kind| unknown.contains(kind)) {
                Some("audio") => {
                    *item = as_text("(Audio, which this client cannot take.)".to_owned())
                }
                Some(_) => *item = as_text(item.to_string()),
                None => {}
            }
        }
    }
    Value::from(result).to_string()
}
