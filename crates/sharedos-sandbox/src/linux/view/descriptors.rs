//! Open files. Each read and write is decided again, by the names that the file has then.

use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use foldhash::HashMap;
use fuser::{FileHandle, FopenFlags, INodeNo};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, ReadWriteFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::disk::Held;
use super::judge::Act;
use super::listing::Listed;
use super::state::{Entry, Place, State};

/// How many descriptors the supervisor asks the system for.
const WANTED_LIMIT: u64 = 65_536;

pub(super) enum Descriptor {
    File { number: INodeNo, file: Arc<File> },
    Folder { entries: Option<Vec<Listed>> },
}

pub(super) struct Descriptors {
    open: HashMap<FileHandle, Descriptor>,
    issued: u64,
    /// Each open file costs the supervisor a descriptor, and it must keep some for its record.
    most: u64,
}

impl Descriptors {
    pub(super) fn new() -> Self {
        let limit = getrlimit(Resource::Nofile);
        let wanted = WANTED_LIMIT.min(limit.maximum.unwrap_or(u64::MAX));
        if limit.current.is_some_and(|current| current < wanted) {
            // Without it there are only fewer to share.
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
        }
        let most = getrlimit(Resource::Nofile).current.unwrap_or(WANTED_LIMIT) / 4;
        Self { open: HashMap::default(), issued: 0, most }
    }

    pub(super) fn most(&self) -> u64 {
        self.most
    }

    pub(super) fn require_room(&self) -> io::Result<()> {
        if (self.open.len() as u64) < self.most { Ok(()) } else { Err(Errno::NFILE.into()) }
    }

    pub(super) fn add(&mut self, descriptor: Descriptor) -> FileHandle {
        self.issued += 1;
        self.open.insert(FileHandle(self.issued), descriptor);
        FileHandle(self.issued)
    }

    pub(super) fn get_mut(&mut self, handle: FileHandle) -> Option<&mut Descriptor> {
        self.open.get_mut(&handle)
    }

    pub(super) fn file(&self, handle: FileHandle) -> io::Result<&Arc<File>> {
        match self.open.get(&handle) {
            Some(Descriptor::File { file, .. }) => Ok(file),
            _ => Err(Errno::BADF.into()),
        }
    }

    pub(super) fn open_files(&self) -> Vec<INodeNo> {
        let number = |descriptor: &Descriptor| match descriptor {
            Descriptor::File { number, .. } => Some(*number),
            Descriptor::Folder { .. } => None,
        };
        self.open.values().filter_map(number).collect()
    }
}

/// An open descriptor, and how the operating system is to treat it.
pub(super) struct Opened {
    pub(super) handle: FileHandle,
    pub(super) flags: FopenFlags,
}

/// The flags of an `open` that the host's side shares.
const PASSED_ON: OFlags = OFlags::RWMODE.union(OFlags::SYNC).union(OFlags::TRUNC);

impl State {
    pub(super) fn open(&mut self, number: INodeNo, flags: OFlags) -> io::Result<Opened> {
        self.descriptors.require_room()?;
        let mut located = self.locate(number)?;
        let truncates = flags.contains(OFlags::TRUNC);
        let writes = flags.intersects(OFlags::RWMODE);
        if flags & OFlags::RWMODE != OFlags::WRONLY {
            self.require_read(&located)?;
        }
        if writes || truncates {
            let only_appends = flags.contains(OFlags::APPEND) && !truncates;
            self.require_write(&located, if only_appends { Act::Append } else { Act::Replace })?;
        }
        let file = located.held.open(flags & PASSED_ON)?;

        // The system drops these bits on a write, but not on one by a supervisor that is root.
        let is_privileged = writes && located.held.metadata.mode() & 0o6000 != 0;
        if is_privileged {
            located.held.set_mode(located.held.metadata.mode())?;
        }
        let node = self.nodes.get_mut(number)?;
        if truncates || is_privileged {
            located.held.refresh()?;
            node.changed_by_process(&located.held.metadata)?;
        }
        let is_outdated = std::mem::take(&mut node.is_outdated);
        let mut opened = self.keep_open(number, file, flags)?;
        if !is_outdated {
            opened.flags |= FopenFlags::FOPEN_KEEP_CACHE;
        } else if let Some(notifier) = &self.notifier {
            // The cached size would cut a read short. A notice of attributes alone waits for no
            // lock, so it is the only kind that this thread may send.
            notifier.inval_inode(number, -1, 0)?;
        }
        Ok(opened)
    }

    pub(super) fn create(
        &mut self,
        mut place: Place,
        mode: u32,
        flags: OFlags,
    ) -> io::Result<(Entry, Opened)> {
        self.descriptors.require_room()?;
        self.judge.require(Act::Create, &place.resource)?;
        let how = (flags & PASSED_ON) | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(mode & 0o777);
        let file = match rustix::fs::openat(&place.folder.handle, place.text(), how, mode) {
            // The host has made it since the lookup, so the open must start again.
            Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => return Err(Errno::STALE.into()),
            created => File::from(created?),
        };
        let entry = self.enter_made(&mut place, Held::of(file.try_clone()?)?)?;
        let number = entry.attributes.ino;
        self.nodes.get_mut(number)?.last_resource = Some(place.resource);
        Ok((entry, self.keep_open(number, file, flags)?))
    }

    fn keep_open(&mut self, number: INodeNo, file: File, flags: OFlags) -> io::Result<Opened> {
        let node = self.nodes.get_mut(number)?;
        let handle = self.descriptors.add(Descriptor::File { number, file: Arc::new(file) });
        node.descriptors.push(handle);
        // A flush only drops record locks. A reader's can wait for the release, which saves a round
        // trip for each file that is read.
        let writes = flags.intersects(OFlags::RWMODE);
        let flags = if writes { FopenFlags::empty() } else { FopenFlags::FOPEN_NOFLUSH };
        Ok(Opened { handle, flags })
    }

    pub(super) fn close(&mut self, handle: FileHandle) {
        if let Some(Descriptor::File { number, .. }) = self.descriptors.open.remove(&handle)
            && let Ok(node) = self.nodes.get_mut(number)
        {
            node.descriptors.retain(|other| *other != handle);
        }
    }

    pub(super) fn may_still_read(&mut self, number: INodeNo) -> bool {
        self.locate(number).is_ok_and(|file| self.could_read(&file))
    }

    pub(super) fn read(
        &mut self,
        number: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
    ) -> io::Result<Vec<u8>> {
        let located = self.locate(number).map_err(|_| Errno::ACCESS)?;
        self.require_read(&located)?;
        // A short answer means the end of the file.
        let mut bytes = Vec::with_capacity(size as usize);
        let file = self.descriptors.file(handle)?;
        ReadFrom { file, offset }.take(size.into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes at `offset`, or else at the end of the file as it is on the host.
    pub(super) fn write(
        &mut self,
        number: INodeNo,
        handle: FileHandle,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> io::Result<usize> {
        let located = self.locate(number).map_err(|_| Errno::ACCESS)?;
        self.require_write(&located, if offset.is_some() { Act::Replace } else { Act::Append })?;
        let file = self.descriptors.file(handle)?;
        let written = match offset {
            Some(offset) => file.write_all_at(bytes, offset).map(|()| bytes.len())?,
            None => rustix::io::pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)?,
        };
        self.nodes.get_mut(number)?.changed_by_process(&file.metadata()?)?;
        Ok(written)
    }
}

struct ReadFrom<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadFrom<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
