//! Reaching a file from the root, one segment at a time and through no link.
//!
//! Each step opens a name relative to the handle of the step before, so a link that is swapped in
//! during a call is refused like any other.

use std::io::{self, ErrorKind};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, FileType, Metadata, OpenOptions};
use rustix::io::Errno;
use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::{CallContext, Segment};

use crate::error::{At, Problem, Result};
use crate::protected::Protected;

/// What a name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    Other,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Other,
        }
    }
}

impl Kind {
    fn require_file(self, path: &[Segment]) -> Result<()> {
        match self {
            Self::File => Ok(()),
            Self::Folder => Err(Problem::FOLDER.at(path)),
            Self::Link => Err(Problem::LINK.at(path)),
            Self::Other => Err(Problem::SPECIAL.at(path)),
        }
    }
}

/// The root, as one allowed call sees it.
pub(crate) struct Tree {
    pub(crate) root: Dir,
    pub(crate) protected: Protected,
    pub(crate) call: CallContext,
}

impl Tree {
    /// Opens the folder that holds `path`.
    pub(crate) fn find<'a>(&'a self, path: &'a [Segment]) -> Result<Place<'a>> {
        self.descend(path, |_| Ok(()))
    }

    /// As [`find`](Self::find), showing `before` each folder on the way before it is entered.
    pub(crate) fn descend<'a>(
        &'a self,
        path: &'a [Segment],
        mut before: impl FnMut(Name<'_>) -> Result<()>,
    ) -> Result<Place<'a>> {
        let mut parent = self.root.try_clone()?;
        for folder in (1..path.len()).filter_map(|depth| path.get(..depth)) {
            let name = self.name(&parent, folder);
            before(name)?;
            parent = name.open_folder()?;
        }
        Ok(Place { tree: self, parent, path })
    }

    pub(crate) fn name<'a>(&'a self, parent: &'a Dir, path: &'a [Segment]) -> Name<'a> {
        Name { protected: &self.protected, parent, path }
    }

    /// Fails once nobody waits for the result.
    pub(crate) fn proceed(&self) -> io::Result<()> {
        match self.call.is_cancelled() {
            true => Err(io::Error::other("the call was cancelled")),
            false => Ok(()),
        }
    }
}

/// A path, and the open folder that holds it.
pub(crate) struct Place<'a> {
    tree: &'a Tree,
    parent: Dir,
    path: &'a [Segment],
}

impl Place<'_> {
    pub(crate) fn name(&self) -> Name<'_> {
        self.tree.name(&self.parent, self.path)
    }
}

/// The last segment of `path`, within `parent`. The root is `.` within itself.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    protected: &'a Protected,
    pub(crate) parent: &'a Dir,
    pub(crate) path: &'a [Segment],
}

impl<'a> Name<'a> {
    pub(crate) fn text(self) -> &'a str {
        self.path.last().map_or(".", Segment::as_str)
    }

    /// Describes anything but a link.
    pub(crate) fn metadata(self) -> Result<Metadata> {
        let metadata = self.parent.symlink_metadata(self.text()).at(self.path)?;
        match metadata.is_symlink() {
            true => Err(Problem::LINK.at(self.path)),
            false => self.unprotected(metadata),
        }
    }

    fn unprotected(self, metadata: Metadata) -> Result<Metadata> {
        match metadata.is_file() && self.protected.includes(&metadata) {
            true => Err(Problem::PROTECTED.at(self.path)),
            false => Ok(metadata),
        }
    }

    pub(crate) fn require_file(self) -> Result<()> {
        Kind::from(self.metadata()?.file_type()).require_file(self.path)
    }

    /// Says what is in the way of a new file. The rename that makes one checks again.
    pub(crate) fn require_free(self) -> Result<()> {
        match self.parent.symlink_metadata(self.text()) {
            Ok(found) if found.is_symlink() => Err(Problem::LINK.at(self.path)),
            Ok(_) => Err(Problem::EXISTS.at(self.path)),
            Err(_) => Ok(()),
        }
    }

    pub(crate) fn open_folder(self) -> Result<Dir> {
        loop {
            let opened = self.parent.open_dir_nofollow(self.text());
            // The system says only "not a directory" of a link, so look at what is there. A folder
            // means that the name changed hands in between.
            let no_folder = opened.as_ref().is_err_and(|e| e.kind() == ErrorKind::NotADirectory);
            if !(no_folder && self.metadata()?.is_dir()) {
                return self.unlinked(opened);
            }
        }
    }

    /// Opens a regular file. It looks first, because merely opening a device can have an effect,
    /// and closing a protected database would drop this process's locks on it.
    pub(crate) fn open_file(self, options: &mut OpenOptions) -> Result<File> {
        self.require_file()?;
        let options = options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = self.unlinked(self.parent.open_with(self.text(), options))?;
        Kind::from(self.unprotected(file.metadata()?)?.file_type()).require_file(self.path)?;
        Ok(file)
    }

    fn unlinked<T>(self, opened: io::Result<T>) -> Result<T> {
        match &opened {
            Err(error) if Errno::from_io_error(error) == Some(Errno::LOOP) => {
                Err(Problem::LINK.at(self.path))
            }
            _ => opened.at(self.path),
        }
    }
}

/// A file whose reads fail once the call is cancelled, so that a long scan ends with it.
pub(crate) struct Watched<'a>(pub(crate) &'a File, pub(crate) &'a Tree);

impl io::Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.proceed()?;
        self.0.read(buffer)
    }
}
