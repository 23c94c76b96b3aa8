//! Finding things in the audit trail.
//!
//! Events [fold] into the entries of the log. Each stretch of events has a [summary] of what a
//! [filter] could find there, so a [reader] is given only the spans that it needs.

mod changes;
pub(crate) mod counts;
pub(crate) mod entry;
pub(crate) mod filter;
pub(crate) mod fold;
pub(crate) mod operations;
pub(crate) mod reader;
pub(crate) mod selection;
pub(crate) mod summaries;
pub(crate) mod summary;
