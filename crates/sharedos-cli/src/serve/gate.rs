//! What every request must pass before it is routed.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use sharedos_http::ApiError;
use sharedos_kernel::{GateVerdict, Kernel};
use sharedos_ports::{AccessContext, Label, ReasonCode};
use tokio::sync::Semaphore;

use super::callers::{Caller, authenticate};
use crate::host::Host;

const MAX_IN_FLIGHT: usize = 512;

/// The address at which a connection reached us.
#[derive(Clone, Copy)]
pub(super) struct Reached(pub(super) IpAddr);

pub(super) struct Gate {
    host: Host,
    kernel: Kernel,
    names: Vec<String>,
    in_flight: Arc<Semaphore>,
}

pub(super) async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let response = gate.pass(request, next).await.into_response();
    gate.host.metrics.iter().for_each(|metrics| metrics.answered(response.status()));
    response
}

/// The code of a refusal that the kernel had no part in. Asking for a route that does not exist is
/// no attempt on anything, and MCP clients do it as a matter of course.
fn unrecorded_refusal(response: &Response) -> Option<ReasonCode> {
    let no_route = [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED];
    if !response.status().is_client_error() || no_route.contains(&response.status()) {
        return None;
    }
    match response.extensions().get::<ApiError>() {
        Some(error) if error.is_from_kernel() => None,
        Some(error) => Some(error.code().clone()),
        None => Some(ReasonCode::InvalidRequest),
    }
}

impl Gate {
    pub(super) fn new(host: Host, kernel: Kernel, names: &[Authority]) -> Self {
        let names =
            names.iter().map(Authority::host).chain(["localhost"]).map(str::to_owned).collect();
        Self { host, kernel, names, in_flight: Semaphore::new(MAX_IN_FLIGHT).into() }
    }

    async fn pass(&self, request: Request, next: Next) -> Result<Response, ApiError> {
        let (mut head, body) = request.into_parts();
        self.check_site(&head)?;
        if ["/health", "/ready"].contains(&head.uri.path()) {
            return Ok(next.run(Request::from_parts(head, body)).await);
        }
        let busy = |_| {
            ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "overloaded",
                "Too many requests are running; try again.",
            )
        };
        let running = Arc::clone(&self.in_flight).try_acquire_owned().map_err(busy)?;
        let Caller { context, refusal } = authenticate(&self.host, &mut head).await?;
        let response = match refusal {
            Some(refusal) => refusal.into_response(),
            None => {
                head.extensions.insert(context.clone());
                next.run(Request::from_parts(head, body)).await
            }
        };
        if let Some(code) = unrecorded_refusal(&response) {
            self.record(&context, code).await;
        }
        // An event stream runs on after its head is sent, so the body holds the place.
        Ok(response.map(|body| Body::new(body.map_err(move |error| (error, &running).0))))
    }

    async fn record(&self, context: &AccessContext, code: ReasonCode) {
        let verdict = GateVerdict::new(Label::literal("http"), code);
        // The caller is refused either way, and the kernel reports an outage of the record.
        drop(self.kernel.record_gate(context, verdict).await);
    }

    /// Keeps out web pages of other sites, including one whose name has been pointed at us.
    fn check_site(&self, request: &Parts) -> Result<(), ApiError> {
        let host =
            request.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let reached = request.extensions.get::<Reached>().map(|it| it.0.to_canonical());
        let is_ours =
            |host: &Authority| match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
                Ok(address) if address.is_loopback() || Some(address) == reached => true,
                _ => self.names.iter().any(|name| name.eq_ignore_ascii_case(host.host())),
            };
        let host = host.filter(is_ours).ok_or_else(|| {
            ApiError::forbidden("That Host is not this server's; name it with --host.")
        })?;
        let same = |origin: &str| origin.split_once("://").is_some_and(|(_, site)| host == *site);
        match request.headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(same)) {
            true => Ok(()),
            false => Err(ApiError::forbidden("Requests from other origins are refused.")),
        }
    }
}
