//! Work that takes too long for a page to wait for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_host::Result;
use sharedos_ports::Timestamp;

/// When the work ended, and how.
pub(super) type Finished<T> = (Timestamp, Result<T>);

pub(super) struct Slow<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    /// The latest result, and how long it took.
    last: Option<(Finished<T>, Duration)>,
    is_running: bool,
}

impl<T> Default for Slow<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { last: None, is_running: false })))
    }
}

impl<T: Clone + Send + 'static> Slow<T> {
    /// The result, if there is one yet. It starts `work` unless that has been done.
    pub(super) fn get(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Option<Finished<T>> {
        self.get_recent(|_| Duration::MAX, work)
    }

    /// As [`get`](Self::get), and a success is renewed in the background once it is older than
    /// `lifetime` says for work that took so long. A failure stays until someone has seen to it.
    pub(super) fn get_recent(
        &self,
        lifetime: impl Fn(Duration) -> Duration,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Option<Finished<T>> {
        let mut state = self.0.lock();
        let is_due = state.last.as_ref().is_none_or(|((at, result), took)| {
            result.is_ok() && at.saturating_add(lifetime(*took)) <= Timestamp::now()
        });
        if is_due && !state.is_running {
            state.is_running = true;
            let (shared, began) = (Arc::clone(&self.0), Instant::now());
            tokio::spawn(async move {
                let result = work.await;
                let last = Some(((Timestamp::now(), result), began.elapsed()));
                *shared.lock() = State { last, is_running: false };
            });
        }
        state.last.as_ref().map(|(finished, _)| finished.clone())
    }

    /// Has the next page wait for a new result.
    pub(super) fn forget(&self) {
        self.0.lock().last = None;
    }
}
