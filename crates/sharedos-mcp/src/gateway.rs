//! Serving a kernel to MCP clients.

mod holding;
#[cfg(feature = "http")]
mod http_service;
mod notices;
mod progress;
mod refusal;
#[cfg(feature = "upstream")]
mod resources;
mod screen;
mod tools;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Extensions, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
#[cfg(feature = "upstream")]
use rmcp::model::{
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_kernel::{Kernel, Turn};
use sharedos_ports::{
    AccessContext, Id, OperationError, PortError, ReasonCode, Timestamp, ToolName, async_trait,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

#[cfg(feature = "http")]
pub use self::http_service::HttpService;
#[cfg(feature = "upstream")]
use crate::upstream::{Kind, Servers};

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

    /// Is called when a request begins to wait for a person, and resolves once it may wait no longer.
    /// A server that limits its running requests can stop counting this one here.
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

/// A kernel as an rmcp server. Clones are cheap.
#[derive(Clone)]
pub struct Gateway {
    kernel: Kernel,
    callers: Arc<dyn Callers>,
    #[cfg(feature = "upstream")]
    servers: Servers,
    subscriptions: Arc<Semaphore>,
    approval_wait: Duration,
    held: Arc<Semaphore>,
    closing: tokio_util::sync::CancellationToken,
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
            closing: Default::default(),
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
    pub fn with_approval_wait(self, approval_wait: Duration) -> Self {
        Self { approval_wait, ..self }
    }

    /// Serves one client on standard input and output, until it hangs up.
    pub async fn serve_stdio(self) -> io::Result<()> {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        self.serve_streams(input, output).await
    }

    /// Serves one client that writes a message to a line, until it hangs up.
    ///
    /// This refuses a message that repeats a key. rmcp's own `serve` takes the last of them.
    pub async fn serve_streams(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let (screened, screening) = screen::lines(input, output);
        let screening = tokio::spawn(screening);
        let served = self.serve_screened(screened).await;
        // The last answers are still on their way. A client that has left needs none.
        drop(screening.await);
        served
    }

    async fn serve_screened(self, screened: tokio::io::DuplexStream) -> io::Result<()> {
        match self.serve(screened).await {
            Ok(session) => {
                session.waiting().await.map_err(io::Error::other)?;
                Ok(())
            }
            // A client may leave before it has said anything.
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Ends every `subscriptions/listen` and answers every held call, which would otherwise keep a
    /// draining server open.
    pub fn end_subscriptions(&self) {
        self.closing.cancel();
    }

    #[cfg(feature = "upstream")]
    fn is_relayed(&self, tool: &ToolName) -> bool {
        tool.as_str().split_once('.').is_some_and(|(server, _)| self.servers.get(server).is_some())
    }

    #[cfg(not(feature = "upstream"))]
    fn is_relayed(&self, _: &ToolName) -> bool {
        false
    }

    async fn turn(&self, extensions: &Extensions) -> Result<Turn, OperationError> {
        let context = self.callers.context(extensions).await.map_err(|error| {
            tracing::warn!(%error, "no context for a request");
            OperationError::from(ReasonCode::AuthorityUnavailable)
        })?;
        Ok(self.kernel.open_turn(context).await)
    }

    /// Answers one request, until the client cancels it.
    async fn answer<T: DeserializeOwned>(
        &self,
        request: &RequestContext<RoleServer>,
        answer: impl Future<Output = Result<Value, OperationError>>,
    ) -> Result<T, ErrorData> {
        let answer = request.ct.run_until_cancelled(answer).await;
        let answer = answer.unwrap_or_else(|| Err(ReasonCode::Interrupted.into()));
        let answer = answer.map_err(|error| self.protocol_error(error))?;
        sharedos_ports::json::from_value(answer)
            .map_err(|_| ErrorData::internal_error("the server's result is malformed", None))
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}

type Request = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

impl ServerHandler for Gateway {
    fn get_info(&self) -> ServerConfig {
        let offered = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        #[cfg(feature = "upstream")]
        let offered = offered.enable_resources().enable_prompts();
        ServerConfig::new(offered.build()).with_server_info(crate::implementation())
    }

    async fn list_tools(&self, _: Page, request: Request) -> Result<ListToolsResult, ErrorData> {
        self.answer(&request, self.tools(&request)).await
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.answer(&request, self.call(call, &request)).await;
        result.map(CallToolResponse::Complete)
    }

    #[cfg(feature = "upstream")]
    async fn list_resources(
        &self,
        _: Page,
        request: Request,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.answer(&request, self.list(Kind::Resource, &request)).await
    }

    #[cfg(feature = "upstream")]
    async fn list_resource_templates(
        &self,
        _: Page,
        request: Request,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.answer(&request, self.list(Kind::Template, &request)).await
    }

    #[cfg(feature = "upstream")]
    async fn list_prompts(
        &self,
        _: Page,
        request: Request,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.answer(&request, self.list(Kind::Prompt, &request)).await
    }

    #[cfg(feature = "upstream")]
    async fn read_resource(
        &self,
        asked: ReadResourceRequestParams,
        request: Request,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.answer::<ReadResourceResult>(&request, self.read(&asked.uri, &request))
            .await
            .map(Into::into)
    }

    #[cfg(feature = "upstream")]
    async fn get_prompt(
        &self,
        asked: GetPromptRequestParams,
        request: Request,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.answer::<GetPromptResult>(&request, self.prompt(asked, &request)).await.map(Into::into)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.watch_session(context).await;
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(asked.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let full =
            |_| ErrorData::internal_error("too many subscriptions are open; try later", None);
        let _place = self.subscriptions.try_acquire().map_err(full)?;
        self.closing.run_until_cancelled(self.watch_subscription(&subscription)).await;
        Ok(())
    }
}
