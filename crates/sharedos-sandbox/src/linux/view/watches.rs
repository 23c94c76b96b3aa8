//! Has the host report the changes in the folders that the process has seen.

use std::fs;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use fuser::INodeNo;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::disk::HostFile;

/// The file systems that only this machine's kernel can change, by the numbers that `statfs` gives.
/// On a shared or network folder a watch can be set, and then stays silent.
const LOCAL_FILE_SYSTEMS: [u32; 12] = [
    0xEF53,      // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683E, // Btrfs
    0x2FC1_2FC1, // ZFS
    0xCA45_1A4E, // bcachefs
    0xF2F5_2010, // F2FS
    0x0102_1994, // tmpfs
    0x794C_7630, // overlayfs
    0xF15F,      // eCryptfs
    0x4D44,      // FAT
    0x2011_BAB0, // exFAT
    0x7366_746E, // ntfs3
];

/// The watches that all views together may have. The user's editor draws on the same limit.
static QUOTA: LazyLock<Semaphore> = LazyLock::new(|| {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    Semaphore::new(limit.and_then(|limit| limit.trim().parse().ok()).unwrap_or(8192_usize) / 4)
});

pub(super) struct Watches {
    /// There is none if the user has too many already.
    pub(super) inotify: Option<Arc<Inotify>>,
    folders: HashMap<WatchDescriptor, (INodeNo, SemaphorePermit<'static>)>,
}

impl Watches {
    pub(super) fn new() -> Self {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK);
        Self { inotify: inotify.ok().map(Arc::new), folders: HashMap::default() }
    }

    /// A folder that gets no watch is slower to work in, and just as right.
    pub(super) fn add(&mut self, number: INodeNo, folder: &HostFile) -> Option<WatchDescriptor> {
        let kind = rustix::fs::fstatfs(&folder.handle).ok()?.f_type;
        if !LOCAL_FILE_SYSTEMS.contains(&(kind as u32)) {
            return None;
        }
        let permit = QUOTA.try_acquire().ok()?;
        let changes = AddWatchFlags::IN_CREATE
            | AddWatchFlags::IN_DELETE
            | AddWatchFlags::IN_MOVE
            | AddWatchFlags::IN_MODIFY
            | AddWatchFlags::IN_ATTRIB
            // Nothing else tells of a write through a map.
            | AddWatchFlags::IN_CLOSE_WRITE;
        let watch = self.inotify.as_ref()?.add_watch(&folder.path(), changes).ok()?;
        self.folders.insert(watch, (number, permit));
        Some(watch)
    }

    /// Gives the folder that had the watch.
    pub(super) fn remove(&mut self, watch: WatchDescriptor) -> Option<INodeNo> {
        let (number, _permit) = self.folders.remove(&watch)?;
        // It has ended by itself if the folder is gone.
        let _ = self.inotify.as_ref()?.rm_watch(watch);
        Some(number)
    }

    pub(super) fn folder(&self, watch: WatchDescriptor) -> Option<INodeNo> {
        self.folders.get(&watch).map(|(number, _)| *number)
    }
}
