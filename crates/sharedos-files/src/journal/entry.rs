//! An entry, as it is read back.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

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
}

impl Journal {
    /// The entry `id`, whether it is open or closed.
    pub(super) fn read(&self, id: &str) -> io::Result<Option<Entry>> {
        // One that is being closed is on both shelves for a moment, and never on neither.
        for shelf in [Shelf::Open, Shelf::Closed].into_iter().filter(|_| is_id(id)) {
            let path = self.shelf(shelf).join(id);
            if let Some(file) = unless_absent(File::open(&path))? {
                let is_running = matches!(shelf, Shelf::Open) && file.try_lock_shared().is_err();
                return Entry::read(id, &path, &file, is_running);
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
        is_running: bool,
    ) -> io::Result<Option<Self>> {
        let mut reader = Reader::new(path, file);
        let Some(header) = reader.header()? else { return Ok(None) };
        let (changes, skipped) = Default::default();
        let last_at = header.at;
        let mut entry = Self {
            id: id.to_owned(),
            header,
            changes,
            skipped,
            is_running,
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
        if !is_running {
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
        let contents: BTreeMap<_, _> = befores
            .filter_map(|side| {
                Some((side.state.as_file()?.identity, (side.state.clone(), side.content?)))
            })
            .collect();
        let disk = &self.header.disk;
        let states = Repository::new(disk).states(disk, &keys);
        let as_left = |(key, state)| {
            let state = match state {
                State::File(file) if file.changed.0 > last_written + LAST_SIGN_OF_LIFE => {
                    State::Unknown
                }
                state => state,
            };
            // It may have been moved here, or not yet have been touched.
            let earlier = state.as_file().and_then(|file| contents.get(&file.identity));
            let content =
                earlier.filter(|(before, _)| before.is_like(&state)).map(|(_, number)| *number);
            (key, Side { state, content })
        };
        Ok(keys.into_iter().zip(states).map(as_left).collect())
    }

    /// The keys that it has changed in the end, each with its first and its last side.
    pub(super) fn net_changes(&self) -> impl Iterator<Item = (&Key, &Side, &Side)> {
        let ends = self.changes.iter().filter_map(|(key, changes)| {
            Some((key, &changes.first()?.before, &changes.last()?.after))
        });
        ends.filter(|(key, before, after)| before.differs_from(after) && !self.is_cache(key))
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
        }
    }
}
