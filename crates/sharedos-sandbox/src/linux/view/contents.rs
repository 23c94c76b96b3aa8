//! Opening, reading and writing files. Each write, and each read that is not cached, is decided
//! again, by the names that the file has then.

use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::ops::RangeInclusive;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use fuser::{FileHandle, FopenFlags, INodeNo};
use rustix::fs::{FallocateFlags, OFlags};
use rustix::io::{Errno, ReadWriteFlags};
use sharedos_files::journal::{DraftLock, NewDraft};

use super::descriptors::{Content, Descriptor, Room};
use super::disk::HostFile;
use super::git_files::GitFile;
use super::judge::Act;
use super::lookup::Lookup;
use super::nodes::Stamp;
use super::overlay::Layer;
use super::sight::Seen;
use super::state::State;
use super::tree::{Dentry, Found, Thread};
use crate::linux::helper::notify;

/// An open descriptor, and how the operating system is to treat it.
pub(super) struct Opened {
    pub(super) handle: FileHandle,
    pub(super) flags: FopenFlags,
}

/// Where a write goes.
#[derive(Clone, Copy)]
pub(super) enum Position {
    At(u64),
    /// Where pages belong that were changed through a map. They are written whole.
    Mapped(u64),
    /// The end of the file as it is on the host.
    End,
}

/// The flags of an `open` that the host's side shares. On a shared folder, only a file that was
/// opened for appending is appended to where it really ends.
const PASSED_ON: OFlags =
    OFlags::RWMODE.union(OFlags::SYNC).union(OFlags::TRUNC).union(OFlags::APPEND);

/// The sizes of the files that are sent before they are read.
const SMALL: RangeInclusive<u64> = 1..=64 * 1024;

impl State {
    /// Finds the file that `thread` means to open. It fails with `ESTALE` if that has to be drafted.
    pub(super) fn find_to_open(
        &mut self,
        number: INodeNo,
        flags: OFlags,
        thread: Thread,
    ) -> io::Result<Found> {
        self.exclude_writer.take_if(|writer| *writer == thread);
        // This comes first, since the operating system tries again only once.
        if let Some(act) = change_by(flags)
            && let Ok(found) = self.tree.find(number)
        {
            let is_exclude = matches!(GitFile::at(&found.resource), Some(GitFile::Exclude));
            if is_exclude && matches!(found.layer, Layer::Substitute(_)) {
                self.exclude_writer = Some(thread);
                return Err(Errno::STALE.into());
            }
            if self.needs_draft(act, &found)? {
                return Err(self.copy_to_draft(act, found)?);
            }
        }
        self.tree.find_to_open(number, thread)
    }

    pub(super) fn open(&mut self, mut found: Found, flags: OFlags) -> io::Result<Opened> {
        let room = self.tree.descriptors.take_room()?;
        let truncates = flags.contains(OFlags::TRUNC);
        let writes = flags.intersects(OFlags::RWMODE);
        if flags & OFlags::RWMODE != OFlags::WRONLY {
            self.judge.require_read(&found)?;
        }
        // The system drops these bits on a write, but not on one by a supervisor that is root.
        let is_privileged = writes && found.file.metadata.mode() & 0o6000 != 0;
        let mut draft_lock = None;
        let file = if let Some(act) = change_by(flags) {
            let permit = self.judge.require_write(&found, act)?;
            draft_lock = self.hold_draft(&mut found)?;
            let effects = self.effects(permit)?;
            let file = effects.open(&found, flags & PASSED_ON)?;
            if is_privileged {
                effects.set_mode(&found, found.file.metadata.mode())?;
            }
            file
        } else {
            found.file.open(flags & PASSED_ON)?
        };
        if truncates || is_privileged {
            found.file.refresh()?;
            self.tree.nodes.get_mut(found.number)?.changed_by_process(&found.file.metadata)?;
        }
        // The cached size would cut a read short.
        self.expire_attributes(found.number);
        self.keep_open(found.number, (file, draft_lock), flags, room)
    }

    pub(super) fn create(
        &mut self,
        mut dentry: Dentry,
        mode: u32,
        flags: OFlags,
    ) -> io::Result<(Lookup, Opened)> {
        let room = self.tree.descriptors.take_room()?;
        if matches!(GitFile::at(&dentry.resource), Some(GitFile::Exclude)) {
            self.exclude_writer = None;
        }
        let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AlreadyExists;
        let (made, draft_lock) = match self.make_file(&dentry, mode, flags & PASSED_ON) {
            Err(error) if is_taken(&error) && !flags.contains(OFlags::EXCL) => {
                return self.open_instead(&dentry, flags);
            }
            created => created?,
        };
        let file = made.file.handle.try_clone()?;
        let lookup = self.enter_made(&mut dentry, made)?;
        let opened = self.keep_open(lookup.attributes.ino, (file, draft_lock), flags, room)?;
        self.tree.descriptors.get_mut(opened.handle)?.made_the_file = true;
        Ok((lookup, opened))
    }

    /// The file's handle is open with `flags`.
    fn make_file(
        &mut self,
        dentry: &Dentry,
        mode: u32,
        flags: OFlags,
    ) -> io::Result<(Seen, Option<DraftLock>)> {
        if !self.drafts(&[Act::Create], dentry, None)? {
            let permit = self.judge.require(Act::Create, &dentry.resource)?;
            let file = self.effects(permit)?.make_file(dentry, flags, mode)?;
            return Ok((Seen::on_host(file), None));
        }
        // The descriptor that makes a file may write to it, whatever its mode.
        let new = NewDraft::File(0o600, &mut io::empty());
        let (made, lock) = self.make_draft(dentry, Act::Create, new)?;
        let handle = made.file.open(flags)?;
        made.file.set_mode(mode & 0o777)?;
        Ok((Seen { file: HostFile::of(handle)?, ..made }, Some(lock)))
    }

    /// Opens the file that the host has made since the lookup. `ESTALE` would have the operating
    /// system start again, but not if this is its second try already.
    fn open_instead(&mut self, dentry: &Dentry, flags: OFlags) -> io::Result<(Lookup, Opened)> {
        let seen = self.see(dentry)?.shown().filter(|seen| seen.file.metadata.is_file());
        let Seen { mut file, layer } = seen.ok_or(Errno::STALE)?;
        // A new label is taken in before an open is answered, which cannot be done in a `create`.
        if !layer.is_host() || self.judge.is_labelled(Act::Read, &dentry.resource)? {
            return Err(Errno::STALE.into());
        }
        let number = self.tree.nodes.enter(&dentry.name, &mut file, layer)?;
        let found = self.tree.found(number, file, dentry.resource.clone());
        let opened = found.and_then(|found| self.open(found, flags));
        let opened = opened.inspect_err(|_| self.tree.nodes.forget(number, 1))?;
        Ok((self.describe(dentry.name.folder, number)?, opened))
    }

    fn keep_open(
        &mut self,
        number: INodeNo,
        (file, draft_lock): (File, Option<DraftLock>),
        flags: OFlags,
        room: Room,
    ) -> io::Result<Opened> {
        let writes = flags.intersects(OFlags::RWMODE);
        if let Some(stamp) = self.tree.nodes.get_mut(number)?.unopened.take()
            && !writes
        {
            // If this fails, the operating system asks for the content as it is read.
            let _ = self.send_ahead(number, &file, stamp);
        }
        let mut descriptor = Descriptor::new(number, Content::File(Arc::new(file)), room);
        descriptor.writes = writes;
        descriptor.draft_lock = draft_lock;
        // A flush only drops record locks. A reader's can wait for the release, which saves a round
        // trip for each file that is read.
        let flags = if descriptor.writes { FopenFlags::empty() } else { FopenFlags::FOPEN_NOFLUSH };
        let opened = self.add_descriptor(descriptor, flags)?;
        self.tree.nodes.get_mut(number)?.descriptors.push(opened.handle);
        Ok(opened)
    }

    /// Caches a small file at its first open, which saves the round trips of reading it. It must
    /// still have `stamp`, since the operating system would pad it to the size that it knows.
    fn send_ahead(&mut self, number: INodeNo, file: &File, stamp: Stamp) -> io::Result<()> {
        let node = self.tree.nodes.get(number)?;
        let size = node.attributes.size;
        if self.tree.nodes.reliable_stamp(node) != Some(stamp) || !SMALL.contains(&size) {
            return Ok(());
        }
        let mut content = vec![0; size as usize];
        file.read_exact_at(&mut content, 0)?;
        notify::store(&self.device, number.0, &content)?;
        self.tree.nodes.get_mut(number)?.cached = Some(stamp);
        Ok(())
    }

    /// The operating system drops what it has cached of the node, unless that is known to be right.
    pub(super) fn add_descriptor(
        &mut self,
        mut descriptor: Descriptor,
        mut flags: FopenFlags,
    ) -> io::Result<Opened> {
        let node = self.tree.nodes.get(descriptor.number)?;
        let stamp = self.tree.nodes.reliable_stamp(node);
        if stamp.is_some() && stamp == node.cached {
            flags |= FopenFlags::FOPEN_KEEP_CACHE;
        } else {
            descriptor.caches = stamp;
        }
        Ok(Opened { handle: self.tree.descriptors.add(descriptor), flags })
    }

    /// Takes in that the operating system is filling its cache through `handle`.
    pub(super) fn note_caching(&mut self, handle: FileHandle) -> io::Result<()> {
        let descriptor = self.tree.descriptors.get_mut(handle)?;
        if let Some(stamp) = descriptor.caches.take() {
            self.tree.nodes.get_mut(descriptor.number)?.cached = Some(stamp);
        }
        Ok(())
    }

    pub(super) fn close(&mut self, handle: FileHandle) {
        if let Some(descriptor) = self.tree.descriptors.remove(handle)
            && let Ok(node) = self.tree.nodes.get_mut(descriptor.number)
        {
            node.descriptors.retain(|other| *other != handle);
            if node.descriptors.is_empty() {
                node.claim = None;
            }
        }
    }

    pub(super) fn read(
        &mut self,
        handle: FileHandle,
        offset: u64,
        size: u32,
    ) -> io::Result<Vec<u8>> {
        let found = self.tree.find_open(handle)?;
        self.judge.require_read(&found)?;
        self.note_caching(handle)?;
        // A short answer means the end of the file.
        let mut bytes = Vec::with_capacity(size as usize);
        let file = self.tree.descriptors.file(handle)?;
        ReadFrom { file, offset }.take(size.into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Gives the number of bytes written, which falls short when the disk fills up.
    pub(super) fn write(
        &mut self,
        handle: FileHandle,
        position: Position,
        bytes: &[u8],
    ) -> io::Result<usize> {
        match position {
            Position::At(offset) => self
                .alter(handle, Act::Replace, |file| not_appending(file)?.write_at(bytes, offset)),
            Position::Mapped(offset) => self.alter(handle, Act::Replace, |file| {
                not_appending(file)?.write_all_at(bytes, offset).map(|()| bytes.len())
            }),
            Position::End => self.alter(handle, Act::Append, |file| {
                Ok(rustix::io::pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)?)
            }),
        }
    }

    /// The process has long moved on from a write through a map, and may never learn that it failed.
    /// So that is kept for its end.
    pub(super) fn note_lost_write(&mut self, handle: FileHandle) {
        let found = self.tree.find_open(handle);
        self.lost_writes.insert(found.map_or_else(|_| self.tree.base.clone(), |it| it.resource));
    }

    pub(super) fn allocate(
        &mut self,
        handle: FileHandle,
        how: FallocateFlags,
        offset: u64,
        length: u64,
    ) -> io::Result<()> {
        // Reserving room leaves what the file holds as it is.
        let act = if FallocateFlags::KEEP_SIZE.contains(how) { Act::Append } else { Act::Replace };
        self.alter(handle, act, |file| Ok(rustix::fs::fallocate(file, how, offset, length)?))
    }

    fn alter<T>(
        &mut self,
        handle: FileHandle,
        act: Act,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut found = self.tree.find_open(handle)?;
        let effects = self.effects(self.judge.require_write(&found, act)?)?;
        let file = self.tree.descriptors.file(handle)?;
        let outcome = match act {
            Act::Append => effects.append(&found, || change(file)),
            _ => effects.alter(&found, || change(file)),
        };
        // A write that has been made must not be reported as failed.
        if found.file.refresh().is_ok() {
            self.tree.nodes.get_mut(found.number)?.changed_by_process(&found.file.metadata)?;
        }
        outcome
    }
}

/// The change that an open with `flags` is for.
fn change_by(flags: OFlags) -> Option<Act> {
    if flags.contains(OFlags::TRUNC) {
        return Some(Act::Replace);
    }
    let act = if flags.contains(OFlags::APPEND) { Act::Append } else { Act::Replace };
    flags.intersects(OFlags::RWMODE).then_some(act)
}

/// Linux ignores the offset of a write to a file that is open for appending.
fn not_appending(file: &File) -> io::Result<&File> {
    let flags = rustix::fs::fcntl_getfl(file)?;
    if flags.contains(OFlags::APPEND) {
        rustix::fs::fcntl_setfl(file, flags - OFlags::APPEND)?;
    }
    Ok(file)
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
