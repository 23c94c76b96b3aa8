//! A test of a call's arguments, for grants and for rules.
//!
//! JSON Schema skips what it does not know, and here a skipped keyword lets every call through.
//! So this is stricter than the standard.

#[cfg(feature = "jsonschema")]
mod compiled;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::InvalidValue;
use crate::json;
use crate::json::exact::has_inexact_number;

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

/// A JSON Schema that has been checked and compiled. Clones are cheap.
///
/// A keyword or format that it does not know is an error, and `$ref` reaches nothing outside it.
///
/// Compiling takes the feature `jsonschema`, which the kernel turns on. Without it a schema is only
/// carried, and there is no way to test arguments against it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct ArgumentSchema {
    written: Arc<Value>,
    #[cfg(feature = "jsonschema")]
    compiled: Arc<compiled::Compiled>,
}

impl ArgumentSchema {
    /// Compiles `schema`, or says why it would not do what its author meant.
    pub fn new(schema: Value) -> Result<Self, InvalidValue> {
        let is_keyword = |key: &String| !ANNOTATIONS.contains(&key.as_str());
        if !schema.as_object().is_some_and(|keywords| keywords.keys().any(is_keyword)) {
            return Err(invalid("write a JSON Schema object that some arguments do not fit"));
        }
        if !json::is_shallow(&schema) {
            return Err(invalid("it nests too deeply; simplify it"));
        }
        if has_inexact_number(&schema) {
            return Err(invalid("a number in it has more digits than can be compared; round it"));
        }
        Ok(Self {
            #[cfg(feature = "jsonschema")]
            compiled: Arc::new(compiled::Compiled::new(&schema)?),
            written: Arc::new(schema),
        })
    }

    /// Whether `arguments` fit. They do not if one of their keys differs only in letter case from
    /// a key that the schema reads, since some servers would take the one for the other.
    #[cfg(feature = "jsonschema")]
    pub fn accepts(&self, arguments: &Value) -> bool {
        self.compiled.accepts(arguments)
    }

    /// Whether its verdict may depend on the value of this argument.
    #[cfg(feature = "jsonschema")]
    pub(crate) fn reads(&self, argument: &str) -> bool {
        self.compiled.reads(argument)
    }

    /// The schema as it was written.
    pub fn as_value(&self) -> &Value {
        &self.written
    }
}

fn invalid(problem: impl Into<String>) -> InvalidValue {
    InvalidValue::new("schema", problem.into())
}

impl TryFrom<Value> for ArgumentSchema {
    type Error = InvalidValue;

    fn try_from(schema: Value) -> Result<Self, InvalidValue> {
        Self::new(schema)
    }
}

impl Serialize for ArgumentSchema {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_value().serialize(serializer)
    }
}

impl PartialEq for ArgumentSchema {
    fn eq(&self, other: &Self) -> bool {
        self.as_value() == other.as_value()
    }
}

impl Eq for ArgumentSchema {}

impl fmt::Debug for ArgumentSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_value(), f)
    }
}
