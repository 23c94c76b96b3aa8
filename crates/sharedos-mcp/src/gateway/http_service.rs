//! The gateway as a tower service.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream;
use http::header::{ALLOW, CONTENT_TYPE};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body::{Body, Frame};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, StreamBody};
use serde_json::Value;
use serde_json::value::RawValue;
use sharedos_kernel::{GateVerdict, Turn};
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{Label, OperationError, ReasonCode, ToolName};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tower_service::Service;

use super::Gateway;
use super::batch::Answers;
use super::outlet::{Outgoing, Outlet};
use super::request::{Request, check_version, read_object};
use crate::keys;
use crate::site::check_site;
use crate::wire::{
    self, Message, RpcError, STATELESS, VERSION_KEY, WITH_BATCHES, headers, known_revision,
    salvaged_id,
};

/// How long a client, and any proxy before it, is left without a byte.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// Why a message is no request that can be served, after its id.
type Unreadable = (Value, RpcError);
type Answer = Response<BoxBody<Bytes, Infallible>>;

/// A [`Gateway`] that speaks Streamable HTTP. Clones are cheap.
///
/// It keeps no sessions, so any instance of a server can answer any request. It refuses a body of
/// more than 16 MiB. So that no web page can use it, it also refuses a request that has an `Origin`,
/// or whose `Host` is not `localhost`, `127.0.0.1`, `[::1]` or [allowed](Self::allow_host).
///
/// It authenticates nobody: that is the job of the gateway's [`Callers`](crate::Callers).
#[derive(Clone)]
#[must_use]
pub struct HttpService {
    gateway: Gateway,
    /// `None` if neither `Host` nor `Origin` is checked.
    hosts: Option<Arc<Vec<String>>>,
}

impl Gateway {
    /// This gateway as a tower service, to mount in a web server such as axum.
    pub fn http_service(&self) -> HttpService {
        let loopback = ["localhost", "127.0.0.1", "[::1]"].map(String::from);
        HttpService { gateway: self.clone(), hosts: Some(Arc::new(loopback.into())) }
    }

    /// A proxy that has judged a call by its headers must have seen the arguments that run.
    pub(super) async fn check_mirrored_arguments(
        &self,
        turn: &Turn,
        tool: &ToolName,
        request: &Request,
    ) -> Result<(), OperationError> {
        let Some(head) = request.extensions.get::<Parts>().filter(|_| request.is_stateless())
        else {
            return Ok(());
        };
        let Some(listed) = turn.listed_tool(tool).await else { return Ok(()) };
        let schema = &listed.definition().input_schema;
        let mirrors = headers::of_arguments(schema, request.params.get("arguments"));
        let Err(mismatch) = headers::check(&head.headers, &mirrors) else { return Ok(()) };

        let mut verdict = GateVerdict::new(Label::literal("mcp"), ReasonCode::InvalidRequest);
        verdict.tool = Some(tool.clone());
        self.kernel.record_gate(turn.context(), verdict).await?;
        Err(OperationError::from(ReasonCode::InvalidRequest).with_detail(keys::ERROR, mismatch))
    }
}

impl HttpService {
    /// Also answers requests for `host`, such as `mcp.example.com` or `mcp.example.com:8443`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        if let Some(hosts) = &mut self.hosts {
            Arc::make_mut(hosts).push(host.into());
        }
        self
    }

    /// Accepts any `Host` and `Origin`. This is for a server that has checked both before a request
    /// gets here.
    pub fn without_host_and_origin_checks(self) -> Self {
        Self { hosts: None, ..self }
    }

    /// Answers one request.
    pub async fn handle<B>(&self, request: http::Request<B>) -> Response<BoxBody<Bytes, Infallible>>
    where
        B: Body<Data: Send, Error: fmt::Display> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        if let Some(refusal) = self.refusal_of(&head) {
            return refusal;
        }
        let body = Limited::new(body.map_err(|error| error.to_string()), MAX_MESSAGE_BYTES);
        let text = match body.collect().await {
            Ok(text) => text.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return plain(StatusCode::PAYLOAD_TOO_LARGE, "Send at most 16 MiB.");
            }
            Err(_) => return plain(StatusCode::BAD_REQUEST, "The body was cut short."),
        };

        // A client of that revision sends no header for it.
        let has_batches = stated_revision(&head).is_none_or(|it| it == WITH_BATCHES);
        let (outlet, notices) = Outlet::new();
        let gateway = self.gateway.clone();
        if let Some(batch) = has_batches.then(|| wire::batch(&text)).flatten() {
            let read =
                |text: &&RawValue| read_request(text.get().as_bytes(), &head, &outlet).transpose();
            let requests: Vec<_> = match batch {
                Ok(messages) => messages.iter().filter_map(read).collect(),
                Err(error) => return bad_request(&Value::Null, error),
            };
            return answer(Box::pin(respond_to_batch(gateway, requests)), notices).await;
        }
        let request = match read_request(&text, &head, &outlet) {
            Ok(Some(request)) => request,
            Ok(None) => return plain(StatusCode::ACCEPTED, ""),
            Err((id, error)) => return bad_request(&id, error),
        };
        drop(text);
        let work = async move {
            let outcome = gateway.respond(&request).await;
            (status_of(&outcome, &request), wire::answer(&request.id, outcome))
        };
        answer(Box::pin(work), notices).await
    }

    fn refusal_of(&self, head: &Parts) -> Option<Answer> {
        if self.hosts.as_ref().is_some_and(|hosts| !is_from_our_site(head, hosts)) {
            return Some(plain(StatusCode::FORBIDDEN, "That Host or Origin is not allowed."));
        }
        if head.method != Method::POST {
            let mut refusal = plain(StatusCode::METHOD_NOT_ALLOWED, "Send each message with POST.");
            refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            return Some(refusal);
        }
        // No web page can send this type to another site unasked.
        let kind = head.headers.get(CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
        let is_json = kind.is_some_and(|kind| kind.starts_with(b"application/json"));
        (!is_json).then(|| plain(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send application/json."))
    }
}

/// There is none for a notification or an answer.
fn read_request(
    text: &[u8],
    head: &Parts,
    outlet: &Outlet,
) -> Result<Option<Arc<Request>>, Unreadable> {
    let message =
        Message::parse(text).map_err(|error| (salvaged_id(text).unwrap_or_default(), error))?;
    let Message::Request { id, method, params } = message else { return Ok(None) };
    let (params, _) = read_object(params).map_err(|error| (id.clone(), error))?;
    let mut request = Request::new(id, method, params, outlet.clone());
    check_headers(head, &request)
        .and_then(|()| request.check_meta())
        .map_err(|error| (request.id.clone(), error))?;
    request.agreed = stated_revision(head).and_then(known_revision).filter(|it| *it != STATELESS);
    request.extensions.insert(head.clone());
    Ok(Some(Arc::new(request)))
}

/// One at a time, since a server counts the batch as one request of its caller's.
async fn respond_to_batch(
    gateway: Gateway,
    requests: Vec<Result<Arc<Request>, Unreadable>>,
) -> (StatusCode, String) {
    let mut answers = Answers::default();
    for request in requests {
        match request {
            Ok(request) => answers.add(&request.id, gateway.respond(&request).await),
            Err((id, error)) => answers.add(&id, Err(error)),
        }
    }
    answers.into_text().map_or((StatusCode::ACCEPTED, String::new()), |text| (StatusCode::OK, text))
}

/// The answer is plain JSON, unless there is a notice or a long wait before it.
async fn answer(
    mut work: BoxFuture<'static, (StatusCode, String)>,
    mut notices: mpsc::UnboundedReceiver<Outgoing>,
) -> Answer {
    let first = tokio::select! {
        done = &mut work => Ok(done),
        Some(notice) = notices.recv() => Err(Some(notice)),
        () = sleep(LONGEST_SILENCE) => Err(None),
    };
    let (first, work): (_, BoxFuture<'static, _>) = match first {
        Ok((status, text)) if notices.is_empty() => return json(status, text),
        Ok(done) => (None, Box::pin(async { done })),
        Err(notice) => (notice, work),
    };
    event_stream(first, notices, AbortOnDropHandle::new(tokio::spawn(async { work.await.1 })))
}

fn stated_revision(head: &Parts) -> Option<&str> {
    head.headers.get(headers::VERSION).map(|it| it.to_str().unwrap_or_default())
}

fn is_from_our_site(head: &Parts, hosts: &[String]) -> bool {
    let is_allowed = |named: &Authority| {
        hosts.iter().any(|host| *named == **host || named.host().eq_ignore_ascii_case(host))
    };
    check_site(&head.headers, &head.uri, &[], is_allowed).is_ok()
}

fn check_headers(head: &Parts, request: &Request) -> Result<(), RpcError> {
    let stated = stated_revision(head);
    let version = request.meta(VERSION_KEY).and_then(Value::as_str);
    if version.is_some() {
        headers::check(&head.headers, &[(headers::VERSION, version.map(String::from))])?;
    } else if stated == Some(STATELESS) && request.method != "initialize" {
        return Err(RpcError::invalid_params(format!("`_meta` lacks {VERSION_KEY}")));
    }
    stated.map_or(Ok(()), |stated| check_version(&stated.into()))?;
    let mut mirrors = headers::of_request(&request.method, &request.params);
    // An older client need not send them, but those that it sends must be true.
    mirrors.retain(|(name, _)| request.is_stateless() || head.headers.contains_key(name));
    headers::check(&head.headers, &mirrors)
}

fn status_of(outcome: &Result<String, RpcError>, request: &Request) -> StatusCode {
    match outcome.as_ref().err().map(|error| error.code) {
        Some(RpcError::HEADER_MISMATCH | RpcError::UNSUPPORTED_VERSION) => StatusCode::BAD_REQUEST,
        Some(RpcError::MISSING_CAPABILITY) if request.is_stateless() => StatusCode::BAD_REQUEST,
        Some(RpcError::METHOD_NOT_FOUND) if request.is_stateless() => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

/// Sends each notice, and then the answer. Dropping the body cancels the request.
fn event_stream(
    first: Option<Outgoing>,
    notices: mpsc::UnboundedReceiver<Outgoing>,
    answer: AbortOnDropHandle<String>,
) -> Answer {
    let event = |message: &str| format!("data: {message}\n\n");
    let events = stream::unfold(Some((first, notices, answer)), move |state| async move {
        let (first, mut notices, mut answer) = state?;
        let (text, is_last) = match first {
            Some(notice) => (event(&notice.text), false),
            None => tokio::select! {
                biased;
                Some(notice) = notices.recv() => (event(&notice.text), false),
                answer = &mut answer => (event(&answer.ok()?), true),
                () = sleep(LONGEST_SILENCE) => (":\n\n".to_owned(), false),
            },
        };
        Some((Ok(Frame::data(text.into())), (!is_last).then_some((None, notices, answer))))
    });
    let mut response = Response::new(BodyExt::boxed(StreamBody::new(events)));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

fn bad_request(id: &Value, error: RpcError) -> Answer {
    json(StatusCode::BAD_REQUEST, wire::answer(id, Err::<Value, _>(error)))
}

fn json(status: StatusCode, message: String) -> Answer {
    let mut response = plain(status, message);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn plain(status: StatusCode, body: impl Into<Bytes>) -> Answer {
    let mut response = Response::new(Full::new(body.into()).boxed());
    *response.status_mut() = status;
    response
}

impl<B> Service<http::Request<B>> for HttpService
where
    B: Body<Data: Send, Error: fmt::Display> + Send + 'static,
{
    type Response = Response<BoxBody<Bytes, Infallible>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(service.handle(request).await) })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}
