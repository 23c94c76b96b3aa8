//! All that a platform is told in order to start one process.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sharedos_files::journal::Drafts;
use sharedos_kernel::Process;
use sharedos_ports::{AccessContext, Receipt};
use tokio::net::UnixStream;

use crate::options::{Program, SandboxOptions};
use crate::platform::NetworkSettings;

/// Serves a connection from inside a sandbox.
pub(crate) type Relay =
    Arc<dyn Fn(UnixStream, AccessContext) -> BoxFuture<'static, ()> + Send + Sync>;

/// Offers the drafts at some paths to a person, and gives the request.
pub(crate) type OnDrafts = Arc<
    dyn Fn(Drafts, Vec<String>, AccessContext) -> BoxFuture<'static, Option<Receipt>> + Send + Sync,
>;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing starts there"))]
pub(crate) struct Start {
    pub(crate) options: Arc<SandboxOptions>,
    pub(crate) network: Arc<NetworkSettings>,
    pub(crate) process: Process,
    pub(crate) program: Program,
    pub(crate) io: Streams,
    pub(crate) relay: Option<Relay>,
    pub(crate) on_drafts: Option<OnDrafts>,
}

/// Where a process's standard streams lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Streams {
    Piped,
    /// To the supervisor's own, through a terminal of its own if those are one.
    Terminal,
}
