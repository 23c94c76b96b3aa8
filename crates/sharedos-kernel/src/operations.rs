//! What can be done in a turn. Each operation with an effect says what it wants, and hands itself
//! to [`mediate`](crate::pipeline::mediate()). Listings and questions only decide and record.

mod approval;
mod catalog;
mod delegating;
mod escalation;
mod execution;
mod gate;
mod handler;
mod listings;
mod messages;
mod namespaces;
mod process;
mod question;
mod questions;
mod resources;
mod tools;
mod turn;
mod wording;

pub(crate) use approval::approve;
pub use approval::{Approval, ApprovalError};
pub(crate) use catalog::CatalogTool;
pub use catalog::{BuildError, ListedTool};
pub use escalation::take_wait;
pub(crate) use escalation::{answer, escalate_tool};
pub(crate) use execution::execute;
pub use gate::GateVerdict;
pub(crate) use gate::record_gate;
pub use handler::check_tool;
pub(crate) use messages::send_tool;
pub use namespaces::Asker;
pub use process::{
    Answer, CallEnd, Foresight, OpenCall, Process, ProcessCall, Refusal, RefusedCall,
};
pub use question::{Explanation, Question};
pub(crate) use turn::Providers;
pub use turn::Turn;
pub use wording::{text_for_model, text_of_asking};
