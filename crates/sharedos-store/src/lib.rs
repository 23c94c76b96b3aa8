//! Storage for SharedOS: a fixed list of grants, every storage port in memory, and with the
//! feature `sqlite` or `postgres` a durable `sql::Store`.
//!
//! ```
//! use sharedos_ports::{AccessContext, Capability, CapabilityGrant, GrantSource};
//! use sharedos_store::FixedGrants;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let scout = AccessContext::new(
//!     "acme".parse()?,
//!     "agent:scout".parse()?,
//!     "human:ana".parse()?,
//!     "review".parse()?,
//! );
//! let docs = Capability::descendants("files:/docs", ["read"])?;
//! let grants = FixedGrants::new([CapabilityGrant::for_context("docs".parse()?, &scout, [docs])]);
//!
//! let stranger = AccessContext { actor: "agent:stranger".parse()?, ..scout.clone() };
//! assert_eq!(grants.load(&scout).await?.len(), 1);
//! assert_eq!(grants.load(&stranger).await?.len(), 0);
//! # Ok(())
//! # }
//! ```

mod error;
mod fixed;
mod memory;
mod requests;
mod scope;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod sql;

pub use error::IssueError;
pub use fixed::FixedGrants;
pub use memory::*;
