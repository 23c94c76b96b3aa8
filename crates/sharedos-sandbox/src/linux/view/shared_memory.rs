//! Keeps a database whose programs share memory through a file to one side of the view.
//!
//! A map inside the sandbox and a map outside are different memory, so two sides would lose each
//! other's commits. Each user of such a file holds a shared lock on one byte of it. The view holds
//! that byte exclusively on the host, which turns the other side away. The locks that programs inside
//! take on it are moved to another byte, where they meet only each other.

use std::fs::File;
use std::io;
use std::sync::Arc;

use fuser::{FileHandle, INodeNo};
use nix::libc::F_WRLCK;
use rustix::fs::OFlags;

use super::disk::reopen;
use super::locks::Range;
use super::state::State;

/// The endings of such files' names, with the byte: those of SQLite in WAL mode, and of LMDB.
const PRESENCE_BYTES: [(&str, u64); 3] = [("-shm", 128), ("lock.mdb", 0), (".mdb-lock", 0)];
const MOVED_BYTE: u64 = 1 << 62;

/// The view's hold on the byte by which programs show that they are using a file as shared memory.
pub(super) struct Claim {
    file: Arc<File>,
    pub(super) range: Range,
}

impl Claim {
    /// Fails with `EAGAIN` while the other side is using the file.
    pub(super) fn try_take(&self) -> io::Result<()> {
        self.range.try_lock(&self.file)
    }
}

impl State {
    /// What a lock on `wanted` comes to on the host, and the claim that must be taken first.
    pub(super) fn lock_on_host(
        &mut self,
        handle: FileHandle,
        wanted: Range,
    ) -> io::Result<(Range, Option<Claim>)> {
        let byte =
            self.presence_byte(handle).filter(|byte| [*byte; 2] == [wanted.start, wanted.end]);
        let Some(byte) = byte else { return Ok((wanted, None)) };

        let node = self.tree.nodes.get_mut(self.tree.descriptors.get(handle)?.number)?;
        let file = match &node.claim {
            Some(file) => Arc::clone(file),
            None => Arc::new(reopen(self.tree.descriptors.file(handle)?, OFlags::RDWR)?),
        };
        node.claim = Some(Arc::clone(&file));
        let claim = Claim { file, range: Range { kind: F_WRLCK, start: byte, end: byte } };
        Ok((Range { start: MOVED_BYTE, end: MOVED_BYTE, ..wanted }, Some(claim)))
    }

    /// The files whose cached pages must be right once a lock on `number` is taken. Until a claim, the
    /// other side may have changed any file of the database. After it, that side can change none.
    pub(super) fn guarded_by_lock(&self, number: INodeNo, is_claim: bool) -> Vec<INodeNo> {
        if is_claim {
            self.tree.descriptors.all().into_iter().map(|(_, number)| number).collect()
        } else if self.tree.nodes.get(number).is_ok_and(|node| node.claim.is_some()) {
            Vec::new()
        } else {
            vec![number]
        }
    }

    fn presence_byte(&self, handle: FileHandle) -> Option<u64> {
        let node = self.tree.nodes.get(self.tree.descriptors.get(handle).ok()?.number).ok()?;
        let name = node.names.first()?.segment.as_str();
        PRESENCE_BYTES.iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, byte)| *byte)
    }
}
