//! The gateway as a tower service.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use tower_service::Service;

use super::Gateway;

/// A [`Gateway`] that speaks Streamable HTTP. Clones are cheap.
///
/// It keeps no sessions, so any instance of a server can answer any request. It refuses a body of
/// more than 16 MiB. So that no web page can use it, it also refuses a request that has an `Origin`,
/// or whose `Host` is not `localhost`, `127.0.0.1`, `[::1]` or [allowed](Self::allow_host).
///
/// It authenticates nobody: that is the job of the gateway's [`Callers`](crate::Callers).
#[derive(Clone)]
#[must_use]
pub struct HttpService(StreamableHttpService<Gateway, NeverSessionManager>);

impl Gateway {
    /// This gateway as a tower service, to mount in a web server such as axum.
    pub fn http_service(&self) -> HttpService {
        let gateway = self.clone();
        HttpService(StreamableHttpService::new(
            move || Ok(gateway.clone()),
            Arc::new(NeverSessionManager::default()),
            stateless().enforce_origin_validation(),
        ))
    }
}

fn stateless() -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
}

impl HttpService {
    /// Also answers requests for `host`, such as `mcp.example.com` or `mcp.example.com:8443`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.0.config.allowed_hosts.push(host.into());
        self
    }

    /// Accepts any `Host` and `Origin`. This is for a server that has checked both before a request
    /// gets here.
    pub fn without_host_and_origin_checks(mut self) -> Self {
        self.0.config = stateless().disable_allowed_hosts();
        self
    }

    /// Answers one request.
    pub async fn handle<B>(&self, request: Request<B>) -> Response<BoxBody<Bytes, Infallible>>
    where
        B: Body<Data: Send, Error: fmt::Display> + Send + 'static,
    {
        self.0.handle(request).await
    }
}

impl<B> Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: fmt::Display> + Send + 'static,
{
    type Response = Response<BoxBody<Bytes, Infallible>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.0.call(request)
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}
