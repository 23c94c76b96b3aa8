//! The gateway as a tower service.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use tower_service::Service;

use super::{Gateway, screen};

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
        let (head, body) = request.into_parts();
        let body = Limited::new(body.map_err(|error| error.to_string()), MAX_MESSAGE_BYTES);
        let message = match body.collect().await {
            Ok(message) => message.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return response(StatusCode::PAYLOAD_TOO_LARGE, "Send at most 16 MiB.");
            }
            Err(_) => return response(StatusCode::BAD_REQUEST, "The body was cut short."),
        };
        if let Some(refusal) = screen::refusal(&message) {
            let mut refused = response(StatusCode::BAD_REQUEST, refusal.to_string());
            refused
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            return refused;
        }
        self.0.handle(Request::from_parts(head, Full::new(message))).await
    }
}

fn response(status: StatusCode, body: impl Into<Bytes>) -> Response<BoxBody<Bytes, Infallible>> {
    let mut response = Response::new(Full::new(body.into()).boxed());
    *response.status_mut() = status;
    response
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
        let service = self.clone();
        Box::pin(async move { Ok(service.handle(request).await) })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}
