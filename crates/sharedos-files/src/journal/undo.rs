//! Taking changes back. A plan says what would be done, and carrying it out is an entry of its own.

mod drafts;
mod files;
mod planning;
mod refs;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use serde::Serialize;

use self::files::Restorer;
use super::Journal;
use super::disk::Disk;
use super::drafts::{Draft, Drafts};
use super::entry::EntrySummary;
use super::format::{Author, Header, Key, Undoes};
use super::history::Source;
use super::keeper::Unkept;
use super::state::State;
use super::writer::EntryWriter;

/// What an undo would do. Agents choose the paths, so escape them before you show them.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UndoPlan {
    /// The entries that it takes back, oldest first. There are none if nothing fits the selection.
    pub entries: Vec<EntrySummary>,
    /// Whether it finishes an undo that was interrupted.
    pub resumes: bool,
    /// What goes back, in the order of the keys.
    pub restores: Vec<Restore>,
    /// What stays as it is.
    pub left: Vec<Left>,
    /// How many files have changed in each cache. Those stay too.
    pub skipped: BTreeMap<String, u64>,
    /// The paths of the drafts that go with the entries.
    pub drafts: Vec<String>,
    #[serde(skip)]
    drafts_by_session: Vec<(Drafts, Vec<Draft>)>,
    #[serde(skip)]
    target: Option<(Journal, Disk, Undoes)>,
}

/// A path, a ref or a staged path that goes back.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Restore {
    /// Which.
    pub key: Key,
    /// What is done to it.
    pub action: Action,
    /// Whether nothing but a folder is there, before or after.
    pub is_folder: bool,
    /// Whether it goes back only as far as someone else's change, which it keeps.
    pub is_partial: bool,
    #[serde(skip)]
    found: State,
    #[serde(skip)]
    wanted: State,
    #[serde(skip)]
    source: Option<Source>,
}

/// What a [`Restore`] does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It brings back what was deleted.
    Recreate,
    /// It brings back an earlier content, mode or value.
    Revert,
    /// It removes what was created.
    Remove,
}

/// Something that an undo leaves as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// Which.
    pub key: Key,
    /// Why.
    pub obstacle: Obstacle,
}

/// Why something does not go back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// Someone has changed it since. Force overrides this.
    ChangedSince,
    /// It is tracked, and the current branch cannot go back. Force overrides this, as does naming it.
    BranchMoved,
    /// The journal does not have its earlier content, or that of the path from which it was moved.
    NotKept,
    /// This went wrong when it was looked at or restored.
    Failed(String),
}

/// How an undo went.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Undone {
    /// The id of its own entry, if it changed anything.
    pub id: Option<String>,
    /// What was planned and not done.
    pub left: Vec<Left>,
    /// Whether it came to its end. If a disk was full it did not, and the next undo goes on with it.
    pub is_finished: bool,
    /// The ids of the entries in which drafts were set aside.
    pub set_aside: Vec<String>,
}

impl Restore {
    /// For a ref, where it points now and where it will.
    pub fn values(&self) -> (Option<&str>, Option<&str>) {
        (self.found.as_value(), self.wanted.as_value())
    }
}

impl UndoPlan {
    /// Whether there is nothing to carry out.
    pub fn is_empty(&self) -> bool {
        self.restores.is_empty() && self.drafts.is_empty() && !self.resumes
    }

    /// Carries the plan out as the act of `author`. What has changed since it was made is left. It
    /// blocks, and tells `progress` how many of the restores it has come to.
    pub fn apply(self, author: Author, progress: &mut dyn FnMut(usize)) -> io::Result<Undone> {
        let Some((journal, disk, undoes)) = self.target else {
            return Ok(Undone {
                id: None,
                left: Vec::new(),
                is_finished: true,
                set_aside: Vec::new(),
            });
        };
        let mut left = Vec::new();
        // They go first, or a command that is running would take them for overtaken by the undo.
        let set_aside = drafts::set_aside(&self.drafts_by_session, &author, &mut left)?;
        let header = Header { undoes: Some(undoes), ..Header::new(author, disk.clone()) };
        let writer = EntryWriter::new(Some(journal.clone()), header);
        let mut tally = Tally { left, has_room: true, done: 0, progress };

        let (paths, in_git): (Vec<_>, Vec<_>) =
            self.restores.into_iter().partition(|it| it.key.as_path().is_some());
        // Git adds to the list of stashes when it moves their ref, so that list is put back after it.
        let (stashes, paths) =
            paths.into_iter().partition(|it| it.key.as_path() == Some(refs::STASH_LOG));
        let mut restorer = Restorer::new(&disk, &writer);
        restorer.restore(paths, &mut tally);
        let stashes = refs::restore(&journal, &disk, &writer, &in_git, stashes, &mut tally);
        restorer.restore(stashes, &mut tally);

        if tally.has_room {
            writer.mark_finished()?;
        }
        let id = writer.finish()?.map(|changed| changed.id);
        Ok(Undone { id, left: tally.left, is_finished: tally.has_room, set_aside })
    }
}

/// How the restores are going.
struct Tally<'a> {
    left: Vec<Left>,
    has_room: bool,
    done: usize,
    progress: &'a mut dyn FnMut(usize),
}

impl Tally<'_> {
    fn count(&mut self, key: &Key, outcome: Result<(), &io::Error>) {
        self.done += 1;
        (self.progress)(self.done);
        let Err(error) = outcome else { return };
        let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        self.has_room &= !is_full && Unkept::of(error).is_none();
        let obstacle = match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => Obstacle::ChangedSince,
            _ => Obstacle::Failed(error.to_string()),
        };
        self.left.push(Left { key: key.clone(), obstacle });
    }
}
