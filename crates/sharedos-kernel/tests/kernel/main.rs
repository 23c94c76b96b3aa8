//! The kernel through its public API.

#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, clippy::unreachable)]

mod audit;
mod authority;
mod ceiling;
mod chains;
mod delegation;
mod escalation;
mod execution;
mod guard;
mod host;
mod laws;
mod messages;
mod model;
mod questions;
mod replay;
mod resources;
mod settling;
mod strategies;
mod time;
mod tools;
mod usage;
mod world;
