//! Takes the process's locks on the host, where other programs can see them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use fuser::{FileHandle, INodeNo, LockOwner, RequestId};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use parking_lot::Mutex;
use rustix::fs::{FlockOperation, OFlags};
use rustix::io::Errno;

use super::descriptors::{Room, take_room};
use super::disk::reopen;

/// A wait in the system could not be interrupted, so a taken lock is tried again this often.
const RETRY: Duration = Duration::from_millis(5);
/// The end of a range that runs to the end of the file.
const NO_END: u64 = i64::MAX.cast_unsigned();

/// A record lock, as `fcntl` takes. `end` is the last byte.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) kind: i32,
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Range {
    fn for_host(self) -> io::Result<libc::flock> {
        let length = if self.end >= NO_END { 0 } else { self.end.saturating_sub(self.start) + 1 };
        Ok(libc::flock {
            l_type: self.kind.try_into().map_err(|_| Errno::INVAL)?,
            l_whence: 0,
            l_start: self.start.try_into().map_err(|_| Errno::INVAL)?,
            l_len: length.try_into().map_err(|_| Errno::INVAL)?,
            l_pid: 0,
        })
    }

    pub(super) fn try_lock(self, file: &File) -> io::Result<()> {
        fcntl(file, FcntlArg::F_OFD_SETLK(&self.for_host()?))?;
        Ok(())
    }

    /// A lock that stands in the way of this one, or else one of the kind `F_UNLCK`.
    pub(super) fn conflict(self, file: &File) -> io::Result<Self> {
        let mut lock = self.for_host()?;
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock))?;
        let start = u64::try_from(lock.l_start).map_err(|_| Errno::INVAL)?;
        let length = u64::try_from(lock.l_len).map_err(|_| Errno::INVAL)?;
        let end = if length == 0 { NO_END } else { start + length - 1 };
        Ok(Self { kind: lock.l_type.into(), start, end })
    }
}

pub(super) fn try_flock(file: &File, kind: i32) -> io::Result<()> {
    let operation = match kind {
        libc::F_RDLCK => FlockOperation::NonBlockingLockShared,
        libc::F_WRLCK => FlockOperation::NonBlockingLockExclusive,
        _ => FlockOperation::Unlock,
    };
    Ok(rustix::fs::flock(file, operation)?)
}

/// To the host every request comes from one process. So each owner of record locks gets an open file
/// of its own, and the locks are those of that open file.
struct Holder {
    file: Arc<File>,
    /// The descriptor that the owner last locked through.
    handle: FileHandle,
    _room: Room,
}

#[derive(Default)]
pub(super) struct Locks {
    holders: Mutex<HashMap<(INodeNo, u64), Holder>>,
    waiting: Arc<Mutex<HashSet<RequestId>>>,
}

impl Locks {
    /// The open file that holds the record locks of `owner`, who has `opened` the node as `handle`.
    pub(super) fn holder(
        &self,
        number: INodeNo,
        owner: LockOwner,
        handle: FileHandle,
        opened: &File,
    ) -> io::Result<Arc<File>> {
        let mut holders = self.holders.lock();
        if let Some(holder) = holders.get_mut(&(number, owner.0)) {
            holder.handle = handle;
            return Ok(Arc::clone(&holder.file));
        }
        let room = take_room(holders.len()).ok_or(Errno::NOLCK)?;
        // The owner may go on to lock through a descriptor that writes. Nothing is written here.
        let file = reopen(opened, OFlags::RDWR).or_else(|_| reopen(opened, OFlags::RDONLY))?;
        let file = Arc::new(file);
        holders.insert((number, owner.0), Holder { file: Arc::clone(&file), handle, _room: room });
        Ok(file)
    }

    /// Closing any descriptor of a file drops the record locks that its owner has on the file.
    pub(super) fn drop_owner(&self, number: INodeNo, owner: LockOwner) {
        self.holders.lock().remove(&(number, owner.0));
    }

    pub(super) fn drop_descriptor(&self, handle: FileHandle) {
        self.holders.lock().retain(|_, holder| holder.handle != handle);
    }

    /// Replies once `try_lock` has succeeded or failed for good. It waits on a thread of its own.
    pub(super) fn take(
        &self,
        request: RequestId,
        may_wait: bool,
        try_lock: impl Fn() -> io::Result<()> + Send + 'static,
        reply: impl FnOnce(io::Result<()>) + Send + 'static,
    ) {
        match try_lock() {
            Err(error) if may_wait && error.kind() == ErrorKind::WouldBlock => {}
            settled => return reply(settled),
        }
        let waiting = Arc::clone(&self.waiting);
        waiting.lock().insert(request);
        // If no thread can be had, the dropped reply reports an error.
        let _ = thread::Builder::new().name("view-lock".into()).spawn(move || {
            let mut outcome = Err(io::Error::from(Errno::INTR));
            while waiting.lock().contains(&request) {
                thread::sleep(RETRY);
                match try_lock() {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    settled => {
                        outcome = settled;
                        waiting.lock().remove(&request);
                    }
                }
            }
            // The locks of a closed file must not outlast the reply.
            drop(try_lock);
            reply(outcome);
        });
    }

    pub(super) fn stop_waiting(&self, request: RequestId) {
        self.waiting.lock().remove(&request);
    }
}
