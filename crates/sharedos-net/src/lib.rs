//! Network hosts as resources. A connection needs `connect` on `net:/HOST/PORT`, and an HTTP
//! request needs that or its method on `net:/HOST/PORT/PATH`.
//!
//! A host has many spellings, and a grant or rule matches only one. Everything that writes or checks
//! one takes it from [`Host`].
//!
//! ```
//! use sharedos_net::Host;
//!
//! assert_eq!(Host::parse("Docs.RS.").unwrap().to_string(), "docs.rs");
//! assert_eq!(Host::parse("0x7f.1").unwrap().to_string(), "127.0.0.1");
//! ```

mod address;
mod destination;
mod host;
mod path;
pub mod remotes;
mod requirement;
mod url_path;

pub use address::is_public;
pub use destination::Destination;
pub use host::{Host, is_host_name};
pub use path::{check_host, check_path, check_port};
pub use requirement::{requirement, requirement_without_connect};
pub use url_path::segments_of;

/// The namespace of hosts.
pub const NAMESPACE: &str = "net";
/// Opening a connection to a port, and so also every request over it.
pub const CONNECT: &str = "connect";
/// Serving a port of `localhost` to the machine outside the sandbox.
pub const LISTEN: &str = "listen";
/// A request with the method GET, HEAD or OPTIONS.
pub const GET: &str = "get";
/// The actions of HTTP requests.
pub const REQUESTS: [&str; 6] = [GET, "post", "put", "patch", "delete", "websocket"];
/// The tool that rules see for a request other than a `get`. Nobody can call it.
pub const TOOL: &str = "net.request";

/// The namespace of the keys that the proxy adds to requests.
pub const SECRETS: &str = "secrets";
/// The one action on `secrets:/NAME`.
pub const USE: &str = "use";
