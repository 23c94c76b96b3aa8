//! Changing a folder: one writer at a time, all or nothing, and on disk before it is reported.

use std::fs::TryLockError;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use cap_std::fs::{Dir, File, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::RenameFlags;
use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::Segment;

use crate::error::{At, Result};
use crate::path::shown;
use crate::tree::{Name, Place, Tree};
use crate::version;

/// Where a file is written before it takes its name. No tool can name it, so its content is never
/// seen under rules meant for another file. What a crash leaves goes with the folder's next write.
pub(crate) const STAGING: &str = ".sharedos-draft";

pub(crate) fn is_staging(name: &str) -> bool {
    // Upper case, because some file systems take `ſ` for `s`.
    name.starts_with('.') && name.to_uppercase().eq_ignore_ascii_case(STAGING)
}

/// A file after a change.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Written {
    path: String,
    /// In bytes.
    size: u64,
    version: String,
}

impl Written {
    pub(crate) fn new(file: &File, path: &[Segment]) -> io::Result<Self> {
        Ok(Self { path: shown(path), size: file.metadata()?.len(), version: version::of(file)? })
    }
}

/// Puts a folder's list of names on disk.
pub(crate) fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

/// Renames `from` to `to`, unless that exists.
pub(crate) fn rename_new(folder: &Dir, from: &str, to: Name<'_>) -> Result<()> {
    let moved =
        rustix::fs::renameat_with(folder, from, to.parent, to.text(), RenameFlags::NOREPLACE);
    moved.map_err(io::Error::from).at(to.path)
}

impl Tree {
    /// As [`find`](Self::find), making the folders that are missing.
    pub(crate) fn make_way<'a>(&'a self, path: &'a [Segment]) -> Result<Place<'a>> {
        self.descend(path, |folder| match folder.parent.create_dir(folder.text()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|()| sync(folder.parent)).at(folder.path),
        })
    }

    /// Waits until no other call, in any process, is changing the folder that holds `name`.
    pub(crate) fn lock<'a>(&'a self, name: Name<'a>) -> Result<Locked<'a>> {
        let lock = name.parent.open(".").at(name.path)?.into_std();
        loop {
            self.proceed()?;
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { tree: self, name, _lock: lock }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                Err(TryLockError::Error(error)) => return Err(error).at(name.path),
            }
        }
    }
}

/// A name whose folder this call alone may change.
pub(crate) struct Locked<'a> {
    tree: &'a Tree,
    name: Name<'a>,
    _lock: std::fs::File,
}

impl Locked<'_> {
    /// Opens the file to change it. A rename would not ask whether it is read-only; this does.
    pub(crate) fn open(&self, expected_version: Option<&str>) -> Result<File> {
        let file = self.name.open_file(OpenOptions::new().append(true))?;
        version::check(&file, expected_version, self.name.path)?;
        Ok(file)
    }

    /// Gives the name a new file that holds `bytes`: in place of `old`, and with its owner and
    /// mode, or else only if the name is free.
    pub(crate) fn put(&self, bytes: &[u8], old: Option<&File>) -> Result<Written> {
        let Name { parent, path, .. } = self.name;
        let written = self.stage(bytes, old).at(path).and_then(|file| {
            self.tree.proceed()?;
            match old {
                Some(_) => parent.rename(STAGING, parent, self.name.text()).at(path)?,
                None => rename_new(parent, STAGING, self.name)?,
            }
            sync(parent)?;
            Ok(Written::new(&file, path)?)
        });
        written.inspect_err(|_| drop(parent.remove_file(STAGING)))
    }

    fn stage(&self, bytes: &[u8], old: Option<&File>) -> io::Result<File> {
        drop(self.name.parent.remove_file(STAGING));
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(mode);
        let mut file = self.name.parent.open_with(STAGING, &options)?;
        file.write_all(bytes)?;
        if let Some(old) = old.map(File::metadata).transpose()? {
            // Only root may give a file away, so each of these is kept where the system lets us.
            drop(std::os::unix::fs::fchown(&file, None, Some(old.gid())));
            drop(std::os::unix::fs::fchown(&file, Some(old.uid()), None));
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        Ok(file)
    }
}
