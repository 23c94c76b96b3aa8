//! Keeps the operating system's caches in step with the host's edits and the process's authority.
//!
//! A notice waits for locks that a request in progress may hold. So none is sent from the thread that
//! answers requests, or while the state is locked, but for the two kinds that cannot wait: those that
//! expire attributes, and those that bring a file which has never been open.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fuser::INodeNo;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::Inotify;
use parking_lot::Mutex;

use super::notifier::Notifier;
use super::review::Outdated;
use super::state::State;
use crate::linux::helper::notify::Notice;

/// The rest after each review, so that a burst of changes is taken in at once.
const PAUSE: Duration = Duration::from_millis(10);
const RETRY_MILLISECONDS: u16 = 50;
/// How many nodes are reviewed before others get their turn at the state and the notifier.
const BATCH: usize = 512;

pub(super) struct Watcher {
    /// It is dropped before the state, which has its [late close](super::late_close).
    inotify: Option<Arc<Inotify>>,
    state: Arc<Mutex<State>>,
    notifier: Notifier,
    /// Each stays locked through its review, so whoever comes next knows that all before it is done.
    pub(super) reviewing_edits: Mutex<()>,
    reviewing_names: Mutex<()>,
}

impl Watcher {
    pub(super) fn new(state: Arc<Mutex<State>>, notifier: Notifier) -> Self {
        let inotify = state.lock().tree.nodes.watches.inotify.clone();
        let (reviewing_edits, reviewing_names) = Default::default();
        Self { inotify, state, notifier, reviewing_edits, reviewing_names }
    }

    /// Catches up after each report and each byte from `wakes`, until the other end of that is closed.
    pub(super) fn run(&self, mut wakes: PipeReader) {
        let mut has_failed = false;
        loop {
            let has_work_left = has_failed || !self.state.lock().unannounced.is_empty();
            let timeout = if has_work_left { RETRY_MILLISECONDS.into() } else { PollTimeout::NONE };
            let sources = [Some(wakes.as_fd()), self.inotify.as_ref().map(AsFd::as_fd)];
            let mut sources: Vec<_> = sources
                .into_iter()
                .flatten()
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
                .collect();
            // A signal only brings on a review that finds nothing.
            let _ = poll(&mut sources, timeout);
            let is_woken = sources.first().and_then(PollFd::any) == Some(true);
            if is_woken && matches!(wakes.read(&mut [0; 64]), Ok(0)) {
                return;
            }
            let outcome = self.catch_up();
            if let (Err(error), false) = (&outcome, has_failed) {
                tracing::warn!(%error, "the sandbox cannot be told of your edits");
            }
            has_failed = outcome.is_err();
            thread::sleep(PAUSE);
        }
    }

    /// Takes in the host's edits, and reviews every cached name if those are in doubt.
    pub(super) fn catch_up(&self) -> io::Result<()> {
        self.review_edits()?;
        let _reviewing = self.reviewing_names.lock();
        let numbers: Vec<_> = {
            let mut state = self.state.lock();
            let epoch = state.judge.epoch();
            if epoch.is_none() || state.names_epoch == epoch {
                return Ok(());
            }
            state.doubt_all_names();
            state.names_epoch = epoch;
            state.tree.nodes.all().map(|node| node.attributes.ino).collect()
        };
        for batch in numbers.chunks(BATCH) {
            let mut state = self.state.lock();
            if !state.judge.is_attached() {
                // The next process has it done afresh.
                state.names_epoch = None;
                return Ok(());
            }
            let outdated = state.review_nodes(batch);
            drop(state);
            self.tell(outdated).inspect_err(|_| self.state.lock().names_epoch = None)?;
        }
        Ok(())
    }

    fn review_edits(&self) -> io::Result<()> {
        let _reviewing = self.reviewing_edits.lock();
        let outdated = {
            let mut state = self.state.lock();
            let mut events = Vec::new();
            while let Some(Ok(more)) = self.inotify.as_ref().map(|inotify| inotify.read_events()) {
                events.extend(more);
            }
            state.review_edits(events)
        };
        self.tell(outdated)
    }

    fn tell(&self, outdated: Outdated) -> io::Result<()> {
        let sent = self.notifier.send(&outdated.notices);
        let mut state = self.state.lock();
        state.follow_moved_folders(outdated.moved_folders);
        let has_moved_folder = std::mem::take(&mut state.tree.nodes.has_moved_folder);
        if has_moved_folder {
            state.doubt_all_names();
        }
        drop(state);
        if has_moved_folder || outdated.has_lost_names { self.review_descriptors() } else { sent }
    }

    /// Decides again on all that is open. It does not wait for any other review.
    pub(super) fn review_descriptors(&self) -> io::Result<()> {
        let notices = self.state.lock().review_descriptors();
        self.notifier.send(&notices)
    }

    /// Whether every reported edit has been taken in, and the file's cached pages are known to be
    /// right. It sends no notice that waits, so any thread may ask.
    pub(super) fn is_up_to_date(&self, number: INodeNo) -> bool {
        let has_reports = self.inotify.as_ref().is_some_and(|inotify| {
            poll(&mut [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(0)
        });
        // In this order, since a review takes the reports before it acts on them.
        !has_reports && !self.reviewing_edits.is_locked() && self.has_right_pages(number)
    }

    /// Takes in the reported edits, and drops the pages of `files` unless they are known to be right.
    /// Reports are not enough for that: an edit can hide among the process's own.
    pub(super) fn bring_up_to_date(&self, files: &[INodeNo]) -> io::Result<()> {
        self.review_edits()?;
        for number in files.iter().filter(|number| !self.has_right_pages(**number)) {
            let stamp = {
                let nodes = &self.state.lock().tree.nodes;
                nodes.get(*number).ok().and_then(|node| nodes.reliable_stamp(node))
            };
            self.notifier.send(&[Notice::Content(number.0)])?;
            if let Ok(node) = self.state.lock().tree.nodes.get_mut(*number) {
                node.cached = stamp;
            }
        }
        Ok(())
    }

    fn has_right_pages(&self, number: INodeNo) -> bool {
        let mut state = self.state.lock();
        let is_unchanged = state.tree.find(number).is_ok() && !state.expire_attributes(number);
        let node = state.tree.nodes.get(number);
        is_unchanged
            && node.is_ok_and(|it| it.attributes.size == 0 || it.cached == Some(it.stamp()))
    }
}
