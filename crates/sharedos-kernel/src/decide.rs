//! Whether a request is allowed: match a grant, check its chain, ask the ceiling, count its uses.
//!
//! All of it is synchronous, but for the budgets, which wait on a store.

mod allowance;
mod budgets;
mod ceiling;
mod decider;
mod decision;
mod discovery;
mod matching;
mod reach;
mod search;
mod supposing;

pub(crate) use allowance::Allowance;
pub(crate) use budgets::Balances;
pub(crate) use ceiling::{HostPolicy, TurnPolicy};
pub(crate) use decider::{Decider, overridden};
pub(crate) use decision::{Decision, Marked};
pub(crate) use discovery::{discover, discovery_of, tool_ref};
pub(crate) use reach::reach;
pub(crate) use search::{Search, stops_search};
pub use supposing::objection_if_granted;
