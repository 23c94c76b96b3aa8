//! Disk space: a reserve for when the disk is full, and freeing what is no longer used.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::{Pool, blocking};
use crate::sql::db::only;
use crate::sql::{Result, StoreError};

/// Enough for a checkpoint and a batch of deletions, which SQLite must log before it frees anything.
const RESERVE_BYTES: u64 = 12 << 20;
/// Enough to create the WAL files, which even a read needs.
const WAL_BYTES: u64 = 256 << 10;
/// With less than this free, a call may not be recorded.
const MIN_FREE_BYTES: u64 = 1 << 20;
/// Rewriting a larger store would shut other writers out for too long.
const MAX_REWRITTEN_PAGES: u64 = 1 << 15;

/// A file beside the store whose only purpose is to reserve space.
pub(in crate::sql) struct Reserve(PathBuf);

impl Reserve {
    pub(super) fn beside(store: &Path) -> Self {
        Self(store.with_added_extension("reserve"))
    }

    fn size(&self) -> u64 {
        self.0.symlink_metadata().map_or(0, |file| file.len())
    }

    /// A store works without its reserve, so a failure here fails nothing.
    pub(in crate::sql) fn restore(&self) {
        // Never fill the disk: its last free space may be what another process has just released.
        if self.size() == RESERVE_BYTES || self.free_bytes() < RESERVE_BYTES + MIN_FREE_BYTES {
            return;
        }
        self.release();
        self.make(RESERVE_BYTES);
    }

    /// It is always a new file, so no link that is put in its place is followed.
    fn make(&self, bytes: u64) {
        if let Ok(file) = File::options().write(true).create_new(true).mode(0o600).open(&self.0) {
            _ = fallocate(&file, FallocateFlags::empty(), 0, bytes);
        }
    }

    pub(in crate::sql) fn release(&self) {
        drop(std::fs::remove_file(&self.0));
    }

    /// On a full disk, frees enough for the store to open. Most is kept for revocations.
    pub(super) fn release_for_wal(&self) {
        let size = self.size();
        if self.free_bytes() < WAL_BYTES && size > RESERVE_BYTES * 3 / 4 {
            self.release();
            self.make(size - WAL_BYTES);
        }
    }

    fn free_bytes(&self) -> u64 {
        let disk = self.0.parent().and_then(|folder| statvfs(folder).ok());
        // Some file systems give no size.
        let disk = disk.filter(|disk| disk.f_blocks > 0);
        disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub(in crate::sql) fn check_room(&self) -> Result<()> {
        match self.free_bytes() < MIN_FREE_BYTES {
            true => Err(StoreError::unavailable("its disk is full")),
            false => Ok(()),
        }
    }
}

impl Pool {
    pub(in crate::sql) fn reserve(&self) -> Reserve {
        Reserve::beside(&self.0.path)
    }

    async fn number(&self, pragma: &'static str) -> Result<u64> {
        only(self.query(pragma, Vec::new()).await?)?.count(0)
    }

    pub(in crate::sql) async fn shrink(&self) -> Result<()> {
        let mut free = self.number("PRAGMA freelist_count").await?;
        if self.number("PRAGMA auto_vacuum").await? == 0 {
            return self.rewrite(self.number("PRAGMA page_count").await? - free).await;
        }
        // A little at a time, so that calls get their turn and the log stays within the reserve.
        while free > 0 {
            self.query("PRAGMA incremental_vacuum(500)", Vec::new()).await?;
            self.query("PRAGMA wal_checkpoint(FULL)", Vec::new()).await?;
            free = free.saturating_sub(500);
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    /// A file that 0.1.0 made can shrink only by being written anew, once. If it is too large or
    /// there is no room for that, its free pages are used again all the same.
    async fn rewrite(&self, pages_in_use: u64) -> Result<()> {
        if pages_in_use > MAX_REWRITTEN_PAGES {
            return Ok(());
        }
        let pool = self.clone();
        blocking(move || {
            let script = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM";
            if let Err(error) = pool.lease()?.connection()?.execute_batch(script) {
                tracing::warn!(%error, "the store's file was not made smaller");
            }
            Ok(())
        })
        .await
    }
}
