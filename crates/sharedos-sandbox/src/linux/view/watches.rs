//! Has the host report the changes in the folders that the process has seen.

use std::fs;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use fuser::INodeNo;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::disk::HostFile;
use super::late_close::LateClose;

const CHANGES: AddWatchFlags = AddWatchFlags::IN_CREATE
    .union(AddWatchFlags::IN_DELETE)
    .union(AddWatchFlags::IN_MOVE)
    .union(AddWatchFlags::IN_MODIFY)
    .union(AddWatchFlags::IN_ATTRIB)
    // Nothing else tells of a write through a map.
    .union(AddWatchFlags::IN_CLOSE_WRITE);

/// The watches that all views together may have. The user's editor draws on the same limit.
static QUOTA: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    Semaphore::new(limit.and_then(|limit| limit.trim().parse().ok()).unwrap_or(8192_usize) / 4)
});

pub(super) struct Watches {
    /// There is none if the user has too many already.
    pub(super) inotify: Option<Arc<Inotify>>,
    folders: HashMap<WatchDescriptor, (INodeNo, SemaphorePermit<'static>)>,
    /// The watch on the session's drafts, which its other commands and its owner change too.
    pub(super) drafts: Option<WatchDescriptor>,
    late_close: Option<LateClose>,
}

impl Watches {
    pub(super) fn new() -> Self {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK);
        Self {
            inotify: inotify.ok().map(Arc::new),
            folders: HashMap::default(),
            drafts: None,
            late_close: None,
        }
    }

    /// A folder that gets no watch is slower to work in, and just as right.
    pub(super) fn add(&mut self, number: INodeNo, folder: &HostFile) -> Option<WatchDescriptor> {
        // On a shared or network folder a watch can be set, and then stays silent.
        if !folder.is_on_local_disk() {
            return None;
        }
        let permit = QUOTA.try_acquire().ok()?;
        let watch = self.inotify.as_ref()?.add_watch(&folder.path(), CHANGES).ok()?;
        self.folders.insert(watch, (number, permit));
        Some(watch)
    }

    /// With no watch, others' changes to the drafts show at the next command.
    pub(super) fn watch_drafts(&mut self, folder: Option<&Path>) {
        let both = self.inotify.as_ref().zip(folder);
        self.drafts = both.and_then(|(inotify, folder)| inotify.add_watch(folder, CHANGES).ok());
    }

    /// Gives the folder that had the watch.
    pub(super) fn remove(&mut self, watch: WatchDescriptor) -> Option<INodeNo> {
        let (number, _permit) = self.folders.remove(&watch)?;
        // It has ended by itself if the folder is gone.
        let _ = self.inotify.as_ref()?.rm_watch(watch);
        Some(number)
    }

    pub(super) fn prepare_to_close(&mut self) {
        self.late_close = self.inotify.as_ref().and_then(|it| LateClose::of(it.as_fd()).ok());
    }

    pub(super) fn folder(&self, watch: WatchDescriptor) -> Option<INodeNo> {
        self.folders.get(&watch).map(|(number, _)| *number)
    }
}
