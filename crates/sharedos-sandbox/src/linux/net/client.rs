//! The connections that come from inside the sandbox, and how they end.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use super::passage::Passage;
use super::slots::Slots;
use crate::linux::accept;

/// All the connections of one process. Dropping it closes them.
pub(super) struct Clients {
    pub(super) gate: Arc<Gate>,
    slots: Arc<Slots>,
    closing: CancellationToken,
}

/// One connection. It keeps its slot for as long as any of its tasks runs.
#[derive(Clone)]
pub(super) struct Client {
    pub(super) gate: Arc<Gate>,
    pub(super) slots: Arc<Slots>,
    closing: CancellationToken,
    _slot: Arc<OwnedSemaphorePermit>,
}

impl Clients {
    pub(super) fn new(gate: Arc<Gate>) -> Self {
        Self { gate, slots: Arc::new(Slots::new()), closing: CancellationToken::new() }
    }

    /// Runs `serve` as a task for each connection to `listener`. It never returns.
    pub(super) async fn accept<Serving: Future<Output = ()> + Send + 'static>(
        &self,
        listener: TcpListener,
        serve: impl Fn(Client, TcpStream) -> Serving,
    ) {
        loop {
            let stream = accept::next(|| listener.accept()).await;
            if stream.set_nodelay(true).is_ok() {
                let client = Client {
                    _slot: Arc::new(self.slots.take().await),
                    gate: self.gate.clone(),
                    slots: self.slots.clone(),
                    closing: self.closing.child_token(),
                };
                client.spawn(serve(client.clone(), stream));
            }
        }
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

impl Client {
    /// Runs `traffic` as a task for as long as `passage` is allowed, and closes the client after that.
    pub(super) fn carry(&self, passage: Passage, traffic: impl Future + Send + 'static) {
        let client = self.clone();
        self.spawn(async move {
            tokio::select! {
                biased;
                () = client.gate.until_refused(passage) => client.closing.cancel(),
                _ = traffic => {}
            }
        });
    }

    /// Runs `task` until it ends or the client is closed.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let client = self.clone();
        tokio::spawn(async move {
            client.closing.run_until_cancelled(task).await;
            drop(client);
        });
    }
}
