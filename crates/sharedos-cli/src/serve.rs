//! `sharedos serve`

mod callers;
mod gate;
mod listen;
pub(crate) mod metrics;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::{any, get};
use axum::{Json, Router, middleware};
use serde_json::{Value, json};
use sharedos_http::{Api, ApiError, read_body};
use sharedos_kernel::Kernel;
use sharedos_mcp::{Gateway, Servers};
use sharedos_ports::Timestamp;

use self::callers::Bearers;
use self::gate::Gate;
use self::listen::Listener;
use crate::args::Serve;
use crate::config::Source;
use crate::failure::Result;
use crate::host::{Host, Stale};
use crate::{show, signals};

pub(crate) async fn run(source: Source, options: Serve) -> Result {
    let listener = Listener::bind(&options).await?;
    let host =
        Host { metrics: Some(Arc::default()), ..Host::open(source, Stale::FailClosed).await? };
    let stop = signals::stop()?;
    let serve = async |kernel: &Kernel, servers: &Servers| {
        let gateway =
            Gateway::new(kernel.clone(), Bearers(host.clone())).with_servers(servers.clone());
        let app = router(&host, kernel, gateway.clone(), &options);
        // So that a first call of a server's tool is not told that there is none.
        servers.settle().await;
        note!("Listening on {}", listener.url()?);
        tokio::select! {
            () = listener.serve(app, async { stop.await; gateway.end_subscriptions() }) => Ok(()),
            never = prune(&host) => match never {},
        }
    };
    // The signal begins the drain, so it must not also cut the work short.
    let served = host.with_kernel_until(std::future::pending(), |_| true, serve);
    let served = served.await;
    host.store.close().await;
    served.map(drop)
}

fn router(host: &Host, kernel: &Kernel, gateway: Gateway, options: &Serve) -> Router {
    // The gate has checked them.
    let mcp = gateway.http_service().without_host_and_origin_checks();
    let mcp = async move |request: Request| {
        let (head, body) = request.into_parts();
        Ok::<_, ApiError>(
            mcp.handle(Request::from_parts(head, axum::body::Body::from(read_body(body).await?)))
                .await,
        )
    };
    Router::new()
        .route("/ready", get(ready))
        .route(
            "/metrics",
            get(async |State(host): State<Host>| {
                host.metrics.iter().map(|it| it.render()).collect::<String>()
            }),
        )
        .route("/mcp", any(mcp))
        .method_not_allowed_fallback(ApiError::method_not_allowed())
        .with_state(host.clone())
        .fallback_service(Api::new(kernel.clone(), Bearers(host.clone())).router())
        .layer(middleware::from_fn_with_state(
            Arc::new(Gate::new(host.clone(), kernel.clone(), &options.host)),
            gate::admit,
        ))
        .layer(middleware::from_fn(sharedos_http::frame))
}

/// Anyone may ask, so it says which part is down and not why, unless the store needs a restart.
async fn ready(State(host): State<Host>) -> (StatusCode, Json<Value>) {
    let store = tokio::time::timeout(Duration::from_secs(2), host.store.base())
        .await
        .is_ok_and(|it| it.is_ok());
    let version = host.live.rules().ok().map(|rules| rules.version().to_owned());
    let word = |up| if up { "ok" } else { "unavailable" };
    let up = store && version.is_some();
    let mut state = json!({
        "status": word(up),
        "store": word(store),
        "policy": word(version.is_some()),
        "policyVersion": version,
    });
    if let (Some(state), Some(notice)) = (state.as_object_mut(), host.store_notice()) {
        state.insert("reason".to_owned(), notice.into());
    }
    (if up { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(state))
}

async fn prune(host: &Host) -> std::convert::Infallible {
    loop {
        if let Err(error) = host.store.prune(Timestamp::now()).await {
            tracing::warn!("old records were not pruned: {}", show::safe(error));
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}
