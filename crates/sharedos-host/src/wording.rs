//! The words in which the command and the console tell a person of grants, decisions and calls.
//!
//! They can quote agents, so pass them through [`safe_lines`](crate::text::safe_lines).

mod advice;
mod decision;
mod drafts;
mod grants;
mod log;

pub use advice::{advice, changed, refusals};
pub use decision::reasons;
pub use drafts::{applied, how_to_answer, protected_commits, rejected, settled};
pub use grants::{bounds, capabilities, capability, id, origin, time};
pub use log::{access, counted_changes, ending, what, who};
