//! The schema of a tool that checks its arguments itself. It serves only to tell which arguments a
//! decision can rely on.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Value, json};

use super::describe;

pub(super) struct Lenient {
    schema: Value,
    /// Made at the first call, since most tools are never called. `None` if it does not compile.
    validator: OnceLock<Option<Validator>>,
    /// The arguments that must fit.
    strict: Vec<String>,
}

impl Lenient {
    pub(super) fn new(schema: Value, strict: Vec<String>) -> Self {
        Self { schema, validator: OnceLock::new(), strict }
    }

    /// The names of the arguments that do not fit, or what is wrong with one that must.
    pub(super) fn misfits(&self, arguments: &Value) -> Result<Vec<String>, String> {
        let given = || arguments.as_object().into_iter().flat_map(|all| all.keys().cloned());
        let Some(validator) = self.validator.get_or_init(|| compile(self.schema.clone())) else {
            return match given().find(|name| self.strict.contains(name)) {
                Some(name) => Err(format!("the tool's schema is too broken to check {name:?}")),
                None => Ok(given().collect()),
            };
        };
        if validator.is_valid(arguments) {
            return Ok(Vec::new());
        }

        let mut misfits = BTreeSet::new();
        let mut blames_all = false;
        for error in validator.iter_errors(arguments) {
            let within = error.instance_path().as_str().split('/').nth(1);
            let blamed = match (within, error.kind()) {
                (Some(name), _) => vec![name.replace("~1", "/").replace("~0", "~")],
                (None, ValidationErrorKind::Required { property }) => {
                    Vec::from_iter(property.as_str().map(String::from))
                }
                (None, ValidationErrorKind::AdditionalProperties { unexpected }) => {
                    unexpected.clone()
                }
                (None, _) if blames_all => continue,
                (None, _) => {
                    blames_all = true;
                    given().collect()
                }
            };
            if blamed.iter().any(|name| self.strict.contains(name)) {
                return Err(describe(&error));
            }
            misfits.extend(blamed);
        }
        Ok(misfits.into_iter().collect())
    }
}

fn compile(mut schema: Value) -> Option<Validator> {
    loosen(&mut schema);
    jsonschema::options().should_validate_formats(false).build(&schema).ok()
}

/// Leaves out patterns, whose dialects differ, and honours OpenAPI's `nullable`.
fn loosen(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|key, value| match key.as_str() {
                "pattern" => !value.is_string(),
                "not" => !value.get("pattern").is_some_and(Value::is_string),
                other => other != "patternProperties",
            });
            // Branches that differed only in their patterns now all fit.
            if keywords.get("oneOf").is_some_and(Value::is_array)
                && !keywords.contains_key("anyOf")
                && let Some(branches) = keywords.remove("oneOf")
            {
                keywords.insert("anyOf".to_owned(), branches);
            }
            if keywords.get("nullable") == Some(&Value::Bool(true))
                && let Some(kind @ Value::String(_)) = keywords.get_mut("type")
            {
                *kind = json!([kind.take(), "null"]);
            }
            keywords.values_mut().for_each(loosen);
        }
        Value::Array(items) => items.iter_mut().for_each(loosen),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_patterns_out_makes_no_misfit_of_a_valid_argument() {
        let text = |pattern| json!({ "type": "string", "pattern": pattern });
        let properties = json!({
            "id": { "oneOf": [text("^[0-9]+$"), text("^[a-z]+$")] },
            "name": { "type": "string", "not": text("^-") },
        });
        let schema = Lenient::new(json!({ "properties": properties }), Vec::new());
        assert_eq!(schema.misfits(&json!({ "id": "abc", "name": "x" })), Ok(Vec::new()));
        assert_eq!(schema.misfits(&json!({ "id": 1, "name": 2 })).unwrap(), ["id", "name"]);
    }
}
