//! What is served at each path.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::uri::Authority;
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde_json::{Value, json};
use sharedos_host::Host;
use sharedos_http::{Api, ApiError};
use sharedos_kernel::Kernel;
use sharedos_mcp::Gateway;

use crate::callers::TokenHolders;
use crate::gate::{self, Gate};
use crate::metrics::Metrics;

const READINESS_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) fn router(
    callers: &TokenHolders,
    kernel: &Kernel,
    gateway: &Gateway,
    metrics: Arc<Metrics>,
    host_names: &[Authority],
) -> Router {
    let host = &callers.host;
    let gate = Gate::new(host.clone(), kernel.clone(), Arc::clone(&metrics), host_names);
    // The gate has checked `Host` and `Origin`.
    let mcp_service = gateway.http_service().without_host_and_origin_checks();
    Router::new()
        .route("/ready", get(ready).with_state(host.clone()))
        .route("/metrics", get(render_metrics).with_state(metrics))
        .route_service("/mcp", mcp_service)
        .method_not_allowed_fallback(ApiError::method_not_allowed())
        .fallback_service(Api::new(kernel.clone(), callers.clone()).router())
        .layer(middleware::from_fn_with_state(Arc::new(gate), gate::admit))
        .layer(middleware::from_fn(sharedos_http::frame))
}

async fn render_metrics(State(metrics): State<Arc<Metrics>>) -> String {
    metrics.render()
}

/// Anyone may ask, so it says which part is down and not why, unless the store needs a restart.
async fn ready(State(host): State<Host>) -> (StatusCode, Json<Value>) {
    let store_answer = tokio::time::timeout(READINESS_TIMEOUT, host.is_store_up()).await;
    let is_store_up = store_answer.unwrap_or(false);
    let policy_version = host.policy_version().ok();
    let is_ready = is_store_up && policy_version.is_some();

    let word = |is_up| if is_up { "ok" } else { "unavailable" };
    let mut report = json!({
        "status": word(is_ready),
        "store": word(is_store_up),
        "policy": word(policy_version.is_some()),
        "policyVersion": policy_version,
    });
    if let Some(notice) = host.store_notice()
        && let Some(report) = report.as_object_mut()
    {
        report.insert("reason".to_owned(), notice.into());
    }
    let status = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(report))
}
