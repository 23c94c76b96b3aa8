//! A tenant on a real store.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod clock_skew;
mod fixture;
mod grant_import;
mod large_commands;
mod tenants;
mod trail_index;
