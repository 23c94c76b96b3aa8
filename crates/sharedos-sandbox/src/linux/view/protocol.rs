//! Turns the requests of FUSE into calls on the state.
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
    ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyLock, ReplyOpen, ReplyStatfs, ReplyWrite,
    Request, RequestId, TimeOrNow, WriteFlags,
};
use nix::libc::F_UNLCK;
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, OFlags};

use super::burst::Burst;
use super::changes::NewAttributes;
use super::contents::{Opened, Position};
use super::locks::{Locks, Range, try_flock};
use super::replies::{
    send_attributes, send_created, send_data, send_done, send_entry, send_listed, send_looked_up,
    send_opened,
};
use super::shared_memory::Claim;
use super::state::State;
use super::tree::{Dentry, Thread};
use super::waiting;
use super::watcher::Watcher;
use crate::linux::helper::notify::MAX_WRITE_BYTES;
use crate::linux::pause::Transient;

pub(super) struct Protocol {
    state: Arc<Mutex<State>>,
    watcher: Arc<Watcher>,
    locks: Locks,
    burst: Burst,
}

impl Protocol {
    pub(super) fn new(state: Arc<Mutex<State>>, watcher: Arc<Watcher>) -> Self {
        let burst = Burst::new(Arc::clone(&state.lock().device));
        Self { state, watcher, locks: Locks::default(), burst }
    }

    fn serve<T, Reply: Send + 'static>(
        &self,
        request: &Request,
        reply: Reply,
        send: impl FnOnce(Reply, io::Result<T>) + Send + 'static,
        act: impl FnMut(&mut State) -> io::Result<T> + Send + 'static,
    ) {
        waiting::serve(&self.state, Thread(request.pid()), act, |outcome| send(reply, outcome));
        self.burst.linger();
    }

    /// Whether the request only repeats an edit of the host's, and so must change nothing.
    fn is_echo(&self, request: &Request) -> bool {
        self.state.lock().echoes.come_from(Thread(request.pid()))
    }

    /// Answers an echo's request to make what is there already.
    fn pretend_to_make(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.state.lock().echoes.end_pretence();
        self.lookup(request, folder, name, reply);
    }

    fn file(&self, handle: FileHandle) -> io::Result<Arc<File>> {
        self.state.lock().tree.descriptors.file(handle).cloned()
    }

    fn lock_holder(
        &self,
        node: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
    ) -> io::Result<Arc<File>> {
        self.locks.holder(node, owner, handle, &*self.file(handle)?)
    }

    fn conflict(
        &self,
        node: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        wanted: Range,
    ) -> io::Result<Range> {
        let (on_host, claim) = self.state.lock().lock_on_host(handle, wanted)?;
        let found = on_host.conflict(&*self.lock_holder(node, handle, owner)?)?;
        match claim {
            Some(claim) if claim.try_take().is_err() => Ok(claim.range),
            Some(claim) => Ok(Range { kind: found.kind, ..claim.range }),
            None => Ok(found),
        }
    }

    /// Answers an open once the process's labels have been taken in. That waits for locks which
    /// other requests hold, so this thread must stay free to answer those.
    fn send_past_barrier(&self) -> impl FnOnce(ReplyOpen, io::Result<Opened>) + Send + use<> {
        let state = Arc::clone(&self.state);
        move |reply, opened| {
            let barrier = state.lock().judge.closed_barrier();
            let (Ok(Opened { handle, .. }), Some(barrier)) = (&opened, barrier) else {
                return send_opened(reply, opened);
            };
            let handle = *handle;
            // If no thread can be had, the dropped reply reports an error.
            let _ = thread::Builder::new().name("view-barrier".into()).spawn(move || {
                let reviewed = match barrier.review() {
                    Err(error) if error.is_undecided() => {
                        barrier.pause.retry_blocking(|| true, || barrier.review())
                    }
                    reviewed => reviewed,
                };
                let Err(error) = reviewed else { return send_opened(reply, opened) };
                state.lock().close(handle);
                reply.error(if error.is_undecided() { Errno::EIO } else { Errno::EACCES });
            });
        }
    }

    /// Whoever takes a lock counts on seeing what its last holder wrote. So the process is told
    /// that it has one only when the caches hold nothing older of `guarded`.
    fn reply_to_lock(
        &self,
        guarded: Vec<INodeNo>,
        kind: i32,
        reply: ReplyEmpty,
    ) -> impl FnOnce(io::Result<()>) + Send + 'static {
        let watcher = Arc::clone(&self.watcher);
        move |outcome| {
            let is_up_to_date = || guarded.iter().all(|node| watcher.is_up_to_date(*node));
            if outcome.is_err() || kind == F_UNLCK || is_up_to_date() {
                return send_done(reply, outcome);
            }
            // If no thread can be had, the dropped reply reports an error.
            let _ = thread::Builder::new()
                .name("view-refresh".into())
                .spawn(move || send_done(reply, watcher.bring_up_to_date(&guarded)));
        }
    }
}

impl Filesystem for Protocol {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let wanted = InitFlags::FUSE_ATOMIC_O_TRUNC
            | InitFlags::FUSE_POSIX_LOCKS
            | InitFlags::FUSE_FLOCK_LOCKS
            | InitFlags::FUSE_PARALLEL_DIROPS
            | InitFlags::FUSE_DO_READDIRPLUS
            | InitFlags::FUSE_READDIRPLUS_AUTO;
        // Links are not cached, or an open would follow one that the host has since changed.
        config.set_max_write(MAX_WRITE_BYTES).map_err(|_| io::ErrorKind::InvalidInput)?;
        config
            .add_capabilities(wanted)
            .map_err(|missing| io::Error::other(format!("FUSE lacks {missing:?}")))
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), Errno> {
        self.locks.stop_waiting(request);
        Ok(())
    }

    fn lookup(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let (name, thread) = (name.to_owned(), Thread(request.pid()));
        self.serve(request, reply, send_entry, move |state| state.look_up(folder, &name, thread));
    }

    fn forget(&self, _: &Request, node: INodeNo, lookups: u64) {
        self.state.lock().tree.nodes.forget(node, lookups);
    }

    fn getattr(&self, request: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve(request, reply, send_attributes, move |state| state.attributes(node));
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
        if self.is_echo(request) {
            return self.getattr(request, node, handle, reply);
        }
        let thread = Thread(request.pid());
        let new = NewAttributes { mode, user, group, size, accessed, modified, handle, thread };
        self.serve(request, reply, send_attributes, move |state| {
            state.set_attributes(node, &new)?;
            state.attributes(node)
        });
    }

    fn access(&self, request: &Request, node: INodeNo, asked: AccessFlags, reply: ReplyEmpty) {
        self.serve(request, reply, send_done, move |state| state.check_access(node, asked));
    }

    fn readlink(&self, request: &Request, node: INodeNo, reply: ReplyData) {
        self.serve(request, reply, send_data, move |state| state.read_link(node));
    }

    fn mknod(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _device: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        if self.is_echo(request) {
            return self.pretend_to_make(request, folder, name, reply);
        }
        let act = at(folder, name, move |state, dentry| state.make_special(dentry, mode));
        self.serve(request, reply, send_entry, act);
    }

    fn mkdir(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        if self.is_echo(request) {
            return self.pretend_to_make(request, folder, name, reply);
        }
        let act = at(folder, name, move |state, dentry| state.make_folder(dentry, mode));
        self.serve(request, reply, send_entry, act);
    }

    fn symlink(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let target = target.to_owned();
        let act = at(folder, name, move |state, dentry| state.make_symlink(dentry, &target));
        self.serve(request, reply, send_entry, act);
    }

    fn link(
        &self,
        request: &Request,
        node: INodeNo,
        folder: INodeNo,
        name: &OsStr,
        reply: ReplyEntry,
    ) {
        let act = at(folder, name, move |state, dentry| state.link(node, dentry));
        self.serve(request, reply, send_entry, act);
    }

    fn unlink(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        if self.is_echo(request) {
            return reply.ok();
        }
        let act = at(folder, name, |state, dentry| state.remove(dentry, false));
        self.serve(request, reply, send_done, act);
    }

    fn rmdir(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let act = at(folder, name, |state, dentry| state.remove(dentry, true));
        self.serve(request, reply, send_done, act);
    }

    fn rename(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        new_folder: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let flags = rustix::fs::RenameFlags::from_bits_retain(flags.bits());
        let new_name = new_name.to_owned();
        let act = at(folder, name, move |state, from| {
            let to = state.dentry(new_folder, &new_name)?;
            state.rename(from, to, flags)
        });
        self.serve(request, reply, send_done, act);
    }

    fn create(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let act =
            at(folder, name, move |state, dentry| state.create(dentry, mode, open_flags(flags)));
        self.serve(request, reply, send_created, act);
    }

    fn open(&self, request: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let (flags, thread) = (open_flags(flags.0), Thread(request.pid()));
        let mut has_waited = false;
        let open = move |state: &mut State| {
            // Only the first attempt may send the operating system back to look the name up again.
            let found = if has_waited {
                state.tree.find(node)?
            } else {
                state.find_to_open(node, flags, thread)?
            };
            has_waited = true;
            state.open(found, flags)
        };
        if flags.contains(OFlags::TRUNC) {
            // It leaves nothing to read, and holds a lock that the barrier could wait for.
            self.serve(request, reply, send_opened, open);
        } else {
            self.serve(request, reply, self.send_past_barrier(), open);
        }
    }

    fn read(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.serve(request, reply, send_data, move |state| state.read(handle, offset, size));
    }

    fn write(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        bytes: &[u8],
        source: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // A mapped page goes back where it came from, whichever descriptor carries it.
        let is_mapped = source.contains(WriteFlags::FUSE_WRITE_CACHE);
        let position = if is_mapped {
            Position::Mapped(offset)
        } else if open_flags(flags.0).contains(OFlags::APPEND) {
            Position::End
        } else {
            Position::At(offset)
        };
        let state = Arc::clone(&self.state);
        let send = move |reply: ReplyWrite, written: io::Result<usize>| match written {
            Ok(count) => reply.written(count as u32),
            Err(error) => {
                if is_mapped {
                    state.lock().note_lost_write(handle);
                }
                reply.error(error.into());
            }
        };
        // The bytes are copied only for a write that has to wait.
        let written = self.state.lock().write(handle, position, bytes);
        if !written.as_ref().is_err_and(waiting::has_to_wait) {
            send(reply, written);
            return self.burst.linger();
        }
        let bytes = bytes.to_vec();
        self.serve(request, reply, send, move |state| state.write(handle, position, &bytes));
    }

    fn fallocate(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        length: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let how = FallocateFlags::from_bits_retain(mode.cast_unsigned());
        self.serve(request, reply, send_done, move |state| {
            state.allocate(handle, how, offset, length)
        });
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
        self.burst.linger();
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
        self.burst.linger();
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

    fn opendir(&self, request: &Request, node: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.serve(request, reply, self.send_past_barrier(), move |state| state.open_folder(node));
    }

    fn readdir(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        reply: ReplyDirectory,
    ) {
        let state = Arc::clone(&self.state);
        let send = move |reply, read: io::Result<()>| {
            let mut state = state.lock();
            send_listed(reply, read.and_then(|()| state.entries(handle, offset)));
        };
        self.serve(request, reply, send, move |state| state.read_folder(handle, offset));
    }

    fn readdirplus(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        reply: ReplyDirectoryPlus,
    ) {
        let (room, thread) = (reply.remaining_capacity(), Thread(request.pid()));
        self.serve(request, reply, send_looked_up, move |state| {
            state.look_up_entries((handle, offset), room, thread)
        });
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
        self.burst.linger();
    }

    fn fsyncdir(
        &self,
        _: &Request,
        node: INodeNo,
        _: FileHandle,
        only_data: bool,
        reply: ReplyEmpty,
    ) {
        let folder = self.state.lock().tree.find(node);
        let folder = folder.and_then(|folder| folder.file.open(OFlags::RDONLY));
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
        match self.conflict(node, handle, owner, Range { kind, start, end }) {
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
        let on_host = self.state.lock().lock_on_host(handle, Range { kind, start, end });
        let (file, (wanted, claim)) = match (self.lock_holder(node, handle, owner), on_host) {
            (Ok(file), Ok(on_host)) => (file, on_host),
            (Err(error), _) | (_, Err(error)) => return reply.error(error.into()),
        };
        let guarded = self.state.lock().guarded_by_lock(node, claim.is_some());
        let try_lock = move || {
            claim.iter().filter(|_| kind != F_UNLCK).try_for_each(Claim::try_take)?;
            wanted.try_lock(&file)
        };
        let reply = self.reply_to_lock(guarded, kind, reply);
        self.locks.take(request.request_id(), may_wait, try_lock, reply);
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
        let reply = self.reply_to_lock(vec![node], kind, reply);
        self.locks.take(request.request_id(), may_wait, move || try_flock(&file, kind), reply);
    }
}

/// `act`, on whatever has `name` in `folder` each time that it is tried.
fn at<T, Act: FnMut(&mut State, Dentry) -> io::Result<T>>(
    folder: INodeNo,
    name: &OsStr,
    mut act: Act,
) -> impl FnMut(&mut State) -> io::Result<T> + use<T, Act> {
    let name = name.to_owned();
    move |state| {
        let dentry = state.dentry(folder, &name)?;
        act(state, dentry)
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
