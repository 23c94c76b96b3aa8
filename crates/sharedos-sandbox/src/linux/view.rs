//! A folder of the host as one process may see it, served over FUSE.
//!
//! One thread answers the operating system, and a second follows the host's own edits. Both work on
//! a [`State`] behind one lock, so nothing that the process does can come between a decision and
//! the act that it allows.
//!
//! The operating system caches names, attributes, listings and pages, but asks before each open and
//! each change. A stale cache can therefore show an old `stat`, and can never allow anything.

mod changes;
mod descriptors;
mod disk;
mod judge;
mod listing;
mod locks;
mod nodes;
mod protocol;
mod review;
mod stand_ins;
mod state;
#[cfg(all(test, feature = "confinement"))]
mod tests;
mod tracked;
mod watcher;

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use fuser::{Config, Session, SessionACL};
use parking_lot::Mutex;
use sharedos_files::Files;
use sharedos_ports::{Digest, ResourcePath};

use self::protocol::Protocol;
use self::review::Scope;
use self::state::State;
use self::watcher::Watcher;
use super::barrier::Barrier;

/// What a view shows.
#[derive(Debug)]
pub(crate) struct ViewSpec {
    /// The real folder on the host.
    pub folder: PathBuf,
    /// The folder's path in the namespace `files`: empty, or `.git` for a worktree's common folder.
    pub base: ResourcePath,
    /// Says which files are protected.
    pub files: Files,
    /// These are absent whatever has been granted, with all that they hold.
    pub never_visible: Vec<PathBuf>,
    /// These are visible only if git tracks them, and are never writable.
    pub read_only: Vec<PathBuf>,
}

/// A mounted view. Once it is dropped it refuses everything, and its last thread ends with the mount.
pub(crate) struct View {
    state: Arc<Mutex<State>>,
    watcher: Arc<Watcher>,
    /// The epoch of the answers that the operating system has cached.
    cached_epoch: Mutex<Option<Digest>>,
    /// Closing it ends the watcher's thread.
    _stop: PipeWriter,
}

impl View {
    /// Serves `fuse`, which is already mounted. Nothing is visible until a process is attached.
    pub(crate) fn serve(fuse: OwnedFd, spec: ViewSpec) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State::new(spec)?));
        let watcher = Arc::new(Watcher::new(Arc::clone(&state)));
        let protocol = Protocol::new(Arc::clone(&state), Arc::clone(&watcher));
        // The mount itself keeps other users out.
        let session = Session::from_fd(protocol, fuse, SessionACL::All, Config::default())?;
        state.lock().notifier = Some(session.notifier());

        let (stopped, stop) = io::pipe()?;
        let following = Arc::clone(&watcher);
        thread::Builder::new()
            .name("view-watcher".into())
            .spawn(move || following.run(&stopped))?;
        thread::Builder::new().name("view".into()).spawn(move || {
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the view of the project has stopped");
            }
        })?;
        Ok(Self { state, watcher, cached_epoch: Mutex::new(None), _stop: stop })
    }

    /// Decides for the barrier's process from now on, and takes in the host's edits so far. It blocks.
    pub(crate) fn attach(&self, barrier: Arc<Barrier>) {
        let mut cached_epoch = self.cached_epoch.lock();
        let epoch = Some(barrier.process.epoch());
        self.state.lock().attach(barrier);
        let scope = if *cached_epoch == epoch { Scope::Edits } else { Scope::Everything };
        *cached_epoch = epoch;
        self.watcher.catch_up(scope);
    }

    /// Decides again on all that is open or cached. It blocks.
    pub(crate) fn authority_changed(&self) {
        let mut cached_epoch = self.cached_epoch.lock();
        *cached_epoch = self.state.lock().judge.epoch();
        self.watcher.catch_up(Scope::Everything);
    }

    /// Refuses every access until the next [`attach`](Self::attach). It blocks.
    pub(crate) fn detach(&self) {
        let mut cached_epoch = self.cached_epoch.lock();
        {
            let mut state = self.state.lock();
            if state.judge.epoch().is_some_and(|epoch| Some(epoch) != *cached_epoch) {
                // The caches may hold answers of two epochs.
                *cached_epoch = None;
            }
            state.judge.detach();
        }
        self.watcher.catch_up(Scope::Descriptors);
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.state.lock().judge.detach();
    }
}
