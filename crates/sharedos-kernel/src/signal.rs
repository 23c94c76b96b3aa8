//! A flag that can be awaited. Every operation has two, so it is lighter than a cancellation token.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    awaited: AtomicBool,
    waiters: Notify,
}

impl Signal {
    pub(crate) fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        if self.awaited.load(Ordering::SeqCst) {
            self.waiters.notify_waiters();
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub(crate) async fn raised(&self) {
        // In this order, either `raise` sees a waiter or this sees the flag.
        let woken = self.waiters.notified();
        self.awaited.store(true, Ordering::SeqCst);
        if !self.is_raised() {
            woken.await;
        }
    }

    /// Runs `work` to its end, and raises the signal if `cause` comes first.
    pub(crate) async fn raise_on<T>(
        &self,
        cause: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            () = cause => self.raise(),
            done = &mut work => return done,
        }
        work.await
    }
}
