//! The only ways out of the sandbox: an HTTP proxy, and granted ports of the machine's loopback.

mod addresses;
mod client;
mod destination;
mod gate;
mod localhost;
mod outside;
mod proxy;
mod refusal;
mod slots;
mod splice;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join};
use tokio::net::TcpListener;

use self::client::Clients;
use self::gate::Gate;
use super::barrier::Barrier;

/// The network of one confined process.
pub(crate) struct Network {
    pub(crate) barrier: Arc<Barrier>,
    /// Hosts and ports that no grant opens: those of the store.
    pub(crate) never: Vec<(String, u16)>,
    /// Hosts whose first refusal files no request.
    pub(crate) optional: Vec<String>,
}

impl Network {
    /// Serves the proxy on `proxy`, and each granted port of `localhost` on a listener that
    /// `listen` makes inside the sandbox. It never returns, and dropping it closes every connection.
    ///
    /// It calls `on_ready` once the ports that are granted now are inside. A program that starts
    /// before that can find them closed.
    pub(crate) async fn serve(
        self,
        proxy: TcpListener,
        listen: impl Fn(u16) -> BoxFuture<'static, io::Result<TcpListener>> + Send + Sync + 'static,
        on_ready: impl FnOnce(),
    ) {
        let gate = Gate::new(self.barrier, &self.never, &self.optional, addresses::resolve);
        let clients = Clients::new(gate);
        join(proxy::serve(proxy, &clients), localhost::serve(listen, on_ready, &clients)).await;
    }
}
