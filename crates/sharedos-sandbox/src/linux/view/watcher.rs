//! Tells the operating system what to drop from its caches.
//!
//! A notice waits for locks that a request in progress may hold. So none is sent from the thread that
//! answers requests, or while the state is locked.

use std::ffi::OsStr;
use std::io::PipeReader;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use fuser::INodeNo;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::Inotify;
use parking_lot::Mutex;

use super::review::Scope;
use super::state::State;

/// The rest after each review, so that a burst of changes is taken in at once.
const PAUSE: Duration = Duration::from_millis(10);
/// Edits this close together can leave a file with the same change time, on the coarsest file systems.
const CLOCK_TICK: Duration = Duration::from_secs(2);

pub(super) struct Watcher {
    state: Arc<Mutex<State>>,
    inotify: Option<Arc<Inotify>>,
    /// It stays locked through a review, so whoever comes next knows that all before it is done.
    reviewing: Mutex<()>,
}

impl Watcher {
    pub(super) fn new(state: Arc<Mutex<State>>) -> Self {
        let inotify = state.lock().nodes.inotify.clone();
        Self { state, inotify, reviewing: Mutex::default() }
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

    /// Whether every reported edit has been taken in, and the file's cached pages are known to be
    /// right. It sends no notice, so any thread may ask.
    pub(super) fn is_up_to_date(&self, number: INodeNo) -> bool {
        let has_reports = self.inotify.as_ref().is_some_and(|inotify| {
            poll(&mut [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(0)
        });
        // In this order, since a review takes the reports before it acts on them.
        !has_reports && !self.reviewing.is_locked() && self.is_unchanged_since_refresh(number)
    }

    /// Takes in the reported edits, and drops the file's pages unless they are known to be right.
    /// Reports are not enough for that: an edit can hide among the process's own.
    pub(super) fn bring_up_to_date(&self, number: INodeNo) {
        self.catch_up(Scope::Edits);
        if self.is_unchanged_since_refresh(number) {
            return;
        }
        let Some(notifier) = self.state.lock().notifier.clone() else { return };
        let now = SystemTime::now();
        let is_settled =
            |at: &SystemTime| now.duration_since(*at).is_ok_and(|age| age > CLOCK_TICK);
        let settled_change = self.change_time(number).filter(is_settled);
        // A notice fails only if there is nothing left to drop.
        let _ = notifier.inval_inode(number, 0, 0);
        if let Ok(node) = self.state.lock().nodes.get_mut(number) {
            node.refreshed_at_change = settled_change;
        }
    }

    fn is_unchanged_since_refresh(&self, number: INodeNo) -> bool {
        let refreshed = self.state.lock().nodes.get(number).map(|node| node.refreshed_at_change);
        matches!(refreshed, Ok(Some(at)) if self.change_time(number) == Some(at))
    }

    /// The change time that the file has on the host now.
    fn change_time(&self, number: INodeNo) -> Option<SystemTime> {
        let mut state = self.state.lock();
        state.locate(number).ok()?;
        Some(state.nodes.get(number).ok()?.attributes.ctime)
    }

    pub(super) fn catch_up(&self, scope: Scope) {
        let _reviewing = self.reviewing.lock();
        let Some(notifier) = self.state.lock().notifier.clone() else { return };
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
