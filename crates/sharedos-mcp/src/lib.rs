//! Both halves of an MCP gateway, in the revisions with `initialize` and in the stateless one.
//!
//! A [`Gateway`] serves a kernel to MCP clients, one turn for each request. `Servers` brings other
//! MCP servers into a kernel, where they need grants like any tool.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `upstream` (default) | `Servers`, which needs a Unix system and pulls in an HTTP client |
//! | `http` | `Gateway::http_service`, a tower service to mount in a web server, and `check_site` for its other routes |
//!
//! ```
//! use sharedos_kernel::Kernel;
//! use sharedos_mcp::Gateway;
//! use sharedos_ports::AccessContext;
//! use sharedos_store::{FixedGrants, MemoryAudit};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let kernel = Kernel::builder(FixedGrants::default(), MemoryAudit::default()).build()?;
//! let (scout, ana) = ("agent:scout".parse()?, "human:ana".parse()?);
//! let context = AccessContext::new("acme".parse()?, scout, ana, "review".parse()?);
//!
//! // A program would call `serve_stdio`. Here the client is in the same process.
//! let request = br#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#;
//! let mut answer = Vec::new();
//! Gateway::new(kernel, context).serve_streams(&request[..], &mut answer).await?;
//! assert!(String::from_utf8(answer)?.contains(r#""tools":[]"#));
//! # Ok(())
//! # }
//! ```

mod gateway;
mod keys;
mod listed;
#[cfg(feature = "http")]
mod site;
#[cfg(feature = "upstream")]
mod upstream;
mod wire;

#[cfg(feature = "http")]
pub use gateway::HttpService;
pub use gateway::{Callers, Gateway};
pub use http::Extensions;
#[cfg(feature = "http")]
pub use http::request::Parts;
pub use listed::listed_definition;
#[cfg(feature = "upstream")]
pub use sharedos_bindings::{Template, ToolBinding};
#[cfg(feature = "http")]
pub use site::{OtherSite, check_site};
#[cfg(feature = "upstream")]
pub use upstream::{
    Authorizer, Endpoint, Launched, Launcher, Pins, Server, ServerOptions, ServerProcess,
    ServerStatus, Servers, Withheld, client_builder, with_causes,
};
