//! Keeps the content that a change would destroy.
//!
//! A content gets its number when a line first tells of it, and is saved only when something is about
//! to destroy it. So moving a large folder copies nothing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{error, fmt, mem};

use rustix::fs::{AtFlags, CWD, linkat};

use super::Journal;
use super::disk::Disk;
use super::shelves::{make_private_folder, private_file};
use super::space::{Credit, Need, in_blocks};
use super::state::FileState;

/// A larger file is copied while its writer's lock is free, and an append to it copies nothing.
pub(super) const LARGE: u64 = 1 << 20;
/// Past this many copies, one sync of the whole file system is sooner done.
const MAX_SINGLE_SYNCS: usize = 16;

/// Why a change was not made yet. It is the payload of an [`io::Error`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unkept {
    /// What is at this path could not be kept, and may not be discarded.
    Refused(String),
    /// A large file has to be [copied](super::EntryWriter::copy_large_files) first.
    BeingCopied,
}

impl Unkept {
    /// The reason that `error` carries, if it carries one.
    pub fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl fmt::Display for Unkept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(path) => write!(f, "the journal cannot keep what is in {path:?}"),
            Self::BeingCopied => f.write_str("a large file is being copied to the journal"),
        }
    }
}

impl error::Error for Unkept {}

impl From<Unkept> for io::Error {
    fn from(unkept: Unkept) -> Self {
        let is_refused = matches!(unkept, Unkept::Refused(_));
        let kind =
            if is_refused { io::ErrorKind::PermissionDenied } else { io::ErrorKind::WouldBlock };
        Self::new(kind, unkept)
    }
}

/// A content that has a number, and still lives only in the project.
#[derive(Clone, Copy)]
pub(super) struct Live {
    number: u64,
    /// As the last change left the file.
    file: FileState,
    need: Need,
    copy: CopyStatus,
}

impl Live {
    pub(super) fn is_of(&self, file: &FileState) -> bool {
        self.file.identity == file.identity
    }
}

#[derive(Clone, Copy, PartialEq)]
enum CopyStatus {
    NotBegun,
    UnderWay,
    Failed,
}

/// How an attempt to keep a content ended.
pub(super) enum Kept {
    /// It is safe, or was not needed.
    Yes,
    /// The journal has a hard link to it, which must be [withdrawn](Keeper::withdraw) if the file stays.
    AsLink(Live),
    Later,
    No,
}

/// A copy that is about to be made.
pub(super) struct Copying {
    source: File,
    target: PathBuf,
    live: Live,
}

#[derive(Default)]
pub(super) struct Keeper {
    /// By device and inode.
    live: HashMap<(u64, u64), Live>,
    /// The large files that have been copied, likewise.
    copied: HashMap<(u64, u64), FileState>,
    pub(super) last_number: u64,
    pub(super) credit: Credit,
    pub(super) large_copies: Vec<Copying>,
    unsynced: Vec<PathBuf>,
    has_folder: bool,
}

impl Keeper {
    /// The number of `file`'s content, if it has one and is still only there.
    pub(super) fn number_of(&self, file: &FileState) -> Option<u64> {
        self.live.get(&file.identity).filter(|live| live.file.is_like(file)).map(|live| live.number)
    }

    /// Whether `file`'s content has been promised, or is large and has been copied.
    pub(super) fn knows(&self, file: &FileState) -> bool {
        self.number_of(file).is_some()
            || self.copied.get(&file.identity).is_some_and(|copied| copied.is_like(file))
    }

    /// Undertakes to keep `file`'s content, and gives its number.
    pub(super) fn promise(&mut self, file: &FileState, need: Need) -> u64 {
        if let Some(live) = self.live.get_mut(&file.identity).filter(|it| it.file.is_like(file)) {
            live.need = live.need.max(need);
            return live.number;
        }
        self.last_number += 1;
        let live = Live { number: self.last_number, file: *file, need, copy: CopyStatus::NotBegun };
        self.live.insert(file.identity, live);
        live.number
    }

    /// Takes in that a change which spared the content has made `before` into `after`.
    pub(super) fn follow(&mut self, before: &FileState, after: &FileState) {
        if let Some(live) = self.live.get_mut(&after.identity).filter(|it| it.file.is_like(before))
        {
            live.file = *after;
        }
    }

    /// Gives up on a content that is about to be destroyed.
    pub(super) fn discard(&mut self, file: &FileState) {
        self.live.remove(&file.identity);
    }

    /// Saves the content of `file`, which is at `path`, if that was promised. A file whose last name
    /// `is_removed` is linked, and not copied.
    pub(super) fn keep(
        &mut self,
        into: &Store<'_>,
        path: &str,
        file: &FileState,
        is_removed: bool,
    ) -> Kept {
        let Some(live) = self.live.get(&file.identity).filter(|it| it.file.is_like(file)).copied()
        else {
            return Kept::Yes;
        };
        let kept = match live.copy {
            CopyStatus::UnderWay => return Kept::Later,
            CopyStatus::Failed => Kept::No,
            CopyStatus::NotBegun => self.save_in_room(into, path, live, is_removed),
        };
        match kept {
            Kept::Later => {
                self.live.insert(file.identity, Live { copy: CopyStatus::UnderWay, ..live });
            }
            Kept::No if live.need > Need::Optional => {}
            _ => self.discard(file),
        }
        if matches!(kept, Kept::No) && live.need == Need::Optional { Kept::Yes } else { kept }
    }

    fn save_in_room(&mut self, into: &Store<'_>, path: &str, live: Live, is_removed: bool) -> Kept {
        let room = in_blocks(live.file.size);
        if !self.credit.take(into.journal, room, live.need).unwrap_or(false) {
            return Kept::No;
        }
        self.save(into, path, live, is_removed).unwrap_or_else(|_| {
            self.credit.refund(room);
            Kept::No
        })
    }

    fn save(
        &mut self,
        into: &Store<'_>,
        path: &str,
        live: Live,
        is_removed: bool,
    ) -> io::Result<Kept> {
        if !self.has_folder {
            make_private_folder(&into.folder)?;
            self.has_folder = true;
        }
        let target = into.folder.join(live.number.to_string());
        let reached = into.disk.reach(path)?;

        // Through another name, the file could still be changed.
        if is_removed
            && reached.is_only_name()
            && reached.state().as_file().is_some_and(|found| live.is_of(found))
            && linkat(&reached.folder, reached.name, CWD, &target, AtFlags::empty()).is_ok()
        {
            return Ok(Kept::AsLink(live));
        }
        let (source, found) = reached.open_file()?;
        if !live.is_of(&found) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let copy = Copying { source, target, live };
        if live.file.size > LARGE {
            self.large_copies.push(copy);
            return Ok(Kept::Later);
        }
        copy.make()?;
        self.unsynced.push(copy.target);
        Ok(Kept::Yes)
    }

    /// Takes back the link to a file that was not removed after all.
    pub(super) fn withdraw(&mut self, folder: &Path, live: Live) {
        if fs::remove_file(folder.join(live.number.to_string())).is_ok() {
            self.credit.refund(in_blocks(live.file.size));
            self.live.insert(live.file.identity, live);
        }
    }

    pub(super) fn copy_has_ended(&mut self, copy: Copying, is_made: bool) {
        let Copying { target, live, .. } = copy;
        if is_made {
            self.live.retain(|_, other| other.number != live.number);
            self.copied.insert(live.file.identity, live.file);
            self.unsynced.push(target);
        } else {
            self.credit.refund(in_blocks(live.file.size));
            let failed = self.live.values_mut().filter(|other| other.number == live.number);
            failed.for_each(|other| other.copy = CopyStatus::Failed);
        }
    }

    /// The copies that are not yet known to be on the disk.
    pub(super) fn take_unsynced(&mut self) -> Unsynced {
        Unsynced(mem::take(&mut self.unsynced))
    }
}

/// Where an entry's contents come from, and where they go.
pub(super) struct Store<'a> {
    pub(super) journal: &'a Journal,
    pub(super) disk: &'a Disk,
    pub(super) folder: PathBuf,
}

impl Copying {
    /// A copy gets its name only once it is whole. The standard library shares the blocks where the
    /// file system can.
    pub(super) fn make(&self) -> io::Result<()> {
        let partial = self.target.with_extension("partial");
        let copy = || {
            let mut content = (&self.source).take(self.live.file.size);
            io::copy(&mut content, &mut private_file().truncate(true).open(&partial)?)?;
            // Someone else has shortened the file meanwhile.
            if content.limit() > 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            fs::rename(&partial, &self.target)
        };
        copy().inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}

pub(super) struct Unsynced(Vec<PathBuf>);

impl Unsynced {
    /// A sync for each file as it is copied would cost many times the copy. A failure leaves the files
    /// to be written in the system's own time.
    pub(super) fn sync(self) {
        let mut files = self.0.iter().flat_map(File::open);
        #[cfg(target_os = "linux")]
        if self.0.len() > MAX_SINGLE_SYNCS {
            let _ = files.next().map(rustix::fs::syncfs);
            return;
        }
        files.by_ref().for_each(|file| drop(file.sync_data()));
    }
}
