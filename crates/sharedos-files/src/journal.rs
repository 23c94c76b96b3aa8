//! The journal, in which each change to a path is written before it is made.
//!
//! Each call or process that changes a file has one entry: a file of JSON lines, which is appended to
//! and never synced for a single change. So it survives `kill -9` at the cost of one write. The store
//! stays the record, and [`Journal::left_behind`] finds what has yet to reach it.

mod disk;
mod format;
mod left_behind;
mod state;
mod unrecorded;
mod writer;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use sharedos_ports::ResourceRef;

pub use self::format::Author;
pub use self::left_behind::LeftBehind;
pub use self::writer::{EntryWriter, Step};

type IsCache = dyn Fn(&ResourceRef) -> bool + Send + Sync;

/// A private folder in which the changes to files are noted. Clones are cheap, and any number of
/// programs can share the folder.
#[derive(Clone)]
pub struct Journal {
    folder: Arc<Path>,
    is_cache: Arc<IsCache>,
}

/// The journal's own folders.
#[derive(Clone, Copy)]
enum Shelf {
    /// The entries that are being written, or whose changes have not all reached the store.
    Open,
    /// Events that the store could not take.
    Unsent,
}

impl Journal {
    /// The journal in `folder`, which is made when it is first needed. Keep it where no agent can
    /// reach it.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into().into(), is_cache: Arc::new(|_| false) }
    }

    /// Says which folders are caches. The record counts the changes in one, and does not list them.
    #[must_use]
    pub fn skipping(self, is_cache: impl Fn(&ResourceRef) -> bool + Send + Sync + 'static) -> Self {
        Self { is_cache: Arc::new(is_cache), ..self }
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.folder.join(match shelf {
            Shelf::Open => "open",
            Shelf::Unsent => "unsent",
        })
    }

    fn made_shelf(&self, shelf: Shelf) -> io::Result<PathBuf> {
        let folder = self.shelf(shelf);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(folder)
    }

    /// The files on `shelf`, in the order of their names.
    fn files_on(&self, shelf: Shelf) -> io::Result<Vec<PathBuf>> {
        let listing = match fs::read_dir(self.shelf(shelf)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let mut files = listing.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
        files.sort();
        Ok(files)
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").field("folder", &self.folder).finish_non_exhaustive()
    }
}
