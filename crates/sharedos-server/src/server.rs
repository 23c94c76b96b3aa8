//! The life of a server: start, serve, drain.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use sharedos_host::text::safe;
use sharedos_host::{Host, Running};
use sharedos_mcp::Gateway;
use tokio_util::sync::CancellationToken;

use crate::callers::TokenHolders;
use crate::listen::Listener;
use crate::metrics::Metrics;
use crate::routes::router;

const TIME_BETWEEN_PRUNINGS: Duration = Duration::from_hours(1);

/// A project's kernel and MCP servers, started and ready to answer.
#[derive(Debug)]
#[must_use]
pub struct Server {
    host: Host,
    running: Running,
    gateway: Gateway,
    closing: CancellationToken,
    routes: Router,
    listener: Listener,
}

impl Server {
    /// Builds the kernel, and waits briefly for the project's MCP servers.
    pub async fn start(host: Host, listener: Listener) -> sharedos_host::Result<Self> {
        let metrics = Arc::new(Metrics::default());
        let counting = Arc::clone(&metrics);
        let host = host.observed_by(move |event| counting.count_event(event));
        let running = host.start().await?;
        let closing = CancellationToken::new();
        let callers = TokenHolders { host: host.clone(), closing: closing.clone() };
        let gateway = Gateway::new(running.kernel.clone(), callers.clone())
            .with_approval_wait(host.settings().approval_wait)
            .with_servers(running.servers.clone());
        let routes = router(&callers, &running.kernel, &gateway, metrics, listener.host_names());

        // Wait for the servers, so that the first call finds their tools.
        running.servers.settle().await;
        Ok(Self { host, running, gateway, closing, routes, listener })
    }

    /// Serves until `stop`, lets the requests that have begun finish, and ends the MCP servers.
    /// The host is left open.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        let Self { host, running, gateway, closing, routes, listener } = self;
        let begin_to_drain = async {
            stop.await;
            gateway.end_subscriptions();
            closing.cancel();
        };
        tokio::select! {
            () = listener.serve(routes, begin_to_drain) => {}
            never = keep_pruning(&host) => match never {},
        }
        running.shut_down().await;
    }
}

async fn keep_pruning(host: &Host) -> Infallible {
    loop {
        if let Err(error) = host.prune().await {
            tracing::warn!("old records were not pruned: {}", safe(error));
        }
        tokio::time::sleep(TIME_BETWEEN_PRUNINGS).await;
    }
}
