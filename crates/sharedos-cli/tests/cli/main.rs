//! The real binary, in real folders.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod answers;
mod bindings;
mod client;
mod clocks;
mod commands;
mod configuration;
#[cfg(feature = "confinement")]
mod confined;
mod console;
mod durability;
mod echo_server;
mod exact_calls;
#[cfg(feature = "peers")]
mod faults;
mod gateway;
#[cfg(feature = "peers")]
mod git_history;
mod guides;
mod holding;
mod index;
#[cfg(feature = "peers")]
mod instances;
mod labels;
mod limits;
mod log;
#[cfg(feature = "peers")]
mod peers;
mod planted;
#[cfg(feature = "peers")]
mod postgres;
mod project;
mod proxies;
#[cfg(target_os = "linux")]
mod pty;
mod reaching;
mod released;
mod remote;
mod requests;
#[cfg(feature = "peers")]
mod rounds;
mod rules;
mod sandbox_settings;
mod serving;
mod shares;
mod sharing;
mod standing;
mod stores;
mod transfer;
#[cfg(feature = "peers")]
mod views;
#[cfg(feature = "peers")]
mod whole;
