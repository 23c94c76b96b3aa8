//! The storage ports in memory, for tests and short-lived hosts. Clones share their state.

mod audit;
mod grants;
mod usage;

pub use audit::MemoryAudit;
pub use grants::MemoryGrants;
pub use usage::MemoryUsage;
