//! Lets an operation finish its record after its caller has gone.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Runs `work` in the caller's task. If the caller drops it first, `on_drop` is cancelled and the
/// rest runs as one of `tasks`, so no charge or record is ever cut off half-way.
pub(crate) fn detach<F: Future<Output: Send> + Send + 'static>(
    tasks: &TaskTracker,
    on_drop: Option<CancellationToken>,
    work: F,
) -> Detachable<F> {
    Detachable { work: Some(Box::pin(work)), runtime: None, on_drop, tasks: tasks.clone() }
}

pub(crate) struct Detachable<F: Future<Output: Send> + Send + 'static> {
    work: Option<Pin<Box<F>>>,
    /// Known once the work has had to wait. Until then nothing is half done.
    runtime: Option<Handle>,
    on_drop: Option<CancellationToken>,
    tasks: TaskTracker,
}

impl<F: Future<Output: Send> + Send + 'static> Future for Detachable<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        // Taken out while it runs, so that a future which unwound is never resumed.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let poll = work.as_mut().poll(task);
        if poll.is_pending() {
            self.work = Some(work);
            if self.runtime.is_none() {
                self.runtime = Handle::try_current().ok();
            }
        }
        poll
    }
}

impl<F: Future<Output: Send> + Send + 'static> Drop for Detachable<F> {
    fn drop(&mut self) {
        if let (Some(work), Some(runtime)) = (self.work.take(), &self.runtime) {
            if let Some(token) = &self.on_drop {
                token.cancel();
            }
            self.tasks.spawn_on(work, runtime);
        }
    }
}
