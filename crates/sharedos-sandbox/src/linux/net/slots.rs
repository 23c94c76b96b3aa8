//! How many connections a process may have, and which gives way when it wants more.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// Further connections wait until one of these ends or gives way.
pub(super) const MAX_CONNECTIONS: usize = 256;
/// How often a connection that waits asks for another to give way.
const ASKING_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Slots {
    free: Arc<Semaphore>,
    wanted: Notify,
}

impl Slots {
    pub(super) fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(MAX_CONNECTIONS)), wanted: Notify::new() }
    }

    pub(super) async fn take(&self) -> OwnedSemaphorePermit {
        loop {
            if self.are_all_taken() {
                self.wanted.notify_one();
            }
            let taking = Arc::clone(&self.free).acquire_owned();
            if let Ok(Ok(slot)) = timeout(ASKING_INTERVAL, taking).await {
                return slot;
            }
        }
    }

    /// Returns when the caller should give up its slot. Callers are asked in the order they came.
    pub(super) async fn until_wanted(&self) {
        loop {
            self.wanted.notified().await;
            // Whoever asked may have found a slot since.
            if self.are_all_taken() {
                return;
            }
        }
    }

    fn are_all_taken(&self) -> bool {
        self.free.available_permits() == 0
    }
}
