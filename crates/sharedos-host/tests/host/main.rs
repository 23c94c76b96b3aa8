//! The host as a library, on real folders and stores.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod changed_settings;
mod folder;
#[cfg(feature = "peers")]
mod git_history;
mod open_project;
mod standing_grants;
mod trust;
