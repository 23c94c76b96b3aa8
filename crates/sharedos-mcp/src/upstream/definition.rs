//! A tool's definition as a server wrote it, and whether it is still the one that was pinned.

use serde_json::Value;
use sharedos_ports::json::is_canonically_equal;

/// The name under which a server's instructions are pinned among its tools.
pub(super) const INSTRUCTIONS: &str = "(instructions)";

type Predicate = fn(&Value) -> bool;

/// What clients require of the fields that they know. These are also all that 0.1.0 kept in a pin.
const FIELDS: [(&str, Predicate); 8] = [
    ("name", Value::is_string),
    ("title", Value::is_string),
    ("description", Value::is_string),
    ("inputSchema", is_schema_of_an_object),
    ("outputSchema", Value::is_object),
    ("annotations", Value::is_object),
    ("icons", Value::is_array),
    ("_meta", Value::is_object),
];
const ANNOTATIONS: [(&str, Predicate); 5] = [
    ("title", Value::is_string),
    ("readOnlyHint", Value::is_boolean),
    ("destructiveHint", Value::is_boolean),
    ("idempotentHint", Value::is_boolean),
    ("openWorldHint", Value::is_boolean),
];

fn is_schema_of_an_object(schema: &Value) -> bool {
    schema.get("type").is_some_and(|kind| kind == "object")
}

/// The name by which grants and rules know a tool. It must be one segment of a path.
pub(super) fn local_name(name: &str) -> String {
    match name {
        INSTRUCTIONS => name.replace('(', "%28"),
        _ => name.replace('/', "%2F").replace('\\', "%5C"),
    }
}

/// `tool` without the fields that are null, or why no client could read it. One such tool would
/// cost a client the tools of every server.
pub(super) fn as_offered(mut tool: Value) -> Result<Value, String> {
    if let Some(missing) =
        ["name", "inputSchema"].iter().find(|it| tool.get(it).is_none_or(Value::is_null))
    {
        return Err(format!("it has no `{missing}`"));
    }
    check_fields(&mut tool, &FIELDS)?;
    if let Some(annotations) = tool.get_mut("annotations") {
        check_fields(annotations, &ANNOTATIONS)?;
    }
    Ok(tool)
}

fn check_fields(object: &mut Value, known: &[(&str, Predicate)]) -> Result<(), String> {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, value| !value.is_null() || known.iter().all(|(name, _)| name != key));
    }
    match known.iter().find(|(name, fits)| object.get(name).is_some_and(|value| !fits(value))) {
        Some((name, _)) => Err(format!("its `{name}` is not of the type that MCP prescribes")),
        None => Ok(()),
    }
}

/// The definition to show, if `given` is the one that was pinned.
///
/// One that has only gained fields that no client is known to read still counts, since 0.1.0 left
/// those out of its pins. They are not shown until they are trusted.
pub(super) fn pinned_form_of<'a>(given: &'a Value, pinned: &'a Value) -> Option<&'a Value> {
    if is_canonically_equal(given, pinned) {
        return Some(given);
    }
    let mut known_part = given.clone();
    keep_only(&mut known_part, &FIELDS);
    if let Some(annotations) = known_part.get_mut("annotations") {
        keep_only(annotations, &ANNOTATIONS);
    }
    is_canonically_equal(&known_part, pinned).then_some(pinned)
}

fn keep_only(object: &mut Value, known: &[(&str, Predicate)]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| known.iter().any(|(name, _)| name == key));
    }
}
