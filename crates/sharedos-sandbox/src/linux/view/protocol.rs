//! Turns the requests of FUSE into calls on the state, and their results into replies.
//!
//! What is not here, such as extended attributes, is reported as unsupported. The operating system
//! then stops asking.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, Errno, FileHandle, Filesystem, INodeNo, InitFlags, KernelConfig,
    LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyLock, ReplyOpen, ReplyStatfs, ReplyWrite, Request, RequestId,
    TimeOrNow, WriteFlags,
};
use nix::libc::F_UNLCK;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, OFlags};

use super::changes::NewAttributes;
use super::descriptors::Opened;
use super::locks::{Locks, Range, try_flock};
use super::state::{Entry, Place, State};
use super::watcher::Watcher;

pub(super) struct Protocol {
    state: Arc<Mutex<State>>,
    watcher: Arc<Watcher>,
    locks: Locks,
}

impl Protocol {
    pub(super) fn new(state: Arc<Mutex<State>>, watcher: Arc<Watcher>) -> Self {
        let locks = Locks::new(state.lock().descriptors.most());
        Self { state, watcher, locks }
    }

    fn at<T>(
        &self,
        folder: INodeNo,
        name: &OsStr,
        act: impl FnOnce(&mut State, Place) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut state = self.state.lock();
        let place = state.place(folder, name)?;
        act(&mut state, place)
    }

    fn file(&self, handle: FileHandle) -> io::Result<Arc<File>> {
        self.state.lock().descriptors.file(handle).cloned()
    }

    fn lock_holder(
        &self,
        node: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
    ) -> io::Result<Arc<File>> {
        self.locks.holder(node, owner, handle, &*self.file(handle)?)
    }

    /// Answers an open once the process's labels have been taken in. That waits for locks which
    /// other requests hold, so this thread must stay free to answer those.
    fn reply_to_open(&self, opened: io::Result<Opened>, reply: ReplyOpen) {
        let barrier = self.state.lock().judge.closed_barrier();
        let (Ok(Opened { handle, .. }), Some(barrier)) = (&opened, barrier) else {
            return send_opened(reply, opened);
        };
        let (handle, state) = (*handle, Arc::clone(&self.state));
        // If no thread can be had, the dropped reply reports an error.
        let _ = thread::Builder::new().name("view-barrier".into()).spawn(move || {
            if barrier.review().is_ok() {
                return send_opened(reply, opened);
            }
            state.lock().close(handle);
            reply.error(Errno::EACCES);
        });
    }

    /// Whoever takes a lock counts on seeing what its last holder wrote. So the process is told
    /// that it has one only when the caches hold nothing older.
    fn reply_to_lock(
        &self,
        node: INodeNo,
        kind: i32,
        reply: ReplyEmpty,
    ) -> impl FnOnce(io::Result<()>) + Send + 'static {
        let watcher = Arc::clone(&self.watcher);
        move |outcome| {
            if outcome.is_err() || kind == F_UNLCK || watcher.is_up_to_date(node) {
                return send_done(reply, outcome);
            }
            // If no thread can be had, the dropped reply reports an error.
            let _ = thread::Builder::new().name("view-refresh".into()).spawn(move || {
                watcher.bring_up_to_date(node);
                reply.ok();
            });
        }
    }
}

impl Filesystem for Protocol {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let wanted = InitFlags::FUSE_ATOMIC_O_TRUNC
            | InitFlags::FUSE_POSIX_LOCKS
            | InitFlags::FUSE_FLOCK_LOCKS
            | InitFlags::FUSE_PARALLEL_DIROPS
            | InitFlags::FUSE_CACHE_SYMLINKS;
        config
            .add_capabilities(wanted)
            .map_err(|missing| io::Error::other(format!("FUSE lacks {missing:?}")))
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), Errno> {
        self.locks.stop_waiting(request);
        Ok(())
    }

    fn lookup(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let found = self.state.lock().look_up(folder, name);
        send_entry(reply, found);
    }

    fn forget(&self, _: &Request, node: INodeNo, lookups: u64) {
        self.state.lock().nodes.forget(node, lookups);
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let found = self.state.lock().attributes(node);
        match found {
            Ok((attributes, lifetime)) => reply.attr(&lifetime, &attributes),
            Err(error) => reply.error(error.into()),
        }
    }

    fn setattr(
        &self,
        request: &Request,
        node: INodeNo,
        mode: Option<u32>,
        user: Option<u32>,
        group: Option<u32>,
        size: Option<u64>,
        accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        handle: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let new = NewAttributes { mode, user, group, size, accessed, modified, handle };
        let changed = self.state.lock().set_attributes(node, &new);
        match changed {
            Ok(()) => self.getattr(request, node, handle, reply),
            Err(error) => reply.error(error.into()),
        }
    }

    fn access(&self, _: &Request, node: INodeNo, asked: AccessFlags, reply: ReplyEmpty) {
        let checked = self.state.lock().check_access(node, asked);
        send_done(reply, checked);
    }

    fn readlink(&self, _: &Request, node: INodeNo, reply: ReplyData) {
        let target = self.state.lock().read_link(node);
        send_data(reply, target);
    }

    fn mknod(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _device: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        send_entry(reply, self.at(folder, name, |state, place| state.make_special(place, mode)));
    }

    fn mkdir(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        send_entry(reply, self.at(folder, name, |state, place| state.make_folder(place, mode)));
    }

    fn symlink(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        send_entry(reply, self.at(folder, name, |state, place| state.make_symlink(place, target)));
    }

    fn link(&self, _: &Request, node: INodeNo, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        send_entry(reply, self.at(folder, name, |state, place| state.link(node, place)));
    }

    fn unlink(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let flags = AtFlags::empty();
        send_done(reply, self.at(folder, name, |state, place| state.remove(place, flags)));
    }

    fn rmdir(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let flags = AtFlags::REMOVEDIR;
        send_done(reply, self.at(folder, name, |state, place| state.remove(place, flags)));
    }

    fn rename(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        new_folder: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let flags = rustix::fs::RenameFlags::from_bits_retain(flags.bits());
        let renamed = self.at(folder, name, |state, from| {
            let to = state.place(new_folder, new_name)?;
            state.rename(from, to, flags)
        });
        send_done(reply, renamed);
    }

    fn create(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        match self.at(folder, name, |state, place| state.create(place, mode, open_flags(flags))) {
            Ok((entry, opened)) => reply.created_with_ttls(
                &entry.attribute_lifetime,
                &entry.lifetime,
                &entry.attributes,
                entry.generation,
                opened.handle,
                opened.flags,
            ),
            Err(error) => reply.error(error.into()),
        }
    }

    fn open(&self, _: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let flags = open_flags(flags.0);
        let opened = self.state.lock().open(node, flags);
        if flags.contains(OFlags::TRUNC) {
            // It leaves nothing to read, and holds a lock that the barrier could wait for.
            return send_opened(reply, opened);
        }
        self.reply_to_open(opened, reply);
    }

    fn read(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let bytes = self.state.lock().read(node, handle, offset, size);
        send_data(reply, bytes);
    }

    fn write(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        bytes: &[u8],
        source: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // A mapped page goes back where it came from, whichever descriptor carries it.
        let appends = open_flags(flags.0).contains(OFlags::APPEND)
            && !source.contains(WriteFlags::FUSE_WRITE_CACHE);
        let written = self.state.lock().write(node, handle, (!appends).then_some(offset), bytes);
        match written {
            Ok(count) => reply.written(count as u32),
            Err(error) => reply.error(error.into()),
        }
    }

    fn flush(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        owner: LockOwner,
        reply: ReplyEmpty,
    ) {
        self.locks.drop_owner(node, owner);
        reply.ok();
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.locks.drop_descriptor(handle);
        self.state.lock().close(handle);
        reply.ok();
    }

    fn fsync(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        only_data: bool,
        reply: ReplyEmpty,
    ) {
        sync(self.file(handle), only_data, reply);
    }

    fn opendir(&self, _: &Request, node: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let opened = self.state.lock().open_folder(node);
        self.reply_to_open(opened, reply);
    }

    fn readdir(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let mut state = self.state.lock();
        let entries = match state.read_folder(node, handle, offset == 0) {
            Ok(entries) => entries,
            Err(error) => return reply.error(error.into()),
        };
        for (next_offset, entry) in (1..).zip(entries).skip(offset as usize) {
            let is_full = reply.add(entry.number, next_offset, entry.kind, &entry.name);
            if is_full {
                break;
            }
        }
        reply.ok();
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.state.lock().close(handle);
        reply.ok();
    }

    fn fsyncdir(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        only_data: bool,
        reply: ReplyEmpty,
    ) {
        let folder = self.state.lock().locate(node);
        let folder = folder.and_then(|folder| folder.held.open(OFlags::RDONLY));
        sync(folder.map(Arc::new), only_data, reply);
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let space = self.state.lock().space();
        match space {
            Ok(space) => reply.statfs(
                space.f_blocks,
                space.f_bfree,
                space.f_bavail,
                space.f_files,
                space.f_ffree,
                space.f_bsize as u32,
                space.f_namemax as u32,
                space.f_frsize as u32,
            ),
            Err(error) => reply.error(error.into()),
        }
    }

    fn getlk(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        kind: i32,
        _pid: u32,
        reply: ReplyLock,
    ) {
        let wanted = Range { kind, start, end };
        match self.lock_holder(node, handle, owner).and_then(|file| wanted.conflict(&file)) {
            // The host's process ids mean nothing inside.
            Ok(found) => reply.locked(found.start, found.end, found.kind, 0),
            Err(error) => reply.error(error.into()),
        }
    }

    fn setlk(
        &self,
        request: &Request,
        node: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        kind: i32,
        _pid: u32,
        may_wait: bool,
        reply: ReplyEmpty,
    ) {
        let file = match self.lock_holder(node, handle, owner) {
            Ok(file) => file,
            Err(error) => return reply.error(error.into()),
        };
        let wanted = Range { kind, start, end };
        let reply = self.reply_to_lock(node, kind, reply);
        self.locks.take(request.request_id(), may_wait, move || wanted.try_lock(&file), reply);
    }

    fn flock(
        &self,
        request: &Request,
        node: INodeNo,
        handle: FileHandle,
        _: LockOwner,
        kind: i32,
        _pid: u32,
        may_wait: bool,
        reply: ReplyEmpty,
    ) {
        let file = match self.file(handle) {
            Ok(file) => file,
            Err(error) => return reply.error(error.into()),
        };
        let reply = self.reply_to_lock(node, kind, reply);
        self.locks.take(request.request_id(), may_wait, move || try_flock(&file, kind), reply);
    }
}

fn open_flags(flags: i32) -> OFlags {
    OFlags::from_bits_retain(flags.cast_unsigned())
}

/// Waits for the disk on another thread, so that other requests are answered meanwhile.
fn sync(file: io::Result<Arc<File>>, only_data: bool, reply: ReplyEmpty) {
    // If no thread can be had, the dropped reply reports an error.
    let _ = thread::Builder::new().name("view-sync".into()).spawn(move || {
        let synced =
            file.and_then(|file| if only_data { file.sync_data() } else { file.sync_all() });
        send_done(reply, synced);
    });
}

fn send_done(reply: ReplyEmpty, outcome: io::Result<()>) {
    match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error.into()),
    }
}

fn send_data(reply: ReplyData, outcome: io::Result<Vec<u8>>) {
    match outcome {
        Ok(bytes) => reply.data(&bytes),
        Err(error) => reply.error(error.into()),
    }
}

fn send_opened(reply: ReplyOpen, outcome: io::Result<Opened>) {
    match outcome {
        Ok(opened) => reply.opened(opened.handle, opened.flags),
        Err(error) => reply.error(error.into()),
    }
}

fn send_entry(reply: ReplyEntry, outcome: io::Result<Entry>) {
    match outcome {
        Ok(entry) => reply.entry_with_ttls(
            &entry.attribute_lifetime,
            &entry.lifetime,
            &entry.attributes,
            entry.generation,
        ),
        Err(error) => reply.error(error.into()),
    }
}
