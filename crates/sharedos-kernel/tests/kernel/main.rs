//! The kernel through its public API.

#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, clippy::unreachable)]

/// A value with some fields set, for the types that may grow and so take no `..base`.
macro_rules! altered {
    ($base:expr, $($field:ident = $value:expr),+ $(,)?) => {{
        let mut altered = $base;
        $(altered.$field = $value;)+
        altered
    }};
}

mod approvals;
mod asking;
mod audit;
mod authority;
mod calls;
mod ceiling;
mod chains;
mod delegation;
mod desk;
mod embedding;
mod escalation;
mod execution;
mod flow;
mod guard;
mod host;
mod labels;
mod laws;
mod limits;
mod messages;
mod model;
mod process_calls;
mod process_requests;
mod processes;
mod questions;
mod replay;
mod resources;
mod settling;
mod strategies;
mod time;
mod tools;
mod usage;
mod views;
mod world;
