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
use tokio::sync::Semaphore;

use super::callers::authenticate;
use crate::host::Host;

const MAX_IN_FLIGHT: usize = 512;

/// The address at which a connection reached us.
#[derive(Clone, Copy)]
pub(super) struct Reached(pub(super) IpAddr);

pub(super) struct Gate {
    host: Host,
    names: Vec<String>,
    in_flight: Arc<Semaphore>,
}

pub(super) async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let response = gate.pass(request, next).await.into_response();
    gate.host.metrics.iter().for_each(|metrics| metrics.answered(response.status()));
    response
}

impl Gate {
    pub(super) fn new(host: Host, names: &[Authority]) -> Self {
        let names =
            names.iter().map(Authority::host).chain(["localhost"]).map(str::to_owned).collect();
        Self { host, names, in_flight: Semaphore::new(MAX_IN_FLIGHT).into() }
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
        authenticate(&self.host, &mut head).await?;
        let response = next.run(Request::from_parts(head, body)).await;
        // An event stream runs on after its head is sent, so the body holds the place.
        Ok(response.map(|body| Body::new(body.map_err(move |error| (error, &running).0))))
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
