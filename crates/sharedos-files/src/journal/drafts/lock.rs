//! Keeps a draft from being applied or dropped while a command is changing it.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;

use super::Drafts;
use crate::journal::shelves::private_file;

/// A lock on one draft, which ends when it is dropped or its program dies.
#[derive(Debug)]
#[must_use]
pub struct DraftLock {
    file: File,
}

impl Drop for DraftLock {
    fn drop(&mut self) {
        // Closing is not enough, since a child that another thread is starting has the descriptor too.
        drop(self.file.unlock());
    }
}

impl Drafts {
    /// For a command that changes the draft at `path`. Any number of them can hold it.
    pub fn hold(&self, path: &str) -> io::Result<DraftLock> {
        loop {
            let file = private_file().open(self.file(path, ".lock"))?;
            file.lock_shared()?;
            // A draft that was discarded meanwhile has taken its lock's file with it.
            if file.metadata()?.nlink() > 0 {
                return Ok(DraftLock { file });
            }
        }
    }

    /// Whether a command may be changing the draft at `path`.
    pub(super) fn is_held(&self, path: &str) -> bool {
        let lock = File::open(self.file(path, ".lock")).map(|file| DraftLock { file });
        lock.is_ok_and(|lock| lock.file.try_lock().is_err())
    }

    /// For whoever applies or drops the draft at `path`. There is none while a command holds it.
    pub fn try_take(&self, path: &str) -> io::Result<Option<DraftLock>> {
        let file = private_file().open(self.file(path, ".lock"))?;
        match file.try_lock() {
            Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(DraftLock { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
