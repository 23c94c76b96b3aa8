//! Work that takes too long for a page to wait for.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sharedos_host::Result;
use sharedos_ports::Timestamp;

/// When the work ended, and how.
pub(super) type Finished<T> = (Timestamp, Result<T>);

/// There is none until a page asks, and it is empty while the work runs.
type Attempt<T> = Option<Arc<OnceLock<Finished<T>>>>;

pub(super) struct Slow<T>(Mutex<Attempt<T>>);

impl<T: Clone + Send + Sync + 'static> Slow<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The result, if there is one yet. It starts `work` unless that has been done.
    pub(super) fn get(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Option<Finished<T>> {
        let start = || {
            let result = Arc::new(OnceLock::new());
            let place = Arc::clone(&result);
            tokio::spawn(async move {
                let outcome = work.await;
                place.get_or_init(|| (Timestamp::now(), outcome));
            });
            result
        };
        self.0.lock().get_or_insert_with(start).get().cloned()
    }

    /// Has the next page start the work again, unless it is still running.
    pub(super) fn forget(&self) {
        self.0.lock().take_if(|attempt| attempt.get().is_some());
    }
}
