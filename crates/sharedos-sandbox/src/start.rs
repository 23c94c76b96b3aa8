//! All that a platform is told in order to start one process.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sharedos_kernel::Process;
use sharedos_ports::AccessContext;
use tokio::net::UnixStream;

use crate::options::{Program, SandboxOptions};

/// Serves a connection from inside a sandbox.
pub(crate) type Relay =
    Arc<dyn Fn(UnixStream, AccessContext) -> BoxFuture<'static, ()> + Send + Sync>;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing starts there"))]
pub(crate) struct Start {
    pub(crate) options: Arc<SandboxOptions>,
    pub(crate) process: Process,
    pub(crate) program: Program,
    pub(crate) io: Streams,
    pub(crate) relay: Option<Relay>,
}

/// Where a process's standard streams lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Streams {
    Piped,
    /// To the supervisor's own, through a terminal of its own if those are one.
    Terminal,
}
