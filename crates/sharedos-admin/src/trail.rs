//! The audit trail: reading, counting, verifying and archiving it.

mod archive;
mod events;
mod log;
mod pages;
mod statistics;
mod verify;

pub use archive::{Archived, verify_archive};
pub use events::Events;
pub use log::Log;
pub use pages::LogPage;
pub use statistics::Statistics;
pub use verify::Verified;
