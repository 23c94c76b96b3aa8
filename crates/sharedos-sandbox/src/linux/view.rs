//! A folder of the host as one process may see it, served over FUSE.
//!
//! One thread answers the operating system, and a second follows the host's own edits. Both work on
//! a [`State`] behind one lock, so nothing that the process does can come between a decision and
//! the act that it allows.
//!
//! The operating system caches names, attributes, listings and pages, but asks before each open and
//! each change. A stale cache can therefore show an old `stat` for a moment. It can never allow
//! anything, or make an open get the wrong file or old content.

mod burst;
mod changes;
mod client_files;
mod contents;
mod descriptors;
mod disk;
mod drafting;
mod echo;
mod effects;
mod git_files;
mod judge;
mod late_close;
mod listing;
mod locks;
mod lookup;
mod move_plan;
mod moving;
mod nodes;
mod notifier;
mod overlay;
mod protocol;
mod replies;
mod review;
mod shared_memory;
mod sight;
mod spec;
mod state;
mod substitutes;
#[cfg(all(test, feature = "confinement"))]
mod tests;
mod tree;
mod waiting;
mod watcher;
mod watches;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;

use fuser::{Config, Session, SessionACL};
use parking_lot::Mutex;
use sharedos_files::journal::{Drafts, EntryWriter};
use sharedos_ports::ResourceRef;

pub(super) use self::echo::Entrance;
pub(super) use self::judge::{Act, FILES};
use self::notifier::Notifier;
use self::protocol::Protocol;
pub(crate) use self::spec::ViewSpec;
use self::state::State;
use self::watcher::Watcher;
use super::barrier::Barrier;

/// A mounted view. Once it is dropped it refuses everything, and its last thread ends with the mount.
pub(crate) struct View {
    state: Arc<Mutex<State>>,
    watcher: Arc<Watcher>,
    /// A byte wakes the watcher's thread, and closing it ends that.
    wakes: PipeWriter,
}

impl View {
    /// Serves `fuse`, which is already mounted. Nothing is visible until a process is attached.
    pub(crate) fn serve(fuse: OwnedFd, spec: ViewSpec) -> io::Result<Self> {
        let device = Arc::new(File::from(fuse.try_clone()?));
        let state = Arc::new(Mutex::new(State::new(&spec, Arc::clone(&device))?));
        let notifier = Notifier::new(&spec.helper, device)?;
        let watcher = Arc::new(Watcher::new(Arc::clone(&state), notifier));
        let protocol = Protocol::new(Arc::clone(&state), Arc::clone(&watcher));
        // The mount itself keeps other users out.
        let session = Session::from_fd(protocol, fuse, SessionACL::All, Config::default())?;

        let (woken, wakes) = io::pipe()?;
        let following = Arc::clone(&watcher);
        thread::Builder::new().name("view-watcher".into()).spawn(move || following.run(woken))?;
        thread::Builder::new().name("view".into()).spawn(move || {
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the view of the project has stopped");
            }
        })?;
        Ok(Self { state, watcher, wakes })
    }

    /// Has the file watchers inside hear of the host's edits.
    pub(crate) fn echo_through(&self, entrance: Entrance) -> io::Result<()> {
        echo::start(&self.state, entrance)
    }

    /// Decides for the barrier's process from now on, and takes in the host's edits so far. It blocks.
    ///
    /// Without `drafts`, what the rules refuse is refused whether or not they draft.
    pub(crate) fn attach(
        &self,
        barrier: Arc<Barrier>,
        entry: Arc<EntryWriter>,
        drafts: Option<Drafts>,
    ) -> io::Result<()> {
        self.state.lock().attach(barrier, entry, drafts)?;
        self.watcher.catch_up()
    }

    /// Decides again on all that is open, and blocks until that is done. The cached names, of which
    /// there can be very many, follow in the background.
    pub(crate) fn authority_changed(&self) -> io::Result<()> {
        self.state.lock().doubt_all_names();
        self.watcher.review_descriptors()?;
        (&self.wakes).write_all(&[0])
    }

    /// Refuses every access until the next [`attach`](Self::attach). Gives the files to which a write
    /// of the process was lost.
    pub(crate) fn detach(&self) -> BTreeSet<ResourceRef> {
        let mut state = self.state.lock();
        if state.judge.epoch() != state.names_epoch {
            // The caches may hold answers of two epochs.
            state.names_epoch = None;
        }
        state.judge.detach();
        state.entry = None;
        std::mem::take(&mut state.lost_writes)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.judge.detach();
        state.echoes.stop();
        state.tree.nodes.watches.prepare_to_close();
    }
}
