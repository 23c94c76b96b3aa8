//! How many connections a process may have, and which gives way when it wants more.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// Further connections wait until one of these ends or gives way.
pub(super) const MAX_CONNECTIONS: usize = 256;
/// How often a connection that waits asks for another to give way.
const ASKING_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Places {
    free: Arc<Semaphore>,
    wanted: Notify,
}

impl Places {
    pub(super) fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(MAX_CONNECTIONS)), wanted: Notify::new() }
    }

    pub(super) async fn take(&self) -> OwnedSemaphorePermit {
        loop {
            if self.are_all_taken() {
                self.wanted.notify_one();
            }
            let taking = Arc::clone(&self.free).acquire_owned();
            if let Ok(Ok(place)) = timeout(ASKING_INTERVAL, taking).await {
                return place;
            }
        }
    }

    /// Returns when the caller should give up its place. Callers are asked in the order they came.
    pub(super) async fn until_wanted(&self) {
        loop {
            self.wanted.notified().await;
            // Whoever asked may have found a place since.
            if self.are_all_taken() {
                return;
            }
        }
    }

    fn are_all_taken(&self) -> bool {
        self.free.available_permits() == 0
    }
}
