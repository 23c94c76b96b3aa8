//! The audit trail: reading, counting, verifying and archiving it.

mod archive;
mod entry;
mod events;
mod fold;
mod log;
mod statistics;
mod verify;

pub use archive::{Archived, verify_archive};
pub use entry::{Access, Accesses, LogEntry, LogKind};
pub use events::{EventFilter, Events};
pub use log::{Log, LogPage};
pub use statistics::Statistics;
pub use verify::Verified;
