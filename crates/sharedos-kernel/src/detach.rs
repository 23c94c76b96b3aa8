//! Lets an operation finish its record after its caller has gone.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use crate::signal::Signal;

/// Runs `work` in the caller's task. If the caller drops it first, `hung_up` is raised and the
/// rest runs as a task of its own, so no charge or record is ever cut off half-way.
pub(crate) struct Detachable<F: Future<Output: Send> + Send + 'static> {
    work: Option<Pin<Box<F>>>,
    runtime: Option<Handle>,
    hung_up: Arc<Signal>,
    tasks: TaskTracker,
}

impl<F: Future<Output: Send> + Send + 'static> Detachable<F> {
    pub(crate) fn new(work: F, hung_up: Arc<Signal>, tasks: TaskTracker) -> Self {
        Self { work: Some(Box::pin(work)), runtime: None, hung_up, tasks }
    }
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
            self.hung_up.raise();
            self.tasks.spawn_on(work, runtime);
        }
    }
}
