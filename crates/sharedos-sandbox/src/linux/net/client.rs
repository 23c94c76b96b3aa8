//! The connections that come from inside the sandbox: how many there may be, and how they end.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::gate::{Gate, Passage};

/// Further connections wait until one of these ends.
pub(super) const MAX_CONNECTIONS: usize = 256;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// All the connections of one process. Dropping it closes them.
pub(super) struct Clients {
    pub(super) gate: Arc<Gate>,
    places: Arc<Semaphore>,
    closing: CancellationToken,
}

/// One connection. It keeps its place for as long as any of its tasks runs.
#[derive(Clone)]
pub(super) struct Client {
    pub(super) gate: Arc<Gate>,
    closing: CancellationToken,
    _place: Arc<OwnedSemaphorePermit>,
}

impl Clients {
    pub(super) fn new(gate: Arc<Gate>) -> Self {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        Self { gate, places, closing: CancellationToken::new() }
    }

    /// Runs `serve` as a task for each connection to `listener`. It never returns.
    pub(super) async fn accept<Serving: Future<Output = ()> + Send + 'static>(
        &self,
        listener: TcpListener,
        serve: impl Fn(Client, TcpStream) -> Serving,
    ) {
        loop {
            // Accepting fails when descriptors run out, and that passes.
            let Ok((stream, _)) = listener.accept().await else {
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            if let Ok(place) = self.places.clone().acquire_owned().await
                && stream.set_nodelay(true).is_ok()
            {
                let closing = self.closing.child_token();
                let client = Client { gate: self.gate.clone(), closing, _place: Arc::new(place) };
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

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let client = self.clone();
        tokio::spawn(async move {
            client.closing.run_until_cancelled(task).await;
            drop(client);
        });
    }
}
