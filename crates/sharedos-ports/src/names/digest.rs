//! The protocol's one hash: SHA-256, most often over RFC 8785 JSON.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::name::ToolName;
use crate::error::InvalidValue;
use crate::json::exact::Exact;

/// A SHA-256 hash, written in lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The hash of `bytes`.
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The hash of `value` as canonical JSON. It fails only for a value that JSON cannot hold.
    pub fn of_json(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json_canonicalizer::to_vec(value).map(Self::of_bytes)
    }

    /// A hash of `value` in which every digit of every number counts, and the order of keys does not.
    pub fn of_exact_json(value: &Value) -> serde_json::Result<Self> {
        serde_json::to_vec(&Exact(value)).map(Self::of_bytes)
    }

    /// The digest of one call, as a grant's `constraints.call` names it. An operation that goes
    /// through no tool has only its input.
    pub fn of_call(tool: Option<&ToolName>, arguments: Option<&Value>) -> serde_json::Result<Self> {
        serde_json::to_vec(&(tool, arguments.map(Exact))).map(Self::of_bytes)
    }
}

/// `bytes` as text in `buffer`, which is twice as long.
pub(crate) fn hex<'a>(bytes: &[u8], buffer: &'a mut [u8]) -> &'a str {
    hex::encode_to_slice(bytes, buffer)
        .ok()
        .and_then(|()| str::from_utf8(buffer).ok())
        .unwrap_or_default()
}

impl FromStr for Digest {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        hex::FromHex::from_hex(text)
            .map(Self)
            .map_err(|_| InvalidValue::text("hash", text, "write 64 hexadecimal digits"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(hex(&self.0, &mut [0; 64]))
    }
}

crate::json::as_text!(Digest, { "type": "string", "pattern": "^[0-9a-f]{64}$" });
