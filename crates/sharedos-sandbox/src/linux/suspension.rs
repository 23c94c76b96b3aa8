//! Stops this process as a shell's job, and every sandbox that it supervises along with it.
//!
//! A stopped supervisor hears of no revocation. So the sandboxes stop before it does, and each goes on
//! only when all that it has open has been decided again.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use nix::sys::signal::{Signal::SIGSTOP, raise};
use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_current_process_group};
use tokio::time::timeout;

use super::barrier::Barrier;
use super::launch::Brake;
use super::processes::Stat;

const RECORD_WAIT: Duration = Duration::from_secs(1);

static SANDBOXES: Mutex<Vec<Weak<Member>>> = Mutex::new(Vec::new());

/// A sandbox that stops with this process, for as long as this is kept.
pub(super) struct Member {
    brake: Brake,
    barrier: Arc<Barrier>,
}

impl Member {
    pub(super) fn enrol(brake: Brake, barrier: Arc<Barrier>) -> Arc<Self> {
        let member = Arc::new(Self { brake, barrier });
        let mut sandboxes = SANDBOXES.lock();
        sandboxes.retain(|it| it.strong_count() > 0);
        sandboxes.push(Arc::downgrade(&member));
        member
    }

    /// One that may not go on stays stopped, until its supervision ends it.
    async fn resume(self: Arc<Self>) -> io::Result<()> {
        self.barrier.process.reload().await;
        self.barrier.review_patiently().await?;
        match self.barrier.process.ended().now_or_never() {
            Some(()) => Ok(()),
            None => self.brake.release(),
        }
    }
}

/// Every sandbox of this process, stopped.
pub(super) struct Suspension(Vec<Arc<Member>>);

impl Suspension {
    pub(super) async fn begin() -> Self {
        let members: Vec<_> = SANDBOXES.lock().iter().filter_map(Weak::upgrade).collect();
        for member in &members {
            // A failure closes the sandbox's socket, which ends it.
            drop(member.brake.apply().await);
        }
        for member in &members {
            // The record is then whole meanwhile, and is not being written when we stop.
            drop(timeout(RECORD_WAIT, member.barrier.process.record(Vec::new())).await);
        }
        Self(members)
    }

    pub(super) fn end(self) {
        for member in self.0 {
            tokio::spawn(member.resume());
        }
    }
}

/// Whether a shell is there to continue this process's group, if that stops.
pub(super) fn is_a_job() -> bool {
    let Some(own) = Stat::of(getpid().as_raw_pid()) else { return false };
    let mut ancestors = std::iter::successors(Stat::of(own.parent), |it| Stat::of(it.parent));
    ancestors.find(|it| it.group != own.group).is_some_and(|it| it.session == own.session)
}

/// Stops the whole job, and returns when it is continued. This process catches `SIGTSTP`.
pub(super) fn stop_this_job() {
    // Neither can fail, since a process may always signal itself.
    let _ = kill_current_process_group(Signal::TSTP);
    let _ = raise(SIGSTOP);
}
