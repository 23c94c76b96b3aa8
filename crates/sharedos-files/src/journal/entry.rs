//! An entry, as it is read back.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{io, iter};

use serde::Serialize;
use sharedos_ports::Timestamp;

use super::Journal;
use super::format::{Author, Before, Header, Key, Line, Reader};
use super::git::Repository;
use super::shelves::{Shelf, is_id, unless_absent};
use super::state::State;

/// A writer adds a line at least this often, in seconds, for as long as it changes files.
const LAST_SIGN_OF_LIFE: i64 = 5;

pub(super) struct Entry {
    pub(super) id: String,
    pub(super) header: Header,
    /// Oldest first.
    pub(super) changes: BTreeMap<Key, Vec<Change>>,
    /// How many files have changed in each cache.
    pub(super) skipped: BTreeMap<String, u64>,
    /// Whether its writer is alive.
    pub(super) is_running: bool,
    /// Whether it is an undo that was carried to its end.
    pub(super) is_finished: bool,
    pub(super) last_at: Timestamp,
}

/// How far the file of an entry has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Running,
    /// Its writer has stopped, perhaps in the middle of a line.
    Ended,
    Closed,
}

/// What became of a key from one `Before` line to its `After`.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) at: Timestamp,
    pub(super) before: Side,
    pub(super) after: Side,
}

#[derive(Clone)]
pub(super) struct Side {
    pub(super) state: State,
    /// The number of the content that the file is, or begins with.
    pub(super) content: Option<u64>,
}

impl Side {
    /// Whether a file that was `self` and is `other` has in fact been changed. New times are no change.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        match (&self.state, &other.state) {
            (State::File(a), State::File(b))
                if self.content.is_some() && self.content == other.content =>
            {
                (a.mode, a.size) != (b.mode, b.size)
            }
            (a, b) => a != b || *a == State::Unknown,
        }
    }
}

fn ends(changes: &[Change]) -> Option<(&Side, &Side)> {
    Some((&changes.first()?.before, &changes.last()?.after))
}

/// Who made an entry, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EntrySummary {
    /// What names it to `diff` and `undo`.
    pub id: String,
    /// When it began.
    pub at: Timestamp,
    /// The operation that made it.
    pub author: Author,
    /// Whether that is still going on.
    pub is_running: bool,
    /// If it is an undo, the entries that it took back.
    pub undoes: Option<Vec<String>>,
    /// Whether it changed no file, and holds drafts that were set aside. Undoing it writes them to the host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sets_aside: bool,
}

impl Journal {
    /// The entry `id`, whether it is open or closed.
    pub(super) fn read(&self, id: &str) -> io::Result<Option<Entry>> {
        // One that is being closed is on both shelves for a moment, and never on neither.
        for shelf in [Shelf::Open, Shelf::Closed].into_iter().filter(|_| is_id(id)) {
            let path = self.shelf(shelf).join(id);
            if let Some(file) = unless_absent(File::open(&path))? {
                let status = match shelf {
                    Shelf::Closed => Status::Closed,
                    _ if file.try_lock_shared().is_err() => Status::Running,
                    _ => Status::Ended,
                };
                return Entry::read(id, &path, &file, status);
            }
        }
        Ok(None)
    }
}

impl Entry {
    pub(super) fn read(
        id: &str,
        path: &Path,
        file: &File,
        status: Status,
    ) -> io::Result<Option<Self>> {
        let mut reader = Reader::new(path, file);
        let Some(header) = reader.header()? else {
            return if status == Status::Closed { Err(reader.damaged()) } else { Ok(None) };
        };
        let (changes, skipped) = Default::default();
        let last_at = header.at;
        let mut entry = Self {
            id: id.to_owned(),
            header,
            changes,
            skipped,
            is_running: status == Status::Running,
            is_finished: false,
            last_at,
        };
        let (mut unfinished, mut in_caches) = (HashSet::new(), HashSet::new());
        while let Some(line) = reader.next()? {
            match line {
                Line::Before(Before { key: Key::Path(path), cache: Some(length), .. }) => {
                    let folder = path.get(..length).ok_or_else(|| reader.damaged())?.to_owned();
                    let is_new = in_caches.insert(Key::Path(path));
                    *entry.skipped.entry(folder).or_default() += u64::from(is_new);
                }
                Line::Before(Before { key, at, state, content, .. }) => {
                    let after = Side { state: State::Unknown, content: None };
                    let change = Change { at, before: Side { state, content }, after };
                    entry.last_at = entry.last_at.max(at);
                    unfinished.insert(key.clone());
                    entry.changes.entry(key).or_default().push(change);
                }
                Line::After { key, state, content } if unfinished.remove(&key) => {
                    entry.set_after(&key, Side { state, content });
                }
                Line::After { key, .. } if in_caches.contains(&key) => {}
                Line::After { .. } => return Err(reader.damaged()),
                Line::Skipped { folder, files } => {
                    *entry.skipped.entry(folder).or_default() += files
                }
                Line::Finished => entry.is_finished = true,
                Line::Recording(_) | Line::Recorded => {}
            }
        }
        if status == Status::Closed
            && (!unfinished.is_empty() || reader.bytes_read < file.metadata()?.len())
        {
            return Err(reader.damaged());
        }
        if status == Status::Ended {
            let unfinished = Vec::from_iter(unfinished);
            for (key, after) in entry.as_left_by_a_crash(file, unfinished)? {
                entry.set_after(&key, after);
            }
        }
        Ok(Some(entry))
    }

    fn set_after(&mut self, key: &Key, after: Side) {
        if let Some(change) = self.changes.get_mut(key).and_then(|changes| changes.last_mut()) {
            change.after = after;
        }
    }

    /// How `keys` were left by a writer that died before it could say. `file` is the entry's own.
    pub(super) fn as_left_by_a_crash(
        &self,
        file: &File,
        keys: Vec<Key>,
    ) -> io::Result<Vec<(Key, Side)>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let last_written = file.metadata()?.mtime();
        let befores = self.changes.values().flatten().map(|change| &change.before);
        let signs = |state: &State| state.as_file().map(|it| (it.identity, it.size, it.modified));
        let contents: BTreeMap<_, _> =
            befores.filter_map(|side| signs(&side.state).zip(side.content)).collect();
        let disk = &self.header.disk;
        let states = Repository::new(disk).states(disk, &keys);
        let as_left = |(key, state)| {
            let state = match state {
                State::File(file) if file.changed.0 > last_written + LAST_SIGN_OF_LIFE => {
                    State::Unknown
                }
                state => state,
            };
            // It may have been moved here, have a new mode, or not yet have been touched.
            let content = signs(&state).and_then(|signs| contents.get(&signs).copied());
            (key, Side { state, content })
        };
        Ok(keys.into_iter().zip(states).map(as_left).collect())
    }

    /// The keys that it has changed in the end, each with its first and its last side. A key that ends
    /// as it began still counts if someone else's change in between has been destroyed.
    pub(super) fn net_changes(&self) -> impl Iterator<Item = (&Key, &Side, &Side)> {
        self.changes.iter().filter(|(key, _)| !self.is_cache(key)).filter_map(|(key, changes)| {
            let unbroken = changes.chunk_by(|a, b| a.after.state.is_like(&b.before.state));
            let mut all = iter::once(changes.as_slice()).chain(unbroken.rev()).filter_map(ends);
            all.find(|(before, after)| before.differs_from(after)).map(|(a, b)| (key, a, b))
        })
    }

    /// Those keys, and the files that only have a new time. Without the entry, that would look like
    /// someone else's change.
    pub(super) fn touched(&self) -> impl Iterator<Item = &Key> {
        let has_new_time = |(before, after): (&Side, &Side)| {
            before.state.as_file().zip(after.state.as_file()).is_some_and(|(a, b)| !a.is_like(b))
        };
        let files = self.changes.iter().filter(move |(_, all)| ends(all).is_some_and(has_new_time));
        self.net_changes().map(|(key, ..)| key).chain(files.map(|(key, _)| key))
    }

    /// Whether `key` is the folder of a cache. Without what it holds, it is not worth restoring.
    pub(super) fn is_cache(&self, key: &Key) -> bool {
        key.as_path().is_some_and(|path| self.skipped.contains_key(path))
            && self.changes.get(key).into_iter().flatten().all(|change| {
                [&change.before, &change.after]
                    .iter()
                    .all(|it| it.state.is_folder() || it.state == State::Absent)
            })
    }

    pub(super) fn summary(&self) -> EntrySummary {
        EntrySummary {
            id: self.id.clone(),
            at: self.header.at,
            author: self.header.author.clone(),
            is_running: self.is_running,
            undoes: self.header.undoes.as_ref().map(|undoes| undoes.entries.clone()),
            sets_aside: self.header.sets_aside,
        }
    }
}
