//! Runs a process under an actor's grants.

mod error;
#[cfg(target_os = "linux")]
mod linux;

pub use error::Error;
