//! Changing a folder: one writer at a time, all or nothing, and on disk before it is reported.

use std::fs::TryLockError;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::time::{Duration, Instant};

use cap_std::fs::{Dir, File, MetadataExt, OpenOptions, OpenOptionsExt};
use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::Segment;

use crate::error::{At, Problem, Result};
use crate::journal::Step;
use crate::path::{STAGING, shown};
use crate::rename::rename_new;
use crate::text::MAX_OUTPUT;
use crate::tree::{Cancellable, Location, Name, Tree};
use crate::{attributes, version};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// A file after a change.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Written {
    path: String,
    /// In bytes.
    size: u64,
    version: String,
}

impl Written {
    fn new(file: &File, path: &[Segment]) -> io::Result<Self> {
        Ok(Self { path: shown(path), size: file.metadata()?.len(), version: version::of(file)? })
    }

    /// Marks the version as partial if the `expected` one was, since an edit or an append shows the
    /// caller nothing new. With none expected, a file too long for one read counts as partly seen.
    pub(crate) fn after_partial_change(mut self, expected: Option<&str>) -> Self {
        if expected.map_or(self.size > MAX_OUTPUT as u64, version::is_partial) {
            self.version = version::partial(&self.version);
        }
        self
    }
}

/// Flushes a folder's entries to disk.
pub(crate) fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

impl Tree {
    /// As [`find`](Self::find), making the folders that are missing.
    pub(crate) fn create_parents<'a>(&'a self, path: &'a [Segment]) -> Result<Location<'a>> {
        self.descend(path, |folder| {
            if folder.parent.symlink_metadata(folder.text()).is_ok() {
                return Ok(());
            }
            match self
                .change(Step::CreateFolder(folder.path), || folder.parent.create_dir(folder.text()))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                made => made.and_then(|()| sync(folder.parent)).at(folder.path),
            }
        })
    }

    /// Waits until no other call, in any process, is changing the folder that holds `name`.
    pub(crate) fn lock<'a>(&'a self, name: Name<'a>) -> Result<Locked<'a>> {
        let lock = name.parent.open(".").at(name.path)?.into_std();
        let began = Instant::now();
        while began.elapsed() < LOCK_TIMEOUT {
            self.check_cancelled()?;
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { tree: self, name, _lock: lock }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                Err(TryLockError::Error(error)) => return Err(error).at(name.path),
            }
        }
        Err(Problem::BUSY.at(name.path))
    }
}

/// A name whose folder this call alone may change.
pub(crate) struct Locked<'a> {
    tree: &'a Tree,
    name: Name<'a>,
    _lock: std::fs::File,
}

impl Locked<'_> {
    /// Opens the file to change it. This fails on a read-only file, which a rename would replace.
    pub(crate) fn open(&self, expected_version: Option<&str>) -> Result<File> {
        let file = self.name.open_file(OpenOptions::new().append(true))?;
        self.name.require_no_secrets()?;
        version::check(&file, expected_version, self.name.path)?;
        Ok(file)
    }

    /// Gives the name a new file that holds `content`: in place of `old`, and with its attributes,
    /// or else only if the name is free.
    pub(crate) fn put(&self, content: impl Read, old: Option<&File>) -> Result<Written> {
        let Name { parent, path, .. } = self.name;
        let rename = || match old {
            Some(_) => parent.rename(STAGING, parent, self.name.text()),
            None => rename_new(parent, STAGING, parent, self.name.text()),
        };
        let written = self.stage(content, old).and_then(|file| {
            let step = if old.is_some() { Step::Remove(path) } else { Step::Create(path) };
            self.tree.change(step, rename).at(path)?;
            sync(parent)?;
            Ok(Written::new(&file, path)?)
        });
        written.inspect_err(|_| drop(parent.remove_file(STAGING)))
    }

    /// Adds `bytes` to `file`, which this has opened. It writes in place, so that it costs only
    /// what it adds and loses nothing that another program appends meanwhile.
    pub(crate) fn append(&self, mut file: &File, bytes: &[u8]) -> Result<Written> {
        let before = file.metadata()?;
        if before.nlink() > 1 {
            // The other names may be refused, or outside the root, so this one gets its own copy.
            file.rewind()?;
            return self.put(Cancellable(file, self.tree).chain(bytes), Some(file));
        }
        let write_or_undo = || {
            let written = file.write_all(bytes).and_then(|()| file.sync_data());
            if written.is_err() {
                // If this fails too, the error must not be mistaken for "nothing changed".
                file.set_len(before.len()).map_err(io::Error::other)?;
            }
            written
        };
        self.tree.change(Step::Append(self.name.path), write_or_undo).at(self.name.path)?;
        Ok(Written::new(file, self.name.path)?)
    }

    fn stage(&self, mut content: impl Read, old: Option<&File>) -> Result<File> {
        let Name { parent, path, .. } = self.name;
        drop(parent.remove_file(STAGING));
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(mode);
        let mut file = parent.open_with(STAGING, &options).at(path)?;
        io::copy(&mut content, &mut file).at(path)?;
        if let Some(old) = old {
            match attributes::copy(old, &file) {
                Err(error) if error.kind() != ErrorKind::StorageFull => {
                    return Err(Problem::ATTRIBUTES.at(path));
                }
                copied => copied.at(path)?,
            }
        }
        file.sync_all().at(path)?;
        Ok(file)
    }
}
