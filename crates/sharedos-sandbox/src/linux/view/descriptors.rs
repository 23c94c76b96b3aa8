//! What the process has open.

use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use fuser::{FileHandle, FileType, INodeNo};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use sharedos_files::journal::DraftLock;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::nodes::Stamp;

/// Each open file costs the supervisor a descriptor. It keeps half of them for its record, its
/// connections and the next command.
static MOST: LazyLock<usize> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit.min(1 << 20) as usize / 2
});
static QUOTA: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*MOST));

/// The right to hold one of the supervisor's descriptors.
pub(super) type Room = SemaphorePermit<'static>;

/// Takes room for one more descriptor, unless the caller, who `holds` some, has had its share.
pub(super) fn take_room(holds: usize) -> Option<Room> {
    QUOTA.try_acquire().ok().filter(|_| holds < *MOST / 2)
}

pub(super) struct Descriptor {
    pub(super) number: INodeNo,
    pub(super) content: Content,
    pub(super) writes: bool,
    pub(super) made_the_file: bool,
    /// The content that is cached from this open on. The node takes it over at the first read, by
    /// when the operating system is sure to have dropped what it had before.
    pub(super) caches: Option<Stamp>,
    /// Keeps a draft that is open for writing from being applied.
    pub(super) draft_lock: Option<DraftLock>,
    _room: Room,
}

pub(super) enum Content {
    File(Arc<File>),
    /// The entries as they were when the process began to read them.
    Folder(Option<Listing>),
}

pub(super) struct Listing {
    pub(super) stamp: Stamp,
    /// In the order of their offsets.
    pub(super) entries: Vec<Listed>,
}

#[derive(Clone)]
pub(super) struct Listed {
    pub(super) offset: u64,
    pub(super) number: INodeNo,
    pub(super) kind: FileType,
    pub(super) name: String,
}

impl Descriptor {
    pub(super) fn new(number: INodeNo, content: Content, room: Room) -> Self {
        Self {
            number,
            content,
            writes: false,
            made_the_file: false,
            caches: None,
            draft_lock: None,
            _room: room,
        }
    }
}

#[derive(Default)]
pub(super) struct Descriptors {
    open: HashMap<FileHandle, Descriptor>,
    issued: u64,
}

impl Descriptors {
    pub(super) fn take_room(&self) -> io::Result<Room> {
        Ok(take_room(self.open.len()).ok_or(Errno::NFILE)?)
    }

    pub(super) fn add(&mut self, descriptor: Descriptor) -> FileHandle {
        self.issued += 1;
        self.open.insert(FileHandle(self.issued), descriptor);
        FileHandle(self.issued)
    }

    pub(super) fn remove(&mut self, handle: FileHandle) -> Option<Descriptor> {
        self.open.remove(&handle)
    }

    pub(super) fn get(&self, handle: FileHandle) -> io::Result<&Descriptor> {
        Ok(self.open.get(&handle).ok_or(Errno::BADF)?)
    }

    pub(super) fn get_mut(&mut self, handle: FileHandle) -> io::Result<&mut Descriptor> {
        Ok(self.open.get_mut(&handle).ok_or(Errno::BADF)?)
    }

    pub(super) fn file(&self, handle: FileHandle) -> io::Result<&Arc<File>> {
        match &self.get(handle)?.content {
            Content::File(file) => Ok(file),
            Content::Folder(_) => Err(Errno::BADF.into()),
        }
    }

    pub(super) fn all(&self) -> Vec<(FileHandle, INodeNo)> {
        self.open.iter().map(|(handle, descriptor)| (*handle, descriptor.number)).collect()
    }
}
