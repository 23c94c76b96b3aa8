//! Serves a SharedOS project to holders of a token: the HTTP API, MCP at `/mcp`, `/ready` and
//! `/metrics`. This is what `sharedos serve` runs. A [`Console`] serves the owner's pages instead.
//!
//! ```
//! use sharedos_host::Project;
//! use sharedos_server::{Listener, Options, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (folder, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let project = Project::at(folder.path().join("sharedos.toml"))?.state_folder(state.path())?;
//! # project.init().await?;
//! # let stop = async {};
//! let listener = Listener::bind(Options::new("127.0.0.1:0")).await?;
//! println!("Listening on {}", listener.url());
//!
//! let host = project.open().await?;
//! Server::start(host.clone(), listener).await?.serve_until(stop).await;
//! host.close().await;
//! # Ok(())
//! # }
//! ```

mod callers;
mod console;
mod gate;
mod listen;
mod metrics;
mod options;
mod routes;
mod server;
mod slots;

pub use axum::http::uri::Authority;
pub use console::Console;
pub use listen::{BindError, Listener};
pub use options::{Options, Tls};
pub use server::Server;
