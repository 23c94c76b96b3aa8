//! Leaving the start of a server's process to the host, which may put it in a sandbox.

use std::os::fd::OwnedFd;

use sharedos_ports::{PortError, async_trait};

/// Starts a server's process, and starts it again each time it has failed.
///
/// Each server is minded on a thread with a Tokio runtime of its own, where these methods are
/// called. Work that uses the host's connections belongs on the host's runtime.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Starts the process. The error's text becomes the server's
    /// [trouble](crate::ServerStatus::trouble).
    async fn launch(&self) -> Result<Launched, PortError>;
}

/// A process that speaks MCP on its standard streams. They are pipes that no runtime watches yet.
pub struct Launched {
    /// The writing end of its standard input.
    pub stdin: OwnedFd,
    /// The reading end of its standard output.
    pub stdout: OwnedFd,
    /// The reading end of its standard error.
    pub stderr: OwnedFd,
    /// The process itself.
    pub process: Box<dyn ServerProcess>,
}

impl std::fmt::Debug for Launched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Launched").finish_non_exhaustive()
    }
}

/// A running server. Dropping it must end it.
#[async_trait]
pub trait ServerProcess: Send {
    /// Waits for it to end, and says how it did, as in `exit status: 1`. The wait may be cancelled
    /// and begun again.
    async fn wait(&mut self) -> String;

    /// Ends it and all that it started. Its input has been closed, and it has had time to leave.
    /// What this returns is added to the account of a failure.
    async fn end(&mut self) -> Option<String>;
}
