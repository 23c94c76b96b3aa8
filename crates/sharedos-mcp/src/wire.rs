//! MCP's messages as text.
//!
//! Only the envelope is parsed here. What it holds stays as it was written, whatever fields and
//! types a later revision adds, and takes no more room than its text.

#[cfg(any(feature = "http", feature = "upstream"))]
pub(crate) mod headers;
mod lines;
mod message;
#[cfg(feature = "upstream")]
mod repair;

use serde_json::{Value, json};

pub(crate) use self::lines::{Line, Lines};
pub(crate) use self::message::{
    Message, RpcError, answer, batch, notification, request, salvaged_id,
};
#[cfg(feature = "upstream")]
pub(crate) use self::repair::repaired;

/// The revision in which each request stands alone.
pub(crate) const STATELESS: &str = "2026-07-28";
/// The latest revision that begins with `initialize`.
pub(crate) const LAST_WITH_HANDSHAKE: &str = "2025-11-25";
/// The one revision that has batches.
pub(crate) const WITH_BATCHES: &str = "2025-03-26";
/// As dates, they compare as text.
pub(crate) const REVISIONS: [&str; 5] =
    [STATELESS, LAST_WITH_HANDSHAKE, "2025-06-18", WITH_BATCHES, "2024-11-05"];

pub(crate) fn known_revision(name: &str) -> Option<&'static str> {
    REVISIONS.into_iter().find(|known| *known == name)
}

// Keys of `_meta`.
pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";

pub(crate) const ELICIT: &str = "elicitation/create";

pub(crate) fn implementation() -> Value {
    json!({ "name": "sharedos", "version": env!("CARGO_PKG_VERSION") })
}
