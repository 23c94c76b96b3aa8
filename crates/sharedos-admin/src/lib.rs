//! One tenant of a SharedOS store: its grants, requests, sessions and tokens, and its audit trail.
//!
//! A [`Tenant`] needs a store, an id and an owner. It knows no configuration.
//!
//! ```
//! use sharedos_admin::{NewGrant, Tenant};
//! use sharedos_ports::Capability;
//! use sharedos_store::sql::Store;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = Store::sqlite(&folder.path().join("state.db")).await?;
//! let acme = Tenant::new(store, "acme".parse()?, "human:ana".parse()?);
//!
//! let refunds = Capability::descendants("orders:/", ["refund"])?;
//! let grant = acme.grant(NewGrant::new("agent:desk".parse()?, refunds)).await?;
//! assert_eq!(acme.revoke(grant.id.as_str()).await?, [grant.id]);
//! acme.close().await;
//! # Ok(())
//! # }
//! ```

mod error;
mod grants;
mod index;
pub mod input;
pub mod lookup;
mod offers;
mod owner;
mod refusal_limit;
mod requests;
mod sessions;
mod tenant;
pub mod text;
mod tokens;
mod trail;
mod user;

pub use error::{Error, ErrorKind, Result};
pub use grants::{GrantRecord, NewGrant, Origin};
pub use index::entry::{Access, Accesses, LogEntry, LogKind};
pub use index::filter::EventFilter;
pub use owner::{Acting, Owner};
pub use requests::{default_approval, fingerprint};
pub use sharedos_kernel::Approval;
pub use sharedos_store::sql::{Head, Request, Session, Token};
pub use tenant::Tenant;
pub use tokens::{CreatedToken, NewToken};
pub use trail::{Archived, Events, Log, LogPage, Statistics, Verified, verify_archive};
pub use user::user_name;
