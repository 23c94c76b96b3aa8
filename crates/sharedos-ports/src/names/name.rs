//! Validated text. Names are compared exactly: never trimmed, folded or normalised.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use super::digest::hex;
use crate::error::InvalidValue;
use crate::json;
use crate::limits::MAX_SEGMENT_BYTES;

type Check = Result<(), Cow<'static, str>>;

fn check_name(text: &str, most: usize) -> Check {
    if text.is_empty() {
        Err("it is empty".into())
    } else if text.len() > most && text.chars().nth(most).is_some() {
        Err(format!("it is longer than {most} characters").into())
    } else if text.trim().len() != text.len() {
        Err("remove the space around it".into())
    } else if text.contains(char::is_control) {
        Err("it holds a control character".into())
    } else {
        Ok(())
    }
}

fn check_segment(text: &str, most: usize) -> Check {
    if text.len() > most {
        Err(format!("it is longer than {most} bytes").into())
    } else if matches!(text, "" | "." | "..") {
        Err("name each folder from the root down, without empty, `.` or `..` parts".into())
    } else if text.contains(|c: char| c == '/' || c == '\\' || c.is_control()) {
        Err("it holds `/`, `\\` or a control character".into())
    } else {
        Ok(())
    }
}

/// A subset of what every check accepts, narrow enough to test while compiling.
const fn is_literal(text: &str) -> bool {
    let mut rest = text.as_bytes();
    while let [byte, tail @ ..] = rest {
        if !byte.is_ascii_graphic() || matches!(byte, b'/' | b'\\') {
            return false;
        }
        rest = tail;
    }
    text.len() <= 64 && !matches!(text.as_bytes(), b"" | b"." | b"..")
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident($what:literal, $check:ident, $most:expr);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(SmolStr);

        impl $name {
            /// Checks `text`.
            pub fn new(text: impl AsRef<str>) -> Result<Self, InvalidValue> {
                let text = text.as_ref();
                match $check(text, $most) {
                    Ok(()) => Ok(Self(SmolStr::new(text))),
                    Err(problem) => Err(InvalidValue::text($what, text, problem)),
                }
            }

            /// A name written in the source: up to 64 printable ASCII characters, with no space
            /// or slash.
            ///
            /// # Panics
            ///
            /// On any other text, which in a `const` is a compile error.
            pub const fn literal(text: &'static str) -> Self {
                assert!(is_literal(text), "not a valid literal name");
                Self(SmolStr::new_static(text))
            }

            /// The text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                Self::new(text)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.0)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                json::from_text(deserializer)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "minLength": 1, "maxLength": $most })
            }
        }
    )*};
}

names! {
    /// The id of an actor, trace, call, message or request.
    Id("id", check_name, 256);
    /// The id of a grant, unique within its [`NamespaceId`].
    GrantId("grant id", check_name, 256);
    /// A tenant. Grants, use counts and records never cross from one to another.
    NamespaceId("namespace id", check_name, 256);
    /// A family of resources or of tools, such as `files`.
    Namespace("namespace", check_name, 256);
    /// What is done to a resource, such as `read`.
    Action("action", check_name, 128);
    /// Why an actor is acting, such as `code-review`.
    Purpose("purpose", check_name, 512);
    /// The name of a tool, such as `files.read`.
    ToolName("tool name", check_name, 128);
    /// A short name chosen by the host, such as an error code or a tool's source.
    ShortName("name", check_name, 128);
    /// One step of a resource's path.
    Segment("path segment", check_segment, MAX_SEGMENT_BYTES);
}

/// A mark on a session for what it has been shown, such as `untrusted`.
pub type Label = ShortName;

/// The name of a policy rule, such as `secrets`.
pub type RuleName = ShortName;

impl Id {
    /// A new id of 22 hexadecimal digits, which nobody can guess and which needs no allocation.
    pub fn random() -> Self {
        Self(SmolStr::new(hex(&super::random_bytes::<11>(), &mut [0; 22])))
    }
}

impl Action {
    /// In a capability, every action but [`DISCARD`](Self::DISCARD) on files and `listen` on hosts. In a
    /// request it is plain text.
    pub const ANY: Self = Self::literal("*");
    /// Changing a file although what is in it cannot be kept for undo.
    pub const DISCARD: Self = Self::literal("discard");
}
