//! Where a server's own words are kept on their way through the kernel to a client.

/// The key of a tool's `metadata` that holds its definition as the server gave it.
pub(crate) const DEFINITION: &str = "mcp";
/// The key of an error's `details` that holds a server's own failed result.
pub(crate) const RESULT: &str = "result";
/// The key of an error's `details` that holds a server's own protocol error.
pub(crate) const ERROR: &str = "error";

/// The key of a result's `_meta` that holds the code of a refusal or failure.
pub(crate) const CODE: &str = "sharedos/code";

// What the gateway tells a relay of its client, in a requester's notes.

/// The client's trace context, for the server's `_meta`.
pub(crate) const TRACE: &str = "mcp/trace";
/// The client's `elicitation` capability.
pub(crate) const ELICITATION: &str = "mcp/elicitation";
/// Present if a server's result is wanted unparsed, as a string that holds its JSON.
pub(crate) const VERBATIM: &str = "mcp/verbatim";
