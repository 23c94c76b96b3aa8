//! A future of the kernel's, which the caller's own thread polls.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::exchange::{Answer, Ceiling, Exchange, Step, Ticket};
use crate::process::{Lease, Process};

/// Something that a kernel, a tenant or a session has begun. Nothing happens until its first
/// [`step`](Self::step).
///
/// To stop it, [`cancel`](Self::cancel) it and step on to its end. If it is dropped first it ends in the
/// background, where the store still gets its record but no port of the program is called.
pub struct Operation {
    exchange: Arc<Exchange>,
    progress: Mutex<Progress>,
}

enum Progress {
    Running(Work),
    /// Its last step, until that has been taken.
    Ended(Option<Step>),
}

struct Work {
    future: BoxFuture<'static, Step>,
    process: Arc<Process>,
}

impl Operation {
    /// An operation of the kernel that holds `lease`, which returns what `work` gives.
    pub(crate) fn returning<F>(lease: &Lease, work: impl FnOnce(Arc<Exchange>) -> F) -> Result<Self>
    where
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        Self::new(lease, |exchange| {
            let work = work(exchange);
            async move { work.await.map_or_else(Step::Raise, Step::Return) }
        })
    }

    /// An operation whose last step is what `work` gives.
    pub(crate) fn new<F>(lease: &Lease, work: impl FnOnce(Arc<Exchange>) -> F) -> Result<Self>
    where
        F: Future<Output = Step> + Send + 'static,
    {
        lease.check()?;
        let process = Process::current()?;
        let tasks = process.resources(lease).tasks.clone();
        let exchange = Arc::<Exchange>::default();
        let future = Box::pin(tasks.track_future(work(Arc::clone(&exchange))));
        Ok(Self { exchange, progress: Mutex::new(Progress::Running(Work { future, process })) })
    }

    /// An operation that belongs to no kernel, so that closing one does not wait for it.
    pub(crate) fn untracked(work: impl Future<Output = ()> + Send + 'static) -> Result<Self> {
        let future = Box::pin(async move {
            work.await;
            Step::Return(Value::Null)
        });
        let work = Work { future, process: Process::current()? };
        Ok(Self { exchange: Arc::default(), progress: Mutex::new(Progress::Running(work)) })
    }

    /// Goes on until the program has something to do. It never waits. A kernel that has a ceiling
    /// needs it at every step.
    pub fn step(&self, ceiling: Option<Ceiling>) -> Step {
        // Only an exit handler steps through the operation of another thread.
        let Some(mut progress) = self.progress.try_lock() else { return Step::Pending };
        loop {
            if let Some(step) = self.exchange.next_step() {
                return step;
            }
            let work = match &mut *progress {
                Progress::Running(work) => work,
                Progress::Ended(last) => {
                    let ended = || Step::Raise(Error::unavailable("the operation has been ended"));
                    return last.take().unwrap_or_else(ended);
                }
            };
            if work.process.is_inherited() {
                return Step::Raise(Error::unavailable("the process forked during this operation"));
            }
            self.exchange.take_wake();
            if let Poll::Ready(last) = self.poll(work, ceiling.clone()) {
                *progress = Progress::Ended(Some(self.with_cause(last)));
            } else {
                return self.exchange.next_step().unwrap_or(Step::Pending);
            }
        }
    }

    fn poll(&self, Work { future, process }: &mut Work, ceiling: Option<Ceiling>) -> Poll<Step> {
        let _entered = process.handle.enter();
        let waker = Waker::from(Arc::clone(&self.exchange));
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        let polled = catch_unwind(AssertUnwindSafe(|| self.exchange.enter(ceiling, poll)));
        polled.unwrap_or_else(|_| {
            Poll::Ready(Step::Raise(Error::unavailable("SharedOS panicked; please report this")))
        })
    }

    /// An outage says only which fact is missing. The programmer needs to know why.
    fn with_cause(&self, last: Step) -> Step {
        match last {
            Step::Raise(error) if error.kind() == ErrorKind::Unavailable => {
                Step::Raise(self.exchange.first_report().into_iter().fold(error, Error::with_note))
            }
            last => last,
        }
    }

    /// Answers a [`Step::Run`] or a [`Step::Ask`], and wakes the operation.
    pub fn answer(&self, ticket: Ticket, answer: Answer) {
        self.exchange.answer(ticket, answer);
    }

    /// Asks it to end soon, as `interrupted` if it is a call. While a function runs, cancel that
    /// instead and answer with how it ended, so that the record tells what really happened.
    pub fn cancel(&self) {
        self.exchange.cancel.cancel();
    }

    /// Leaves it to end in the background, as dropping it does.
    pub fn abandon(&self) {
        let Some(mut progress) = self.progress.try_lock() else { return };
        let left = std::mem::replace(&mut *progress, Progress::Ended(None));
        let Progress::Running(Work { future, process }) = left else { return };
        if process.is_inherited() {
            // It belongs to the parent, which will finish it.
            return std::mem::forget(future);
        }
        self.exchange.abandon();
        process.handle.clone().spawn(async move {
            future.await;
            drop(process);
        });
    }

    /// After [`Step::Pending`], blocks until another step is due or `patience` runs out. It returns
    /// whether one is due.
    pub fn wait(&self, patience: Duration) -> bool {
        self.exchange.wait(patience)
    }

    /// After [`Step::Pending`], has `waker` woken once, from any thread, when another step is due.
    pub fn when_woken(&self, waker: Waker) {
        self.exchange.when_woken(waker);
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").finish_non_exhaustive()
    }
}
