//! The journal, in which each change to a path is written before it is made, with what it replaces.
//!
//! Each call or process that changes a file has one entry: a file of JSON lines, which is appended to
//! and never synced for a single change. So it survives `kill -9` at the cost of one write. The store
//! stays the record, and [`Journal::left_behind`] finds what has yet to reach it.
//!
//! ```text
//! open/ID      an entry that is being written, or whose changes are not all on the record
//! closed/ID    an entry that can be undone
//! kept/ID/N    the content that the entry's lines call N
//! drafts/KEY   the [drafts](Drafts) of one session in one working tree
//! tips/KEY     who has left the branches of one repository where
//! order        the ids of the closed entries, oldest first
//! used         about how many bytes all this takes
//! unsent/      events that the store could not take
//! ```

pub(crate) mod bare_repository;
mod caches;
mod closing;
mod diff;
pub(crate) mod disk;
mod drafts;
mod entry;
mod entry_file;
mod eviction;
mod format;
mod git;
mod history;
mod keeper;
mod left_behind;
mod open_entry;
mod replacing;
mod selection;
mod shelves;
mod space;
mod state;
mod undo;
mod unrecorded;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{ResourcePath, ResourceRef};

pub use self::bare_repository::{Cleared, PlantsRepository};
pub use self::closing::Changed;
pub use self::diff::{Diff, FileDiff, RefDiff, Version};
pub use self::disk::OuterRepository;
pub use self::drafts::{
    Applied, Content, Draft, DraftKind, DraftLock, Drafts, Dropped, NewDraft, Offer, Origin,
    Remaining, SetAside, Settled, Signs, Standing, Unapplied,
};
pub use self::entry::EntrySummary;
pub use self::format::{Author, Key};
pub use self::git::{Staged, Stamp, Tracked, TrackedFiles, WorkTree, is_object_id};
pub use self::keeper::Unkept;
pub use self::left_behind::LeftBehind;
pub use self::selection::Selection;
pub use self::undo::{Action, Left, Obstacle, Restore, UndoPlan, Undone};
pub use self::writer::{EntryWriter, Prepared, Step};
pub use crate::path::file_at;
use crate::path::shown;

type IsCache = dyn Fn(&ResourceRef) -> bool + Send + Sync;

/// A private folder in which the changes to files are noted, so that they can be reviewed and undone.
/// Clones are cheap, and any number of programs can share the folder.
#[derive(Clone)]
pub struct Journal {
    folder: Arc<Path>,
    tips: Option<Arc<Path>>,
    is_cache: Arc<IsCache>,
    direct: Arc<[String]>,
    keep: Duration,
    space: u64,
    takes_drafts: bool,
}

impl Journal {
    /// For how long an entry is kept by default.
    pub const DEFAULT_KEEP: Duration = Duration::from_hours(14 * 24);
    /// How many bytes a journal takes at most by default.
    pub const DEFAULT_SPACE: u64 = 2 << 30;

    /// The journal in `folder`, which is made when it is first needed. It holds copies of files, so
    /// keep it where no agent can reach it.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into().into(),
            tips: None,
            is_cache: Arc::new(|_| false),
            direct: Arc::default(),
            keep: Self::DEFAULT_KEEP,
            space: Self::DEFAULT_SPACE,
            takes_drafts: true,
        }
    }

    /// Notes in `folder`, and not in its own, which branches agents have moved. Give one folder to the
    /// journals of all the worktrees of a repository, or each takes the others' agents for the owner.
    #[must_use]
    pub fn noting_branches_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { tips: Some(folder.into().into()), ..self }
    }

    /// Says which folders are caches. Nothing in one is kept, and the record only counts its changes.
    /// A folder in which the root's repository tracks a file is never a cache.
    #[must_use]
    pub fn skipping(self, is_cache: impl Fn(&ResourceRef) -> bool + Send + Sync + 'static) -> Self {
        Self { is_cache: Arc::new(is_cache), ..self }
    }

    /// Names the `folders` in which programs can change files unseen. What is moved into one is kept.
    #[must_use]
    pub fn with_direct_folders(self, folders: &[ResourcePath]) -> Self {
        Self { direct: folders.iter().map(|folder| shown(folder)).collect(), ..self }
    }

    /// Keeps each entry for `keep`. With zero, nothing can be undone, and it serves only the record.
    #[must_use]
    pub fn keeping_for(self, keep: Duration) -> Self {
        Self { keep, ..self }
    }

    /// Keeps no drafts, so a change that would go to one is refused.
    #[must_use]
    pub fn without_drafts(self) -> Self {
        Self { takes_drafts: false, ..self }
    }

    /// Takes at most so many `bytes`.
    #[must_use]
    pub fn within(self, bytes: u64) -> Self {
        Self { space: bytes, ..self }
    }

    /// Whether it keeps what changes replace.
    pub fn can_undo(&self) -> bool {
        !self.keep.is_zero()
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").field("folder", &self.folder).finish_non_exhaustive()
    }
}
