//! Reading JSON that bears on authority.

pub(crate) mod exact;
pub(crate) mod keys;
mod size;

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value;

pub use self::exact::{has_only_finite_numbers, respell_whole_numbers};
pub use self::keys::{AmbiguousKey, check_keys, is_same_key_in_any_case};
pub use self::size::{TooLarge, weigh};
use crate::limits::MAX_JSON_DEPTH;

/// A free-form JSON object.
pub type Object = serde_json::Map<String, Value>;

/// JSON that could not be read as the type asked for.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default())]
pub struct ParseError {
    field: Option<String>,
    cause: serde_json::Error,
}

impl ParseError {
    /// Whether the input was not JSON at all, as opposed to JSON of the wrong shape.
    pub fn is_syntax(&self) -> bool {
        !self.cause.is_data()
    }
}

/// Parses one JSON document. The error names the field at fault, or an [`AmbiguousKey`].
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ParseError> {
    let mut input = serde_json::Deserializer::from_slice(bytes);
    let value = serde_path_to_error::deserialize(&mut input).map_err(|error| {
        let named = error.path().iter().next().is_some() && error.inner().is_data();
        ParseError { field: named.then(|| error.path().to_string()), cause: error.into_inner() }
    })?;
    input.end().map_err(|cause| ParseError { field: None, cause })?;
    check_keys(bytes).map_err(|key| ParseError { field: None, cause: de::Error::custom(key) })?;
    Ok(value)
}

/// Reads `value` as a `T`, whatever numbers it holds.
///
/// With `arbitrary_precision`, `serde_json::from_value` fails on an integer of 20 to 39 digits
/// within a flattened field or a tagged or untagged enum. The same number is read well from text.
pub fn from_value<T: DeserializeOwned>(value: Value) -> serde_json::Result<T> {
    if exact::has_wide_integer(&value) {
        serde_json::from_slice(&serde_json::to_vec(&value)?)
    } else {
        serde_json::from_value(value)
    }
}

/// Whether two values have the same canonical JSON, in which `1.50` is `1.5` and every number is a
/// float. It suits a value that was stored by a build that spells numbers differently.
pub fn is_canonically_equal<T: serde::Serialize + PartialEq>(a: &T, b: &T) -> bool {
    let canonical = |value| serde_json_canonicalizer::to_vec(value).ok();
    a == b || canonical(a).is_some_and(|a| canonical(b) == Some(a))
}

/// Whether `value` nests no deeper than [`MAX_JSON_DEPTH`]. Parsed JSON always does.
pub fn is_shallow(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(map) => levels > 0 && map.values().all(|item| fits(item, levels - 1)),
            _ => true,
        }
    }
    fits(value, MAX_JSON_DEPTH)
}

/// An optional field that may be left out but not be `null`. JavaScript writes `NaN` and invalid
/// dates as `null`, and reading that as "no limit" would widen a grant.
pub(crate) fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub(crate) fn to_text<S: serde::Serializer>(
    value: &impl Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// Reads a string through `FromStr`, without copying it first.
pub(crate) fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Text<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Text(PhantomData))
}

/// Gives a type that has `Display` and `FromStr` the JSON form of a string.
macro_rules! as_text {
    ($name:ident, $schema:tt) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                crate::json::from_text(input)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
pub(crate) use as_text;

/// The version of the wire protocol, which is always `"1"`.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
pub enum ProtocolVersion {
    /// Protocol 1.
    #[default]
    #[serde(rename = "1")]
    V1,
}
