//! Tells the operating system what to drop from its caches.
//!
//! A notice waits for locks that a request in progress may hold. So none is sent from the thread that
//! answers requests, or while the state is locked.

use std::ffi::OsStr;
use std::io::PipeReader;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fuser::Notifier;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::Inotify;
use parking_lot::Mutex;

use super::review::Scope;
use super::state::State;

/// The rest after each review, so that a burst of changes is taken in at once.
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Watcher {
    state: Arc<Mutex<State>>,
    inotify: Option<Arc<Inotify>>,
    /// It stays locked through a review, so whoever comes next knows that all before it is done.
    notifier: Mutex<Notifier>,
}

impl Watcher {
    pub(super) fn new(state: Arc<Mutex<State>>, notifier: Notifier) -> Self {
        let inotify = state.lock().nodes.inotify.clone();
        Self { state, inotify, notifier: Mutex::new(notifier) }
    }

    /// Follows the host's edits until the other end of `stopped` is closed.
    pub(super) fn run(&self, stopped: &PipeReader) {
        let Some(inotify) = &self.inotify else { return };
        loop {
            let mut sources =
                [stopped.as_fd(), inotify.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let waited = poll(&mut sources, PollTimeout::NONE);
            let [stop, _] = &sources;
            if waited != Err(Errno::EINTR) && stop.any() != Some(false) {
                return;
            }
            self.catch_up(Scope::Edits);
            thread::sleep(PAUSE);
        }
    }

    pub(super) fn catch_up(&self, scope: Scope) {
        let notifier = self.notifier.lock();
        let outdated = {
            let mut state = self.state.lock();
            let mut events = Vec::new();
            while let Some(Ok(more)) = self.inotify.as_ref().map(|inotify| inotify.read_events()) {
                events.extend(more);
            }
            state.review(events, scope)
        };
        // A notice fails only if there is nothing left to drop.
        for name in outdated.names {
            let text = OsStr::new(name.segment.as_str());
            // Expiry spares a working folder that turns out to be there still. Linux has it from 6.2.
            if notifier.expire_entry(name.folder, text).is_err() {
                let _ = notifier.inval_entry(name.folder, text);
            }
        }
        for number in outdated.nodes {
            let _ = notifier.inval_inode(number, 0, 0);
        }
    }
}
