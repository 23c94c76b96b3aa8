//! Each contract suite passes a sound store, and catches stores that are broken on purpose.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod audit;
mod escalations;
mod grants;
mod labels;
mod replay;
mod usage;

use std::fmt::Debug;

use sharedos_ports::PortError;

/// Asserts that a suite failed, and over the promise that the flaw breaks.
#[track_caller]
fn assert_caught(flaw: impl Debug, result: Result<(), PortError>, promise: &str) {
    let error = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(promise), "{flaw:?} should break {promise:?}, but gave {error:?}");
}
