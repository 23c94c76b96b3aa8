//! Network hosts as resources. A connection needs `connect` on `net:/HOST/PORT`.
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

mod host;
mod path;

pub use host::{Host, is_host_name};
pub use path::{check_host, check_path};

/// The namespace of hosts.
pub const NAMESPACE: &str = "net";

/// The one action on a host.
pub const CONNECT: &str = "connect";
