//! The stores against the contract suites.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

#[cfg(feature = "sqlite")]
mod clocks;
mod memory;
#[cfg(feature = "peers")]
mod outages;
#[cfg(feature = "sqlite")]
mod released;
#[cfg(feature = "sqlite")]
mod replaced;
#[cfg(feature = "sqlite")]
mod requests;
#[cfg(feature = "sqlite")]
mod sql;
