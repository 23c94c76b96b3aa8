//! What every request must pass before it is routed.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sharedos_host::Host;
use sharedos_http::{ApiError, read_body_within};
use sharedos_kernel::{GateVerdict, Kernel};
use sharedos_mcp::{OtherSite, check_site};
use sharedos_ports::json::weigh;
use sharedos_ports::limits::MAX_JSON_VALUES;
use sharedos_ports::{AccessContext, Label, ReasonCode};

use crate::callers::{Caller, authenticate};
use crate::listen::Ends;
use crate::metrics::Metrics;
use crate::slots::{Slot, Slots};

pub(crate) struct Gate {
    host: Host,
    kernel: Kernel,
    metrics: Arc<Metrics>,
    host_names: Vec<String>,
    slots: Slots,
}

pub(crate) async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let response = gate.pass(request, next).await.into_response();
    gate.metrics.count_response(response.status());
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

/// Reads a body, and counts both its bytes and what they will take once they are parsed.
async fn read_within_share(body: Body, slot: &Slot) -> Result<Body, ApiError> {
    let bytes = read_body_within(body, |so_far| slot.occupy(so_far)).await?;
    // The route refuses one that is too large to parse, in its own words.
    slot.occupy(weigh(&bytes, MAX_JSON_VALUES).unwrap_or(0))?;
    Ok(bytes.into())
}

impl Gate {
    pub(crate) fn new(
        host: Host,
        kernel: Kernel,
        metrics: Arc<Metrics>,
        names: &[Authority],
    ) -> Self {
        let mut host_names: Vec<_> = names.iter().map(|name| name.host().to_owned()).collect();
        host_names.push("localhost".to_owned());
        Self { host, kernel, metrics, host_names, slots: Slots::new() }
    }

    async fn pass(&self, request: Request, next: Next) -> Result<Response, ApiError> {
        let (mut head, body) = request.into_parts();
        self.check_site(&head)?;
        if ["/health", "/ready"].contains(&head.uri.path()) {
            return Ok(next.run(Request::from_parts(head, body)).await);
        }
        let Caller { token, context, refusal } = authenticate(&self.host, &mut head).await?;
        let slot = self.slots.take(token)?;
        let body = match refusal {
            Some(refusal) => Err(refusal),
            None => read_within_share(body, &slot).await,
        };
        let response = match body {
            Err(refusal) => refusal.into_response(),
            Ok(body) => {
                head.extensions.insert(context.clone());
                head.extensions.insert(slot.clone());
                next.run(Request::from_parts(head, body)).await
            }
        };
        if let Some(code) = unrecorded_refusal(&response) {
            self.record(&context, code).await;
        }
        Ok(response.map(|body| slot.held_by(body)))
    }

    async fn record(&self, context: &AccessContext, code: ReasonCode) {
        let verdict = GateVerdict::new(Label::literal("http"), code);
        // The caller is refused either way, and the kernel reports an outage of the record.
        drop(self.kernel.record_gate(context, verdict).await);
    }

    fn check_site(&self, request: &Parts) -> Result<(), ApiError> {
        let is_ours = |host: &Authority| self.is_ours(host.host(), request);
        check_site(&request.headers, &request.uri, &["http", "https"], is_ours).map_err(|other| {
            ApiError::forbidden(match other {
                OtherSite::Host => "That Host is not this server's; name it with --host.",
                OtherSite::Origin => "Requests from other origins are refused.",
            })
        })
    }

    fn is_ours(&self, host: &str, request: &Parts) -> bool {
        let reached = request.extensions.get().map(|ends: &Ends| ends.ours.ip().to_canonical());
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() || Some(address) == reached => true,
            _ => self.host_names.iter().any(|name| name.eq_ignore_ascii_case(host)),
        }
    }
}
