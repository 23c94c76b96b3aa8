//! The real binary, in real folders.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod commands;
mod configuration;
mod durability;
mod guides;
mod project;
