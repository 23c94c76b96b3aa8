//! What an allowed operation is handed and how it ends, and the operations that need no tool:
//! on resources, messages and escalations.

mod call;
mod details;
mod draft_offer;
mod escalation;
mod handler_error;
mod message;
mod outcome;
mod receipt;
mod replay;
mod resource;

pub use call::{Call, CallContext, Hold, Progress, Requester, Unanswered};
pub use details::DenialDetails;
pub use draft_offer::DraftOffer;
pub use escalation::{
    Escalation, EscalationRequest, EscalationSink, FiledCall, Waiver, WantedCall,
};
pub use handler_error::HandlerError;
pub use message::{Delivery, MessageDeliveryResult, MessageEnvelope, MessageTransport, Provenance};
pub use outcome::{OperationError, Outcome};
pub use receipt::{EscalationStatus, Receipt};
pub use replay::{ReplayRecord, ReplayStore};
pub use resource::{Footprint, ReadWrite, ResourceOperation, ResourceProvider, ResourceResult};
