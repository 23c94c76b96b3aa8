//! Both halves of an MCP gateway, in the revisions with `initialize` and in the stateless one.
//!
//! A [`Gateway`] serves a kernel to MCP clients, one turn for each request. `Servers` brings other
//! MCP servers into a kernel, where they need grants like any tool.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `upstream` (default) | `Servers`, which needs a Unix system and pulls in an HTTP client |
//! | `http` | `Gateway::http_service`, a tower service to mount in a web server |
//!
//! ```
//! use sharedos_kernel::Kernel;
//! use sharedos_mcp::Gateway;
//! use sharedos_mcp::rmcp::ServiceExt;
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
//! let (near, far) = tokio::io::duplex(4096);
//! let (_gateway, client) = tokio::join!(Gateway::new(kernel, context).serve(near), ().serve(far));
//! assert!(client?.list_all_tools().await?.is_empty());
//! # Ok(())
//! # }
//! ```

mod gateway;
mod keys;
mod listed;
#[cfg(feature = "upstream")]
mod upstream;

#[cfg(feature = "http")]
pub use gateway::HttpService;
pub use gateway::{Callers, Gateway};
#[cfg(feature = "http")]
pub use http::request::Parts;
pub use listed::listed_definition;
pub use rmcp;
pub use rmcp::model::Extensions;
#[cfg(feature = "upstream")]
pub use upstream::{
    Binding, Endpoint, Launched, Launcher, Pins, Server, ServerOptions, ServerProcess,
    ServerStatus, Servers, Template, ToolBinding, Withheld,
};

/// The key of a result's `_meta` that holds the code of a refusal or failure.
const CODE_KEY: &str = "sharedos/code";

fn implementation() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("sharedos", env!("CARGO_PKG_VERSION"))
}
