//! Where a server's own words are kept on their way through the kernel to a client.

/// The key of a tool's `metadata` that holds its definition as the server gave it.
pub(crate) const DEFINITION: &str = "mcp";
/// The key of an error's `details` that holds a server's own failed result.
pub(crate) const RESULT: &str = "result";
/// The key of an error's `details` that holds a server's own protocol error.
pub(crate) const ERROR: &str = "error";
