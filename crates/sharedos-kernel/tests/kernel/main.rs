//! The kernel through its public API.

#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, clippy::unreachable)]

mod audit;
mod authority;
mod ceiling;
mod guard;
mod laws;
mod model;
mod questions;
mod resources;
mod strategies;
mod time;
mod tools;
mod usage;
mod world;
