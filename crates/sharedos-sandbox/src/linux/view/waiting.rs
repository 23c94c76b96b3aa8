//! The requests that wait for an outage to end.
//!
//! Each waits on a thread of its own and holds no lock, so the view goes on answering others. Linux
//! lets no program die while the view owes it an answer, so a waiting request watches for that.

use std::sync::Arc;
use std::{fs, io, thread};

use nix::libc::SIGKILL;
use parking_lot::Mutex;

use super::state::State;
use super::tree::Thread;
use crate::linux::pause::{Transient, Undecided};

/// Does `act` and sends its outcome, at once or when an outage is over.
///
/// `act` must change nothing before its last decision, since it may be done again.
pub(super) fn serve<T>(
    state: &Arc<Mutex<State>>,
    asker: Thread,
    mut act: impl FnMut(&mut State) -> io::Result<T> + Send + 'static,
    send: impl FnOnce(io::Result<T>) + Send + 'static,
) {
    let mut locked = state.lock();
    let outcome = act(&mut locked);
    let is_undecided = outcome.as_ref().is_err_and(io::Error::is_undecided);
    let barrier = is_undecided.then(|| locked.judge.barrier().cloned()).flatten();
    drop(locked);
    let Some(barrier) = barrier else { return send(outcome) };

    let state = Arc::clone(state);
    let wait = move || {
        let attempt = || {
            let mut state = state.lock();
            // The view may have passed to the next process.
            if barrier.pause.has_ended() { Err(Undecided.into()) } else { act(&mut state) }
        };
        send(barrier.pause.retry_blocking(|| !is_being_killed(asker), attempt));
    };
    // If no thread can be had, the dropped reply reports an error.
    let _ = thread::Builder::new().name("view-waiting".into()).spawn(wait);
}

/// A fatal signal, and the exit of its program, both leave `SIGKILL` pending for a thread. FUSE's own
/// interrupt would not do, since it comes only once and for any signal.
fn is_being_killed(Thread(id): Thread) -> bool {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let pending = status.lines().find_map(|line| line.strip_prefix("SigPnd:"));
    let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    pending.is_some_and(|mask| mask & (1 << (SIGKILL - 1)) != 0)
}
