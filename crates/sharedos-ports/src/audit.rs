//! The record of every attempt, and the port that keeps it.

mod event;
mod kind;

pub use event::{
    AuditEvent, AuditOutcome, AuditSink, EventId, Identity, ProcessKind, Source, entry_id,
};
pub use kind::{
    AuditKind, CeilingStatus, Change, Check, Checkpoint, Ending, FileChanges, Listing,
    PolicyStatus, ProcessEnd, ProcessStart, Resolution, UndoStart, WithheldTool,
};
