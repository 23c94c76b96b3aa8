//! What some entries have done to each key, taken together, and where each content is now.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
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
    /// When it last came back to each content that it had left somewhere.
    revisits: HashMap<u64, Timestamp>,
}

/// A change, with the entry that made it.
#[derive(Clone, Copy)]
pub(super) struct Made<'a> {
    pub(super) by: &'a Indexed,
    pub(super) change: &'a Change,
}

/// The changes to one key, oldest first. Those from `first` on are selected.
pub(super) struct Timeline<'a> {
    key: &'a Key,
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

/// Where to look next for a content.
enum Lead<'a> {
    /// An entry has given it a number.
    Numbered(&'a Indexed, u64),
    /// An entry has left it at a path.
    Left(&'a Indexed, &'a str, &'a FileState),
    Found(Location),
}

impl<'a> Lead<'a> {
    fn before(Made { by, change }: Made<'a>) -> Option<Self> {
        Some(Self::Numbered(by, change.before.content?))
    }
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
        let mut changes: Vec<_> = entry.changes.values().flatten().collect();
        changes.sort_by_key(|change| change.at);
        let mut known = HashSet::new();
        let found = changes.iter().filter_map(|change| Some((change.before.content?, change.at)));
        let revisits = found.filter(|(number, _)| !known.insert(*number)).collect();
        Self { entry, holders, revisits }
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn selected(&self) -> &[Made<'a>] {
        self.all.get(self.first..).unwrap_or_default()
    }

    /// Whether nobody else changed the key between the change at `index` and the one before.
    fn is_unbroken_at(&self, index: usize) -> bool {
        match (index.checked_sub(1).and_then(|it| self.all.get(it)), self.all.get(index)) {
            (Some(earlier), Some(later)) => {
                earlier.change.after.state.is_like(&later.change.before.state)
            }
            _ => false,
        }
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
                    timelines.entry(key).or_insert(Timeline { key, all: Vec::new(), first: 0 });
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

    /// The first selected change after the last that someone else made.
    pub(super) fn last_unbroken_start(&self, timeline: &Timeline<'_>) -> io::Result<usize> {
        for index in (timeline.first + 1..timeline.all.len()).rev() {
            if !timeline.is_unbroken_at(index) && !self.was_put_back(timeline, index)? {
                return Ok(index);
            }
        }
        Ok(timeline.first)
    }

    /// Whether the change at `index` found a copy of what the one before had left, as an undo makes.
    fn was_put_back(&self, timeline: &Timeline<'_>, index: usize) -> io::Result<bool> {
        let Some(&[earlier, later]) = timeline.all.get(index - 1..=index) else { return Ok(false) };
        let files = (earlier.change.after.state.as_file(), later.change.before.state.as_file());
        let ((Some(left), Some(found)), Some(lead)) = (files, Lead::before(later)) else {
            return Ok(false);
        };
        if (left.mode, left.size) != (found.mode, found.size) {
            return Ok(false);
        }
        let left = self.source_of_left(earlier.by, timeline.key.name(), left)?;
        let both = left.zip(self.seek(lead, found.size)?);
        Ok(both.is_some_and(|(a, b)| a.has_the_bytes_of(&b, &self.disk).unwrap_or(false)))
    }

    /// What came before the change at `index`, and where its content is. If that was a version in the
    /// middle of a spell of changes, which is not kept, it is what came before the spell.
    pub(super) fn before<'a>(
        &self,
        timeline: &Timeline<'a>,
        mut index: usize,
    ) -> io::Result<Option<(&'a Side, Option<Source>)>> {
        while let Some(&made @ Made { change, .. }) = timeline.all.get(index) {
            let source = match (Lead::before(made), change.before.state.as_file()) {
                (Some(lead), Some(file)) => self.seek(lead, file.size)?,
                _ => None,
            };
            let is_lost = change.before.state.as_file().is_some() && source.is_none();
            if !is_lost || !timeline.is_unbroken_at(index) {
                return Ok(Some((&change.before, source)));
            }
            index -= 1;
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
        self.seek(Lead::Left(by, path, left), left.size)
    }

    /// Follows a content of this `size` through the moves of later entries.
    fn seek(&self, first: Lead<'_>, size: u64) -> io::Result<Option<Source>> {
        let (mut leads, mut seen) = (vec![first], HashSet::new());
        let mut doubted = HashSet::new();
        while let Some(lead) = leads.pop() {
            match lead {
                Lead::Found(location) => return Ok(Some(Source { location, size })),
                Lead::Numbered(by, number) if doubted.insert((&by.entry.id, number)) => {
                    leads.push(lead);
                    let meanwhile = self.changes_meanwhile(by, number)?;
                    leads.extend(meanwhile.into_iter().rev().filter_map(Lead::before));
                }
                Lead::Numbered(by, number) if !seen.insert((&by.entry.id, number)) => {}
                Lead::Numbered(by, number) => match self.kept(by, number, size)? {
                    Some(kept) => leads.push(Lead::Found(Location::Kept(kept))),
                    None => {
                        let holders = by.holders.get(&number).into_iter().flatten();
                        leads.extend(holders.map(|(path, file)| Lead::Left(by, path, file)));
                    }
                },
                Lead::Left(by, path, left) => {
                    let here =
                        self.disk.state(path).as_file().copied().filter(|it| it.is_like(left));
                    leads.extend(here.map(|it| Lead::Found(Location::Live(path.to_owned(), it))));
                    // A later entry may have rewritten it and set its time back, so those come first.
                    if here.is_none_or(|here| here.changed != left.changed) {
                        let next = self.changes_of(by, path, left)?;
                        leads.extend(next.into_iter().rev().filter_map(Lead::before));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The file in which `by` has kept a content of this `size`, if it has.
    fn kept(&self, by: &Indexed, number: u64, size: u64) -> io::Result<Option<PathBuf>> {
        let kept = self.journal.kept_by(&by.entry.id).join(number.to_string());
        let Some(found) = unless_absent(fs::symlink_metadata(&kept))? else { return Ok(None) };
        if !found.is_file() || found.len() < size {
            let remedy = "restore that file from a backup, or remove it to undo the rest";
            let message = format!("the journal is damaged: {kept:?} is cut short; {remedy}");
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        Ok(Some(kept))
    }

    /// The changes that other entries made to a content before `by` came back to it, oldest first. If
    /// one rewrote it and set its time back, `by` has taken the new content for the old.
    fn changes_meanwhile(&self, by: &Indexed, number: u64) -> io::Result<Vec<Made<'_>>> {
        let Some(until) = by.revisits.get(&number) else { return Ok(Vec::new()) };
        let mut changes = Vec::new();
        for (path, left) in by.holders.get(&number).into_iter().flatten() {
            changes.extend(self.changes_of(by, path, left)?);
        }
        changes.retain(|made| made.change.at < *until);
        changes.sort_by_key(|made| made.change.at);
        Ok(changes)
    }

    /// The changes by other entries that found `path` as `by` had `left` it, oldest first.
    fn changes_of(&self, by: &Indexed, path: &str, left: &FileState) -> io::Result<Vec<Made<'_>>> {
        let key = Key::Path(path.to_owned());
        let found_it = |change: &&Change| {
            change
                .before
                .state
                .as_file()
                .is_some_and(|it| it.is_like(left) && it.changed >= left.changed)
        };
        let mut next = Vec::new();
        for other in self.later()?.iter().filter(|other| other.entry.id != by.entry.id) {
            let changes = other.entry.changes.get(&key).into_iter().flatten().filter(found_it);
            next.extend(changes.map(|change| Made { by: other, change }));
        }
        next.sort_by_key(|made| made.change.at);
        Ok(next)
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
