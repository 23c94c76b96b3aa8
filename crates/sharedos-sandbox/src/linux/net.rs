//! The only ways in and out of the sandbox: an HTTP proxy, and granted ports of the loopback.
//!
//! The [`gate`] decides each connection, and says whether it stays an opaque tunnel. If it does not,
//! [`inside`] ends its TLS, [`request`] decides each request, and [`exchange`] carries that out.

mod addresses;
mod certificates;
mod cleaning;
mod client;
mod content;
mod credentials;
mod dial;
mod echo;
mod exchange;
mod gate;
mod graphql;
mod inside;
mod onlooker;
mod passage;
mod ports;
mod proxy;
mod refusal;
mod request;
mod settings;
mod slots;
mod splice;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::Arc;

use futures_util::future::join;
use tokio::net::TcpListener;

use self::client::Clients;
use self::gate::Gate;
pub(super) use self::onlooker::{Onlooker, listening_ports, make_watched_network};
pub(super) use self::ports::Loopback;
pub(super) use self::refusal::Refusal;
pub(crate) use self::settings::NetworkSettings;
pub(super) use self::trust::Trust;
use super::barrier::Barrier;

/// The network of one confined process.
pub(super) struct Network {
    pub(super) barrier: Arc<Barrier>,
    pub(super) settings: Arc<NetworkSettings>,
    /// Hosts whose first refusal files no request.
    pub(super) optional: Vec<String>,
}

impl Network {
    /// Serves the proxy on `proxy`, and joins each granted port of the sandbox's `loopback` to the
    /// machine's. It never returns, and dropping it closes every connection.
    ///
    /// It calls `on_ready` once the ports that are granted now are open. A program that starts
    /// before that can find them closed.
    pub(super) async fn serve(
        self,
        proxy: TcpListener,
        loopback: Arc<dyn Loopback>,
        on_ready: impl FnOnce(),
    ) {
        let gate = Gate::new(self.barrier, self.settings, &self.optional, addresses::resolve);
        let clients = Clients::new(gate);
        join(proxy::serve(proxy, &clients), ports::serve(&loopback, on_ready, &clients)).await;
    }
}
