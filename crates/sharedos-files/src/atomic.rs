//! Writing a file that appears whole or not at all.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags, fsync, openat, renameat};
use sharedos_ports::Id;

use crate::rename::rename_new;

/// A new file that has a temporary name until it is complete. Dropping it before that removes it.
///
/// Only its owner can read it, unless you set other permissions on its [`file`](Self::file).
#[derive(Debug)]
pub struct AtomicFile {
    folder: Dir,
    name: OsString,
    temporary_name: String,
    file: File,
}

impl AtomicFile {
    /// Starts the file at the absolute `path`, whose folder must exist.
    pub fn at(path: &Path) -> io::Result<Self> {
        let parts = path.parent().zip(path.file_name());
        let (folder, name) = parts.ok_or(io::ErrorKind::InvalidFilename)?;
        Self::in_folder(File::open(folder)?.into(), name)
    }

    /// Starts the file `name` in an open folder.
    pub fn in_folder(folder: OwnedFd, name: &OsStr) -> io::Result<Self> {
        let temporary_name = format!(".sharedos-{}", Id::random());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = openat(&folder, &temporary_name, flags, Mode::RUSR | Mode::WUSR)?.into();
        Ok(Self { folder: folder.into(), name: name.to_owned(), temporary_name, file })
    }

    /// The file under its temporary name.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Writes `contents`, and replaces whatever has the name. A link is replaced, and not followed.
    pub fn replace_with(mut self, contents: &[u8]) -> io::Result<()> {
        self.file.write_all(contents)?;
        self.file.sync_all()?;
        Ok(renameat(&self.folder, &self.temporary_name, &self.folder, &self.name)?)
    }

    /// Gives the file its name, unless that is taken. Both are on disk when this returns.
    pub fn create(self) -> io::Result<()> {
        self.file.sync_all()?;
        rename_new(&self.folder, &self.temporary_name, &self.folder, &self.name)?;
        Ok(fsync(&self.folder)?)
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        // After a rename there is nothing to remove.
        drop(self.folder.remove_file(&self.temporary_name));
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn creating_never_overwrites_and_leaves_no_temporary_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        let create = |text: &str| {
            let new = AtomicFile::at(&path)?;
            new.file().write_all(text.as_bytes())?;
            new.create()
        };
        create("first").unwrap();
        assert_eq!(create("second").unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn replacing_a_link_leaves_its_target_alone() {
        let folder = tempfile::tempdir().unwrap();
        let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
        fs::write(&target, "old").unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        AtomicFile::at(&link).unwrap().replace_with(b"new").unwrap();
        assert_eq!([link, target].map(|path| fs::read_to_string(path).unwrap()), ["new", "old"]);
    }
}
