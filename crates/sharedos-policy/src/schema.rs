//! The schema of `unless_arguments`.
//!
//! JSON Schema skips what it does not know, and here a skipped keyword lets every call through.
//! So this is stricter than the standard.

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use crate::error::Fault;

const KEY: &str = "unless_arguments";
const ANNOTATIONS: [&str; 9] = [
    "$comment",
    "$schema",
    "default",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
];

pub(crate) fn compile(schema: &Value) -> Result<Validator, Fault> {
    let says_something = schema
        .as_object()
        .is_some_and(|keywords| keywords.keys().any(|key| !ANNOTATIONS.contains(&key.as_str())));
    if !says_something {
        return Err(Fault::key(KEY, "write a JSON Schema object that some arguments do not fit"));
    }
    check_keywords(schema, Draft::default())?;
    jsonschema::options()
        .offline()
        .should_validate_formats(true)
        .should_ignore_unknown_formats(false)
        // Arguments are an agent's text, and this engine takes linear time on any of it.
        .with_pattern_options(PatternOptions::regex())
        .build(schema)
        .map_err(|error| Fault::key(KEY, format_args!("mend the schema: {error}")))
}

fn check_keywords(schema: &Value, outer: Draft) -> Result<(), Fault> {
    let draft = outer.detect(schema);
    let mut keywords = schema.as_object().into_iter().flat_map(|keywords| keywords.keys());
    match keywords.find(|key| !draft.is_known_keyword(key) && !ANNOTATIONS.contains(&key.as_str()))
    {
        Some(unknown) => Err(Fault::entry(
            KEY,
            unknown,
            "not a JSON Schema keyword; check its spelling, and put arguments under `properties`",
        )),
        None => draft.subresources_of(schema).try_for_each(|inner| check_keywords(inner, draft)),
    }
}
