//! The storage ports in memory, for tests and short-lived hosts. Clones share their state.

mod audit;
mod escalations;
mod grants;
mod labels;
mod replay;
mod settings;
mod usage;

pub use audit::MemoryAudit;
pub use escalations::MemoryEscalations;
pub use grants::MemoryGrants;
pub use labels::MemoryLabels;
pub use replay::MemoryReplay;
pub use settings::MemorySettings;
pub use usage::MemoryUsage;
