//! Checks that a store of your own keeps a port's promises. Each suite works in tenants with new
//! random ids, so it can run against a shared database. The error names the promise that was broken.
//!
//! ```
//! # use sharedos_ports::{PortError, UsageStore};
//! async fn my_store_counts_uses(store: impl UsageStore) -> Result<(), PortError> {
//!     sharedos_conformance::contract::usage_store(&store).await
//! }
//! ```

mod audit;
mod escalations;
mod grants;
mod labels;
mod replay;
mod usage;

use std::fmt::Debug;

pub use audit::audit_sink;
pub use escalations::escalation_sink;
pub use grants::{delegation_resolver, grant_source};
pub use labels::label_store;
pub use replay::replay_store;
use sharedos_ports::{AccessContext, Id, PortError, Timestamp};
pub use usage::usage_store;

/// How many callers race in a case about concurrency.
const CALLERS: usize = 32;

/// A context in a tenant that nobody has used.
fn new_tenant() -> Result<AccessContext, PortError> {
    let namespace_id = Id::random().as_str().parse()?;
    Ok(AccessContext { namespace_id, now: Timestamp::now(), ..crate::world::context()? })
}

fn expect<T: PartialEq + Debug>(promise: &str, observed: T, expected: T) -> Result<(), PortError> {
    let broken = || format!("{promise}: expected {expected:?}, observed {observed:?}").into();
    if observed == expected { Ok(()) } else { Err(broken()) }
}
