//! An argument schema as a validator, with the keys that it reads.

use std::collections::HashMap;

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use super::{ANNOTATIONS, invalid};
use crate::error::InvalidValue;
use crate::json;
use crate::json::exact::{has_inexact_number, rounded};
use crate::json::keys::fold;

pub(super) struct Compiled {
    validator: Validator,
    keys_read: KeysRead,
}

impl Compiled {
    pub(super) fn new(schema: &Value) -> Result<Self, InvalidValue> {
        check_keywords(schema, Draft::default())?;
        let validator = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .should_ignore_unknown_formats(false)
            // Arguments are an agent's text, and this engine takes linear time on any of it.
            .with_pattern_options(PatternOptions::regex())
            .build(schema)
            .map_err(|error| invalid(format!("mend the schema: {error}")))?;

        let mut keys_read = KeysRead::default();
        keys_read.collect(schema, Draft::default(), Some(0));
        Ok(Self { validator, keys_read })
    }

    pub(super) fn accepts(&self, arguments: &Value) -> bool {
        json::is_shallow(arguments)
            && json::has_only_finite_numbers(arguments)
            && self.validator.is_valid(arguments)
            && self.accepts_whichever_way_it_rounds(arguments)
            && !self.keys_read.has_lookalike_in(arguments, 0)
    }

    pub(super) fn reads(&self, argument: &str) -> bool {
        let keys = &self.keys_read;
        keys.reads_unnamed || keys.named_like(argument, 0).next().is_some()
    }

    /// The validator compares floats, and would let 50.000000000000000001 pass for at most 50.
    fn accepts_whichever_way_it_rounds(&self, arguments: &Value) -> bool {
        let accepts = |step| self.validator.is_valid(&rounded(arguments, step));
        !has_inexact_number(arguments) || (accepts(f64::next_down) && accepts(f64::next_up))
    }
}

fn check_keywords(schema: &Value, outer: Draft) -> Result<(), InvalidValue> {
    let draft = outer.detect(schema);
    let is_known =
        |key: &&String| draft.is_known_keyword(key) || ANNOTATIONS.contains(&key.as_str());
    let mut keywords = schema.as_object().into_iter().flat_map(|keywords| keywords.keys());
    if let Some(unknown) = keywords.find(|key| !is_known(key)) {
        return Err(invalid(format!(
            "{unknown:?} is not a JSON Schema keyword; \
             check its spelling, and put arguments under `properties`"
        )));
    }
    draft.subresources_of(schema).try_for_each(|inner| check_keywords(inner, draft))
}

/// How many objects and arrays lie around a key. `None` is any number, as behind a `$ref`.
type Depth = Option<usize>;

#[derive(Default)]
struct KeysRead {
    /// The keys that a schema names, by their folded form.
    named: HashMap<String, Vec<(String, Depth)>>,
    /// Whether it also looks at the values of arguments that it does not name.
    reads_unnamed: bool,
}

impl KeysRead {
    fn collect(&mut self, schema: &Value, outer: Draft, depth: Depth) {
        let draft = outer.detect(schema);
        let Some(keywords) = schema.as_object() else { return };
        // A reference may lead to any part, so with one in the schema no depth is certain.
        let depth = depth.filter(|_| !has_reference(schema, draft));

        for (keyword, value) in keywords {
            let inner_depth = match keyword.as_str() {
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => depth,
                "dependencies" | "dependentRequired" | "dependentSchemas" => depth,
                _ => depth.map(|depth| depth + 1),
            };
            self.reads_unnamed |= depth.unwrap_or(0) == 0 && reads_any_value(keyword, value);
            for key in keys_named_by(keyword, value) {
                self.named.entry(fold(key).collect()).or_default().push((key.to_owned(), depth));
            }
            let alone = Value::from_iter([(keyword.clone(), value.clone())]);
            for inner in draft.subresources_of(&alone) {
                self.collect(inner, draft, inner_depth);
            }
        }
    }

    fn has_lookalike_in(&self, value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.has_lookalike_in(item, depth + 1)),
            Value::Object(object) => object.iter().any(|(key, item)| {
                self.is_lookalike(key, depth) || self.has_lookalike_in(item, depth + 1)
            }),
            _ => false,
        }
    }

    fn is_lookalike(&self, key: &str, depth: usize) -> bool {
        self.named_like(key, depth).any(|read| read != key)
    }

    /// The keys that are named at `depth`, and are `key` in some letter case.
    fn named_like(&self, key: &str, depth: usize) -> impl Iterator<Item = &String> {
        let alike = self.named.get(&fold(key).collect::<String>()).into_iter().flatten();
        alike.filter(move |(_, at)| at.is_none_or(|at| at == depth)).map(|(read, _)| read)
    }
}

/// Whether a keyword looks at the values of an object, whatever their keys.
fn reads_any_value(keyword: &str, value: &Value) -> bool {
    match keyword {
        "additionalProperties" | "unevaluatedProperties" | "patternProperties" | "const" => {
            value.is_object()
        }
        "enum" => value.as_array().is_some_and(|choices| choices.iter().any(Value::is_object)),
        _ => false,
    }
}

fn has_reference(schema: &Value, outer: Draft) -> bool {
    let draft = outer.detect(schema);
    ["$ref", "$dynamicRef", "$recursiveRef"].iter().any(|keyword| schema.get(keyword).is_some())
        || draft.subresources_of(schema).any(|inner| has_reference(inner, draft))
}

/// The keys of an object that one keyword of its schema speaks of.
fn keys_named_by<'a>(keyword: &str, value: &'a Value) -> Vec<&'a str> {
    let listed = |list: &'a Value| list.as_array().into_iter().flatten().filter_map(Value::as_str);
    let entries = value.as_object().into_iter().flatten();
    match keyword {
        "required" => listed(value).collect(),
        "properties" | "dependencies" | "dependentRequired" | "dependentSchemas" => {
            entries.flat_map(|(key, inner)| listed(inner).chain([key.as_str()])).collect()
        }
        _ => Vec::new(),
    }
}
