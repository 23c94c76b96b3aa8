//! The sandbox through the real binary, under the rules that `init` writes.
#![cfg(all(target_os = "linux", feature = "confinement"))]
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

#[path = "../cli/card_reader.rs"]
mod card_reader;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/client.rs"]
mod client;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/project.rs"]
mod project;
#[path = "../cli/pty.rs"]
mod pty;

mod alerts;
mod aliases;
mod approvals;
mod bare_repositories;
mod cards;
#[cfg(feature = "peers")]
mod connect;
mod direct;
#[cfg(feature = "peers")]
mod full_disk;
mod git;
mod git_layouts;
mod git_secrets;
mod git_settings;
mod git_with_drafts;
#[cfg(feature = "peers")]
mod isolation;
mod job_control;
mod journal;
#[cfg(feature = "peers")]
mod labels;
mod lifetime;
mod log;
mod missing_support;
#[cfg(feature = "peers")]
mod network;
mod offers;
#[cfg(feature = "peers")]
mod ordinary_work;
mod personal;
#[cfg(feature = "peers")]
mod relay;
#[cfg(feature = "peers")]
mod remotes;
mod resource_limits;
#[cfg(feature = "peers")]
mod revocation;
mod secrets;
mod session_clearing;
mod settling;
mod shell;
mod statistics;
mod terminal;
#[cfg(feature = "peers")]
mod toolchains;
mod undo;
#[cfg(feature = "peers")]
mod watchers;
