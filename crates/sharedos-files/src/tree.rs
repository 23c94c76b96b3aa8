//! Reaching a file from the root, one segment at a time and through no link.
//!
//! Each step opens a name relative to the handle of the step before, so a link that is swapped in
//! during a call is refused like any other.

mod link;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, FileType, Metadata, MetadataExt, OpenOptions};
use rustix::io::Errno;
use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::{Action, CallContext, Requirement, ResourceRef, Segment, ToolName};

use crate::Files;
use crate::drafted::Drafted;
use crate::error::{At, Problem, Result};
use crate::journal::disk::Disk;
use crate::journal::{
    Author, Cleared, Draft, DraftKind, Drafts, EntryWriter, Step, bare_repository,
};
use crate::path::{NAMESPACE, file_at};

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

/// The root, as one allowed call sees it.
pub(crate) struct Tree {
    files: Files,
    root: Dir,
    pub(crate) call: CallContext,
    changes: AtomicU64,
    entry: OnceLock<EntryWriter>,
    drafted: OnceLock<Drafted>,
}

impl Tree {
    pub(crate) fn open(files: Files, call: CallContext) -> Result<Self> {
        let root = files.dir(call.access())?;
        let (entry, drafted) = Default::default();
        Ok(Self { files, root, call, changes: AtomicU64::new(0), entry, drafted })
    }

    /// Has this call, which only reads, see its session's drafts in place of the host's files.
    pub(crate) fn show_drafts(&self) -> Result<()> {
        if let Some(drafts) = self.files.drafts(self.call.access())?
            && let Some(drafted) = Drafted::load(&drafts)?
        {
            self.drafted.get_or_init(|| drafted);
        }
        // A draft that has gone since the call was allowed must not give way to the host's file.
        match self.allowed().find(|it| it.is_draft && self.draft_at(&it.resource.path).is_none()) {
            Some(gone) => Err(io::Error::from(ErrorKind::NotFound)).at(&gone.resource.path),
            None => Ok(()),
        }
    }

    pub(crate) fn draft_at(&self, path: &[Segment]) -> Option<&Draft> {
        self.drafted.get()?.at(path)
    }

    /// The drafts directly in `folder`, by their names.
    pub(crate) fn drafts_in(&self, folder: &[Segment]) -> Option<&BTreeMap<String, Draft>> {
        self.drafted.get()?.directly_in(folder)
    }

    /// Has the changes of this call of `tool` noted in the journal, if there is one.
    pub(crate) fn begin_entry(&self, tool: ToolName) -> Result<()> {
        if self.files.has_journal() {
            let mut author =
                Author::new(self.call.access().into(), self.call.operation_id().clone());
            author.tool = Some(tool);
            let root = self.absolute_root()?;
            self.entry.get_or_init(|| self.files.begin_entry(author, root, None));
        }
        Ok(())
    }

    pub(crate) fn absolute_root(&self) -> Result<PathBuf> {
        self.files.absolute(self.call.access())
    }

    /// What the call was allowed to do to files.
    pub(crate) fn allowed(&self) -> impl Iterator<Item = &Requirement> {
        self.call.requirements().iter().filter(|allowed| allowed.resource.namespace == NAMESPACE)
    }

    /// Opens the folder that holds `path`.
    pub(crate) fn find<'a>(&'a self, path: &'a [Segment]) -> Result<Location<'a>> {
        self.descend(path, |_| Ok(()))
    }

    /// As [`find`](Self::find), and calls `before` with each folder on the way before entering it.
    pub(crate) fn descend<'a>(
        &'a self,
        path: &'a [Segment],
        mut before: impl FnMut(Name<'_>) -> Result<()>,
    ) -> Result<Location<'a>> {
        let mut parent = self.root.try_clone()?;
        for folder in (1..path.len()).filter_map(|depth| path.get(..depth)) {
            let name = self.name(&parent, folder);
            before(name)?;
            parent = name.open_folder()?;
        }
        Ok(Location { tree: self, parent, path })
    }

    pub(crate) fn name<'a>(&'a self, parent: &'a Dir, path: &'a [Segment]) -> Name<'a> {
        Name { tree: self, parent, path }
    }

    /// Fails if the call has been cancelled.
    pub(crate) fn check_cancelled(&self) -> io::Result<()> {
        if self.call.is_cancelled() {
            Err(io::Error::other("the call was cancelled"))
        } else {
            Ok(())
        }
    }

    /// Takes a `step` that others can see, by an `act` that changes nothing if it fails. Every such step
    /// goes through here, so that none starts after cancellation and each is noted and counted.
    pub(crate) fn change(
        &self,
        step: Step<'_>,
        act: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.check_cancelled()?;
        let _cleared = self.refuse_bare_repository(step)?;
        match self.entry.get() {
            Some(entry) => entry.change(&[step], &|path| Ok(self.may_discard(path)), act)?,
            None => act()?,
        }
        self.changes.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn refuse_bare_repository(&self, step: Step<'_>) -> io::Result<Cleared> {
        let is_protected =
            |file: &ResourceRef| Ok(!self.call.could(&Action::literal("create"), file));
        if let Some(entry) = self.entry.get() {
            return entry.refuse_bare_repository(&[step], &is_protected);
        }
        let root = self.absolute_root().map_err(|_| ErrorKind::NotFound)?;
        bare_repository::clear(&[step], &Disk::new(root, None), None, &is_protected)
    }

    /// Whether the caller may destroy what is at `path`, although the journal cannot keep it.
    fn may_discard(&self, path: &str) -> bool {
        file_at(path).is_some_and(|resource| {
            let deciding = self.call.require(Requirement::new(resource, Action::DISCARD));
            tokio::runtime::Handle::current().block_on(deciding).is_ok()
        })
    }

    /// How many steps of [`change`](Self::change) the call has taken.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }
}

/// A path, and the open folder that holds it.
pub(crate) struct Location<'a> {
    tree: &'a Tree,
    parent: Dir,
    path: &'a [Segment],
}

impl Location<'_> {
    pub(crate) fn name(&self) -> Name<'_> {
        self.tree.name(&self.parent, self.path)
    }
}

/// The last segment of `path`, within `parent`. The root is `.` within itself.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    tree: &'a Tree,
    pub(crate) parent: &'a Dir,
    pub(crate) path: &'a [Segment],
}

impl<'a> Name<'a> {
    pub(crate) fn text(self) -> &'a str {
        self.path.last().map_or(".", Segment::as_str)
    }

    /// The folder and the name under which it is read: its own, or those of its draft.
    fn source(self) -> Result<(&'a Dir, Cow<'a, str>)> {
        let Some((drafted, draft)) = self.tree.drafted.get().zip(self.tree.draft_at(self.path))
        else {
            return Ok((self.parent, self.text().into()));
        };
        let is_folder = || self.parent.symlink_metadata(self.text()).is_ok_and(|it| it.is_dir());
        match draft.kind {
            DraftKind::File | DraftKind::Link => {
                Ok((&drafted.folder, Drafts::name_of(&draft.path).into()))
            }
            DraftKind::Folder if is_folder() => Ok((self.parent, self.text().into())),
            DraftKind::Folder | DraftKind::Absence => {
                Err(io::Error::from(ErrorKind::NotFound)).at(self.path)
            }
        }
    }

    /// Its metadata. A link or a protected file is an error.
    pub(crate) fn metadata(self) -> Result<Metadata> {
        let (folder, name) = self.source()?;
        let metadata = folder.symlink_metadata(&*name).at(self.path)?;
        if metadata.is_symlink() {
            Err(link::refusal(self.tree, self))
        } else {
            self.refuse_protected(metadata)
        }
    }

    fn refuse_protected(self, metadata: Metadata) -> Result<Metadata> {
        let protected = &self.tree.files.protected;
        if metadata.is_file()
            && protected.includes(metadata.nlink(), metadata.dev(), metadata.ino())
        {
            Err(Problem::PROTECTED.at(self.path))
        } else {
            Ok(metadata)
        }
    }

    pub(crate) fn require_file(self) -> Result<()> {
        self.require_regular(&self.metadata()?)
    }

    fn require_regular(self, metadata: &Metadata) -> Result<()> {
        match Kind::from(metadata.file_type()) {
            Kind::File => Ok(()),
            Kind::Folder => Err(Problem::FOLDER.at(self.path)),
            Kind::Link | Kind::Other => Err(Problem::SPECIAL.at(self.path)),
        }
    }

    /// Fails if the name is taken. The rename that creates the file checks again.
    pub(crate) fn require_free(self) -> Result<()> {
        match self.parent.symlink_metadata(self.text()) {
            Ok(found) if found.is_symlink() => Err(link::refusal(self.tree, self)),
            Ok(_) => Err(Problem::EXISTS.at(self.path)),
            Err(_) => Ok(()),
        }
    }

    pub(crate) fn open_folder(self) -> Result<Dir> {
        let (folder, name) = self.source()?;
        loop {
            let opened = folder.open_dir_nofollow(&*name);
            // The system says only "not a directory" of a link, so look at what is there. A folder
            // means that the entry was replaced in between.
            let no_folder = opened.as_ref().is_err_and(|e| e.kind() == ErrorKind::NotADirectory);
            if !(no_folder && self.metadata()?.is_dir()) {
                return self.refuse_link(opened);
            }
        }
    }

    /// Opens a regular file.
    pub(crate) fn open_file(self, options: &mut OpenOptions) -> Result<File> {
        self.open_with_length(options).map(|(file, _)| file)
    }

    /// Opens a regular file, and returns its length too. The type is checked before the open,
    /// because opening a device can have an effect, and closing a protected database would drop
    /// this process's locks on it.
    pub(crate) fn open_with_length(self, options: &mut OpenOptions) -> Result<(File, u64)> {
        self.require_file()?;
        let options = options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let (folder, name) = self.source()?;
        let file = self.refuse_link(folder.open_with(&*name, options))?;
        let metadata = self.refuse_protected(file.metadata()?)?;
        self.require_regular(&metadata)?;
        Ok((file, metadata.len()))
    }

    fn refuse_link<T>(self, opened: io::Result<T>) -> Result<T> {
        match &opened {
            Err(error) if Errno::from_io_error(error) == Some(Errno::LOOP) => {
                Err(link::refusal(self.tree, self))
            }
            _ => opened.at(self.path),
        }
    }
}

/// A file whose reads fail once the call is cancelled, so that a long scan ends with it.
pub(crate) struct Cancellable<'a>(pub(crate) &'a File, pub(crate) &'a Tree);

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check_cancelled()?;
        self.0.read(buffer)
    }
}
