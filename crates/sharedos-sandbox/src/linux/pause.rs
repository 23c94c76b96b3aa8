//! Waiting out an outage, so that a short one only pauses a process.
//!
//! The kernel refuses at once, and records that. The sandbox keeps the refusal from the program and
//! asks again.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use sharedos_kernel::{Answer, Process};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

/// How long an outage is waited out, from its start.
pub(super) const PATIENCE: Duration = Duration::from_mins(1);
const STEP: Duration = Duration::from_millis(100);

/// The kernel could not decide. A program that is told so gets an I/O error.
#[derive(Debug, thiserror::Error)]
#[error("the grants, the rules or the record are unavailable")]
pub(super) struct Undecided;

impl From<Undecided> for io::Error {
    fn from(undecided: Undecided) -> Self {
        Self::other(undecided)
    }
}

pub(super) fn known(answer: Answer) -> io::Result<bool> {
    Ok(answer.known().ok_or(Undecided)?)
}

/// An error that may stand for an outage.
pub(super) trait Transient {
    fn is_undecided(&self) -> bool;
}

impl Transient for io::Error {
    fn is_undecided(&self) -> bool {
        self.get_ref().is_some_and(|cause| cause.is::<Undecided>())
    }
}

pub(super) struct Pause {
    process: Process,
    patience: Duration,
    ended: CancellationToken,
}

impl Pause {
    pub(super) fn new(process: Process, patience: Duration) -> Self {
        Self { process, patience, ended: CancellationToken::new() }
    }

    /// Fails all that waits, now and later. A process cannot die while the view owes it an answer.
    pub(super) fn end(&self) {
        self.ended.cancel();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    fn may_wait(&self, began: Instant) -> bool {
        let since = self.process.outage().map_or(began, |outage| outage.since.min(began));
        !self.has_ended() && since.elapsed() < self.patience
    }

    /// Makes `attempt` until it is decided, or the outage has lasted too long.
    pub(super) async fn retry<T, E: Transient, Attempt: Future<Output = Result<T, E>>>(
        &self,
        mut attempt: impl FnMut() -> Attempt,
    ) -> Result<T, E> {
        let began = Instant::now();
        let mut outcome = attempt().await;
        while outcome.as_ref().is_err_and(E::is_undecided) && self.may_wait(began) {
            tokio::time::sleep(STEP).await;
            if self.process.outage().is_none() {
                outcome = attempt().await;
            }
        }
        outcome
    }

    /// As [`retry`](Self::retry), for a `step` that blocks: each attempt is made off the runtime.
    pub(super) async fn retry_spawned<T: Send + 'static, E>(
        &self,
        step: impl Fn() -> Result<T, E> + Send + Sync + 'static,
    ) -> Result<T, E>
    where
        E: Transient + From<io::Error> + Send + 'static,
    {
        let step = Arc::new(step);
        let attempt = || {
            let step = Arc::clone(&step);
            async { spawn_blocking(move || step()).await.map_err(io::Error::from)? }
        };
        self.retry(attempt).await
    }

    /// As [`retry`](Self::retry), on this thread and after a first attempt that was undecided. It
    /// fails with `EINTR` once the answer is no longer wanted.
    pub(super) fn retry_blocking<T>(
        &self,
        is_wanted: impl Fn() -> bool,
        mut attempt: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        let began = Instant::now();
        let mut outcome = Err(Undecided.into());
        while outcome.as_ref().is_err_and(io::Error::is_undecided) && self.may_wait(began) {
            thread::sleep(STEP);
            if !is_wanted() {
                return Err(rustix::io::Errno::INTR.into());
            } else if self.process.outage().is_none() {
                outcome = attempt();
            }
        }
        outcome
    }
}
