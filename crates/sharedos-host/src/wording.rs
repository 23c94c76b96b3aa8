//! The words in which the command and the console tell a person of grants, decisions and calls.
//!
//! They can quote agents, so pass them through [`safe_lines`](crate::text::safe_lines).

mod advice;
mod changes;
mod decision;
mod drafts;
mod grants;
mod log;
mod logins;
mod undo;

pub use crate::authority::reach::{
    REACH_OF_APPLYING, command, reach_of_approval, reach_of_rejection, waiting,
};
pub use advice::{advice, changed, refusals};
pub use changes::{Line, count, entries, moved_refs, unlisted};
pub use decision::reasons;
pub use drafts::{applied, how_to_answer, protected_commits, rejected, settled};
pub use grants::{bounds, capabilities, capability, id, origin, time};
pub use log::{access, counted_changes, ending, overriding, unknown_grants, what, who};
pub use logins::logged_out;
pub use undo::{undo_failure, undo_plan, undone};
