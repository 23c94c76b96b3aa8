//! The requests that wait for an outage to end, or for a large file to be copied to the journal.
//!
//! Each waits on a thread of its own and holds no lock, so the view goes on answering others. Linux
//! lets no program die while the view owes it an answer, so a waiting request watches for that.

use std::sync::Arc;
use std::{fs, io, thread};

use nix::libc::SIGKILL;
use parking_lot::Mutex;
use sharedos_files::journal::Unkept;

use super::state::State;
use super::tree::Thread;
use crate::linux::pause::{Transient, Undecided};

/// Does `act` and sends its outcome, at once or when it no longer has to wait.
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
    let must_wait = outcome.as_ref().is_err_and(has_to_wait);
    let attached =
        must_wait.then(|| locked.judge.barrier().cloned().zip(locked.entry.clone())).flatten();
    drop(locked);
    let Some((barrier, entry)) = attached else { return send(outcome) };

    let state = Arc::clone(state);
    let wait = move || {
        let mut attempt = || loop {
            entry.copy_large_files();
            let mut state = state.lock();
            // The view may have passed to the next process.
            let outcome =
                if barrier.pause.has_ended() { Err(Undecided.into()) } else { act(&mut state) };
            if !outcome.as_ref().is_err_and(is_being_copied) {
                return outcome;
            }
        };
        send(match attempt() {
            Err(error) if error.is_undecided() => {
                barrier.pause.retry_blocking(|| !is_being_killed(asker), attempt)
            }
            outcome => outcome,
        });
    };
    // If no thread can be had, the dropped reply reports an error.
    let _ = thread::Builder::new().name("view-waiting".into()).spawn(wait);
}

pub(super) fn has_to_wait(error: &io::Error) -> bool {
    error.is_undecided() || is_being_copied(error)
}

fn is_being_copied(error: &io::Error) -> bool {
    Unkept::of(error) == Some(&Unkept::BeingCopied)
}

/// A fatal signal, and the exit of its program, both leave `SIGKILL` pending for a thread. FUSE's own
/// interrupt would not do, since it comes only once and for any signal.
fn is_being_killed(Thread(id): Thread) -> bool {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let pending = status.lines().find_map(|line| line.strip_prefix("SigPnd:"));
    let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    pending.is_some_and(|mask| mask & (1 << (SIGKILL - 1)) != 0)
}
