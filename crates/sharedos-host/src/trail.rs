//! The audit trail: reading, counting, verifying and archiving it.

mod archive;
mod events;
mod statistics;
mod verify;

pub use archive::{Archived, verify_archive};
pub use events::{EventFilter, Events};
pub use statistics::Statistics;
pub use verify::Verified;
