//! Serving a kernel to MCP clients.

mod batch;
mod holding;
#[cfg(feature = "http")]
mod http_service;
mod methods;
mod notices;
mod outlet;
mod refusal;
mod request;
mod requester;
#[cfg(feature = "upstream")]
mod resources;
mod revisions;
mod rounds;
mod streams;
mod tools;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sharedos_kernel::{Kernel, Turn};
use sharedos_ports::{
    AccessContext, Id, OperationError, PortError, ReasonCode, Timestamp, ToolName, async_trait,
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

#[cfg(feature = "http")]
pub use self::http_service::HttpService;
use self::notices::Changes;
use self::rounds::Suspended;
use crate::Extensions;
#[cfg(feature = "upstream")]
use crate::upstream::Servers;

/// Each holds a connection, so they must leave room for calls.
const MAX_SUBSCRIPTIONS: usize = 256;
/// A call past this many is filed all the same, and answered at once.
const MAX_HELD_CALLS: usize = 256;

/// Says who is behind each request. An [`AccessContext`] is one that always says the same.
#[async_trait]
pub trait Callers: Send + Sync {
    /// The context of one turn. Over HTTP, `extensions` holds the request's `Parts`.
    async fn context(&self, extensions: &Extensions) -> Result<AccessContext, PortError>;

    /// Whether a caller who had a context never will again, as when a token is revoked. That ends
    /// their subscription, which an outage does not.
    async fn has_lapsed(&self, _extensions: &Extensions) -> bool {
        false
    }

    /// Something that differs after any change to a grant, a rule, a token or a setting. With one, an
    /// idle subscription costs nothing. Without, each opens a turn twice a second to look.
    async fn revision(&self) -> Option<String> {
        None
    }

    /// Is called when a request begins to wait for a person or for news, and resolves once it may
    /// wait no longer. A server that limits its running requests can stop counting this one here.
    async fn let_wait(&self, _extensions: &Extensions) {
        std::future::pending().await
    }

    /// What a person must do to end an outage, if the agent may be told.
    fn trouble(&self) -> Option<String> {
        None
    }
}

#[async_trait]
impl Callers for AccessContext {
    async fn context(&self, _: &Extensions) -> Result<AccessContext, PortError> {
        Ok(Self { now: Timestamp::now(), trace_id: Id::random(), ..self.clone() })
    }
}

/// A kernel as an MCP server. Clones are cheap.
#[derive(Clone)]
pub struct Gateway {
    kernel: Kernel,
    callers: Arc<dyn Callers>,
    #[cfg(feature = "upstream")]
    servers: Servers,
    subscriptions: Arc<Semaphore>,
    approval_wait: Duration,
    held: Arc<Semaphore>,
    suspended: Suspended,
    changes: Arc<Changes>,
    closing: CancellationToken,
}

impl Gateway {
    /// For how long a call is held by default. Most clients give up on one after 60 seconds.
    pub const DEFAULT_APPROVAL_WAIT: Duration = Duration::from_secs(50);

    /// Serves the kernel's tools.
    pub fn new(kernel: Kernel, callers: impl Callers + 'static) -> Self {
        Self {
            kernel,
            callers: Arc::new(callers),
            #[cfg(feature = "upstream")]
            servers: Servers::default(),
            subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS).into(),
            approval_wait: Self::DEFAULT_APPROVAL_WAIT,
            held: Semaphore::new(MAX_HELD_CALLS).into(),
            suspended: Suspended::default(),
            changes: Arc::default(),
            closing: CancellationToken::new(),
        }
    }

    /// Also serves the resources and prompts of servers that are [installed](Servers::install) in
    /// the kernel, and waits for them to start.
    #[cfg(feature = "upstream")]
    pub fn with_servers(self, servers: Servers) -> Self {
        Self { servers, ..self }
    }

    /// Holds a call that a rule has asked about for this long, and for five minutes at most, so that
    /// it can run once it is approved. With zero, the denial comes at once.
    #[must_use]
    pub fn with_approval_wait(self, approval_wait: Duration) -> Self {
        Self { approval_wait, ..self }
    }

    /// Ends every `subscriptions/listen` and answers every held call, which would otherwise keep a
    /// draining server open.
    pub fn end_subscriptions(&self) {
        self.closing.cancel();
        self.suspended.clear();
    }

    #[cfg(feature = "upstream")]
    fn server_of_tool(&self, tool: &ToolName) -> Option<&crate::Server> {
        self.servers.get(tool.as_str().split_once('.')?.0)
    }

    #[cfg(feature = "upstream")]
    fn is_relayed(&self, tool: &ToolName) -> bool {
        self.server_of_tool(tool).is_some()
    }

    #[cfg(not(feature = "upstream"))]
    fn is_relayed(&self, _: &ToolName) -> bool {
        false
    }

    async fn context(&self, extensions: &Extensions) -> Result<AccessContext, OperationError> {
        self.callers.context(extensions).await.map_err(|error| {
            tracing::warn!(%error, "no context for a request");
            ReasonCode::AuthorityUnavailable.into()
        })
    }

    async fn turn(&self, extensions: &Extensions) -> Result<Turn, OperationError> {
        Ok(self.kernel.open_turn(self.context(extensions).await?).await)
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}
