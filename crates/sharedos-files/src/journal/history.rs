//! What some entries have done to each key, taken together, and where each content is now.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use sharedos_ports::Timestamp;

use super::Journal;
use super::disk::Disk;
use super::entry::{Change, Entry, Side};
use super::format::Key;
use super::selection::is_within;
use super::shelves::unless_absent;
use super::state::FileState;

/// A content is followed through at most this many moves by later entries.
const MAX_MOVES: usize = 64;

pub(super) struct History {
    pub(super) journal: Journal,
    pub(super) disk: Disk,
    /// Oldest first, and never empty.
    pub(super) entries: Vec<Indexed>,
    /// All the entries from the first of those on. They are read only if a content has to be sought.
    later: OnceCell<Vec<Indexed>>,
}

pub(super) struct Indexed {
    pub(super) entry: Entry,
    /// Where each content that was not saved was last left.
    holders: HashMap<u64, Vec<(String, FileState)>>,
}

/// A change, with the entry that made it.
#[derive(Clone, Copy)]
pub(super) struct Made<'a> {
    pub(super) by: &'a Indexed,
    pub(super) change: &'a Change,
}

/// The changes to one key, oldest first. Those from `first` on are selected.
pub(super) struct Timeline<'a> {
    pub(super) all: Vec<Made<'a>>,
    pub(super) first: usize,
}

/// Where a content can be read.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Source {
    pub(super) location: Location,
    /// The content is this many bytes at the start of the file.
    pub(super) size: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Location {
    Kept(PathBuf),
    /// It is still in the project, at this path and in this state.
    Live(String, FileState),
}

impl From<Entry> for Indexed {
    fn from(entry: Entry) -> Self {
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (key, changes) in &entry.changes {
            for Side { state, content } in changes.iter().map(|change| &change.after) {
                if let (Some(path), Some(file), Some(content)) =
                    (key.as_path(), state.as_file(), content)
                {
                    holders.entry(*content).or_default().push((path.to_owned(), *file));
                }
            }
        }
        Self { entry, holders }
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn selected(&self) -> &[Made<'a>] {
        self.all.get(self.first..).unwrap_or_default()
    }

    /// Whether nobody else changed the key between the change at `index` and the one before.
    pub(super) fn is_unbroken_at(&self, index: usize) -> bool {
        match (index.checked_sub(1).and_then(|it| self.all.get(it)), self.all.get(index)) {
            (Some(earlier), Some(later)) => {
                earlier.change.after.state.is_like(&later.change.before.state)
            }
            _ => false,
        }
    }

    /// The first selected change after the last that someone else made.
    pub(super) fn last_unbroken_start(&self) -> usize {
        (self.first + 1..self.all.len())
            .rfind(|index| !self.is_unbroken_at(*index))
            .unwrap_or(self.first)
    }
}

impl History {
    /// There is none if there are no `entries`.
    pub(super) fn of(journal: &Journal, entries: Vec<Entry>) -> Option<Self> {
        // The file tools do not know of a worktree's repository.
        let disks = entries.iter().map(|entry| &entry.header.disk);
        let disk = disks.max_by_key(|disk| disk.git_folder.is_some())?.clone();
        let entries = entries.into_iter().map(Indexed::from).collect();
        Some(Self { journal: journal.clone(), disk, entries, later: OnceCell::new() })
    }

    /// The timeline of each key within `paths` that has been changed `since`.
    pub(super) fn timelines(
        &self,
        since: Option<Timestamp>,
        paths: &[String],
    ) -> BTreeMap<&Key, Timeline<'_>> {
        let mut timelines = BTreeMap::<_, Timeline<'_>>::new();
        for by in &self.entries {
            let is_wanted = |key: &Key| is_within(key, paths) && !by.entry.is_cache(key);
            for (key, changes) in by.entry.changes.iter().filter(|(key, _)| is_wanted(key)) {
                let timeline =
                    timelines.entry(key).or_insert(Timeline { all: Vec::new(), first: 0 });
                timeline.all.extend(changes.iter().map(|change| Made { by, change }));
            }
        }
        timelines.retain(|_, timeline| {
            timeline.all.sort_by_key(|made| made.change.at);
            timeline.first = timeline.all.partition_point(|made| Some(made.change.at) < since);
            !timeline.selected().is_empty()
        });
        timelines
    }

    pub(super) fn skipped(&self) -> BTreeMap<String, u64> {
        let mut skipped = BTreeMap::new();
        for (folder, files) in self.entries.iter().flat_map(|it| &it.entry.skipped) {
            *skipped.entry(folder.clone()).or_default() += files;
        }
        skipped
    }

    /// What came before the change at `index`, and where its content is. If that was a version in the
    /// middle of a spell of changes, which is not kept, it is what came before the spell.
    pub(super) fn before<'a>(
        &self,
        timeline: &Timeline<'a>,
        mut index: usize,
    ) -> io::Result<Option<(&'a Side, Option<Source>)>> {
        while let Some(Made { by, change }) = timeline.all.get(index) {
            let source = self.source_of(by, &change.before, MAX_MOVES)?;
            let is_lost = change.before.state.as_file().is_some() && source.is_none();
            if !is_lost || !timeline.is_unbroken_at(index) {
                return Ok(Some((&change.before, source)));
            }
            index -= 1;
        }
        Ok(None)
    }

    fn source_of(&self, by: &Indexed, side: &Side, moves: usize) -> io::Result<Option<Source>> {
        let (Some(file), Some(content)) = (side.state.as_file(), side.content) else {
            return Ok(None);
        };
        let kept = self.journal.kept_by(&by.entry.id).join(content.to_string());
        if let Some(found) = unless_absent(fs::symlink_metadata(&kept))? {
            if !found.is_file() || found.len() < file.size {
                let remedy = "restore that file from a backup, or remove it to undo the rest";
                let message = format!("the journal is damaged: {kept:?} is cut short; {remedy}");
                return Err(io::Error::new(ErrorKind::InvalidData, message));
            }
            return Ok(Some(Source { location: Location::Kept(kept), size: file.size }));
        }
        for (path, state) in by.holders.get(&content).into_iter().flatten().rev() {
            if let Some(source) = self.seek(by, path, state, moves)? {
                return Ok(Some(Source { size: file.size, ..source }));
            }
        }
        Ok(None)
    }

    /// Where the content is that `by` left at `path`: still there, or kept by a later change.
    pub(super) fn source_of_left(
        &self,
        by: &Indexed,
        path: &str,
        left: &FileState,
    ) -> io::Result<Option<Source>> {
        self.seek(by, path, left, MAX_MOVES)
    }

    fn seek(
        &self,
        by: &Indexed,
        path: &str,
        left: &FileState,
        moves: usize,
    ) -> io::Result<Option<Source>> {
        if let Some(file) = self.disk.state(path).as_file().filter(|file| file.is_like(left)) {
            return Ok(Some(Source {
                location: Location::Live(path.to_owned(), *file),
                size: left.size,
            }));
        }
        let Some(moves) = moves.checked_sub(1) else { return Ok(None) };
        let key = Key::Path(path.to_owned());
        for other in self.later()?.iter().filter(|other| other.entry.id != by.entry.id) {
            let is_next = |it: &&Change| {
                it.at >= by.entry.header.at
                    && it.before.state.as_file().is_some_and(|it| it.is_like(left))
            };
            if let Some(next) = other.entry.changes.get(&key).into_iter().flatten().find(is_next) {
                return self.source_of(other, &next.before, moves);
            }
        }
        Ok(None)
    }

    fn later(&self) -> io::Result<&[Indexed]> {
        if let Some(later) = self.later.get() {
            return Ok(later);
        }
        let start =
            self.entries.iter().map(|it| it.entry.header.at).min().unwrap_or(Timestamp::MAX);
        let later = self.journal.entries_since(&self.disk.root, start)?;
        Ok(self.later.get_or_init(|| later.into_iter().map(Indexed::from).collect()))
    }
}

impl Source {
    /// Fails if a file of the project has changed since it was found.
    pub(super) fn open(&self, disk: &Disk) -> io::Result<io::Take<File>> {
        let file = match &self.location {
            Location::Kept(kept) => File::open(kept).or_else(|_| {
                // A file that was kept by a link has the mode that it had in the project.
                fs::set_permissions(kept, fs::Permissions::from_mode(0o600))?;
                File::open(kept)
            })?,
            Location::Live(path, expected) => match disk.open(path)? {
                (file, found) if found.is_like(expected) => file,
                _ => return Err(io::Error::other(format!("{path:?} has just been changed"))),
            },
        };
        Ok(file.take(self.size))
    }

    pub(super) fn has_the_bytes_of(&self, other: &Self, disk: &Disk) -> io::Result<bool> {
        if self.size != other.size || self.location == other.location {
            return Ok(self.size == other.size);
        }
        let (mut own, mut theirs) =
            (BufReader::new(self.open(disk)?), BufReader::new(other.open(disk)?));
        loop {
            let (a, b) = (own.fill_buf()?, theirs.fill_buf()?);
            let length = a.len().min(b.len());
            if length == 0 || a.get(..length) != b.get(..length) {
                return Ok(a.is_empty() && b.is_empty());
            }
            own.consume(length);
            theirs.consume(length);
        }
    }
}
