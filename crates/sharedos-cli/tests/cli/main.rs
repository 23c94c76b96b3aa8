//! The real binary, in real folders.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod bindings;
mod card_reader;
mod cards;
mod changes;
mod checks_and_refusals;
mod client;
mod commands;
mod configuration;
#[cfg(feature = "confinement")]
mod confined;
mod console;
mod durability;
mod echo_server;
#[cfg(feature = "peers")]
mod elicitation;
mod embedded;
mod entries;
mod exact_calls;
mod gateway;
#[cfg(feature = "peers")]
mod git_history;
mod grant_import;
mod guides;
mod held_calls;
#[cfg(feature = "peers")]
mod instances;
mod labels;
mod limits;
mod log;
#[cfg(feature = "peers")]
mod logins;
#[cfg(feature = "peers")]
mod mcp_passthrough;
mod notifications;
mod overview;
#[cfg(feature = "peers")]
mod peers;
mod planted_programs;
#[cfg(feature = "peers")]
mod postgres;
mod project;
mod proxies;
#[cfg(target_os = "linux")]
mod pty;
mod released;
mod remote;
mod requests;
mod resource_limits;
mod rules;
mod sandbox_settings;
#[cfg(feature = "peers")]
mod server_faults;
mod serving;
mod standing_grants;
mod stores;
mod streamable_http;
mod subfolders;
mod undo_settings;
#[cfg(feature = "peers")]
mod views;
