//! Runs a process under an actor's grants.

mod error;
mod finding;
#[cfg(target_os = "linux")]
mod linux;

pub use error::Error;
pub use finding::Finding;
#[cfg(not(target_os = "linux"))]
pub use finding::diagnose;
#[cfg(target_os = "linux")]
pub use linux::{doctor::diagnose, helper::run_helper_if_asked};

/// The socket inside a sandbox that leads to its supervisor.
pub const RELAY_SOCKET: &str = "/run/sharedos/mcp";

/// Returns at once, since only Linux has helpers.
#[cfg(not(target_os = "linux"))]
pub fn run_helper_if_asked() {}
