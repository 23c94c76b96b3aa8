//! The `HOME` of a session, which lasts from one process to the next.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sharedos_ports::{AccessContext, Digest};

/// A client keeps its memory and its login there, so no two actors or sessions share one.
#[derive(Debug, Clone)]
pub struct Home {
    homes: PathBuf,
    path: PathBuf,
}

/// A hold on a [`Home`], which ends when it is dropped or its process dies.
#[derive(Debug)]
#[must_use]
pub struct HomeLock {
    _file: File,
}

impl Home {
    /// That of the context's session, in the folder [`homes`](crate::SandboxOptions::homes).
    pub fn of(homes: &Path, context: &AccessContext) -> io::Result<Self> {
        let name = Digest::of_json(&(&context.namespace_id, &context.actor, &context.session))?;
        Ok(Self { homes: homes.to_owned(), path: homes.join(format!("{name:.32}")) })
    }

    /// Where it is, once a process has run in it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes it if it is missing, and keeps it from being emptied. It may block.
    #[cfg(target_os = "linux")]
    pub(crate) fn enter(&self) -> io::Result<HomeLock> {
        let file = self.lock_file()?;
        file.lock_shared()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        Ok(HomeLock { _file: file })
    }

    /// Deletes all that it holds, following no link. No process starts in it until the lock is
    /// dropped. It may block.
    ///
    /// While a process runs in it, this fails with [`ErrorKind::ResourceBusy`] and deletes nothing.
    pub fn empty(&self) -> io::Result<HomeLock> {
        let file = self.lock_file()?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ErrorKind::ResourceBusy.into(),
            TryLockError::Error(error) => error,
        })?;
        match open_up(&self.path).and_then(|()| fs::remove_dir_all(&self.path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(HomeLock { _file: file }),
        }
    }

    /// It lies beside the folder, where no confined process can reach it.
    fn lock_file(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.homes)?;
        File::options().create(true).append(true).read(true).open(self.path.with_extension("lock"))
    }
}

/// Makes each folder writable, since some programs leave theirs read-only, as Go does its modules.
/// Nothing runs there meanwhile, so no folder can turn into a link.
fn open_up(top: &Path) -> io::Result<()> {
    let mut folders = Vec::from_iter(top.symlink_metadata()?.is_dir().then(|| top.to_owned()));
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(())
}
