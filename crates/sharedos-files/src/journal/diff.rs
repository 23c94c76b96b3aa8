//! What some entries have changed, for a person to review.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Journal;
use super::disk::Disk;
use super::entry::EntrySummary;
use super::format::Key;
use super::history::{History, Source, Timeline};
use super::selection::Selection;
use super::state::State;

/// The net changes of a [`Selection`]. Agents choose the paths and the contents, so escape them
/// before you show them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Diff {
    /// The entries that were selected, oldest first.
    pub entries: Vec<EntrySummary>,
    /// The files and links outside `.git`, in the order of their paths.
    pub files: Vec<FileDiff>,
    /// The refs of the root's repository that have moved, with `HEAD`.
    pub refs: Vec<RefDiff>,
    /// The paths for which git's index has changed.
    pub staged: Vec<String>,
    /// How many other files have changed in each `.git`.
    pub git: BTreeMap<String, u64>,
    /// How many files have changed in each cache. Nothing of them is kept.
    pub skipped: BTreeMap<String, u64>,
}

/// A file or a link that has changed.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileDiff {
    /// From the root, such as `src/main.rs`.
    pub path: String,
    /// What was there.
    pub before: Version,
    /// What was left there.
    pub after: Version,
    /// Whether someone else changed it in between, so that the difference holds their work too.
    pub has_other_authors: bool,
}

/// A ref that has moved. Each value is the id of an object, or `ref: ` and the name of another ref.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RefDiff {
    /// Such as `refs/heads/main`.
    pub name: String,
    /// Where it pointed, if it existed.
    pub before: Option<String>,
    /// Where it was left, unless it was deleted.
    pub after: Option<String>,
}

impl RefDiff {
    fn new(name: &str, before: &State, after: &State) -> Self {
        let [before, after] = [before, after].map(|it| it.as_value().map(str::to_owned));
        Self { name: name.to_owned(), before, after }
    }
}

/// One side of a [`FileDiff`].
#[derive(Debug)]
pub struct Version {
    pub(super) state: State,
    pub(super) source: Option<Source>,
    pub(super) disk: Arc<Disk>,
}

impl Version {
    /// Whether there is a file or a link. A folder or a FIFO does not count.
    pub fn exists(&self) -> bool {
        matches!(self.state, State::File(_) | State::Link(_) | State::Unknown)
    }

    /// The permissions of a regular file.
    pub fn mode(&self) -> Option<u32> {
        self.state.as_file().map(|file| file.mode)
    }

    /// The size of a regular file, in bytes.
    pub fn size(&self) -> Option<u64> {
        self.state.as_file().map(|file| file.size)
    }

    /// The target of a symbolic link.
    pub fn link_target(&self) -> Option<OsString> {
        self.state.link_target()
    }

    /// Reads a regular file. There is nothing to read if it was not kept, or if someone has since
    /// changed it outside the journal.
    pub fn content(&self) -> io::Result<Option<impl Read + use<>>> {
        self.source.as_ref().map(|source| source.open(&self.disk)).transpose()
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Some(own), Some(theirs)) => {
                self.mode() == other.mode()
                    && own.has_the_bytes_of(theirs, &self.disk).unwrap_or(false)
            }
            _ if self.exists() || other.exists() => {
                self.state == other.state && self.state != State::Unknown
            }
            _ => true,
        }
    }
}

impl Journal {
    /// What `selection` has changed in the folder `root`, whose path has no link in it. It blocks.
    pub fn diff(&self, root: &Path, selection: &Selection) -> io::Result<Diff> {
        let Some(history) = History::of(self, self.select(root, selection)?) else {
            return Ok(Diff::default());
        };
        let disk = Arc::new(history.disk.clone());
        let mut diff = Diff {
            entries: history.entries.iter().map(|it| it.entry.summary()).collect(),
            skipped: if selection.paths.is_empty() { history.skipped() } else { BTreeMap::new() },
            ..Diff::default()
        };
        for (key, timeline) in history.timelines(selection.since, &selection.paths) {
            let (Some(first), Some(last)) =
                (timeline.selected().first(), timeline.selected().last())
            else {
                continue;
            };
            let (before, after) = (&first.change.before.state, &last.change.after.state);
            match key {
                _ if before == after && *before != State::Unknown => {}
                Key::Ref(name) => diff.refs.push(RefDiff::new(name, before, after)),
                Key::Staged(path) => diff.staged.push(path.clone()),
                Key::Path(path) => match key.git_folder() {
                    Some(folder) => *diff.git.entry(folder.to_owned()).or_default() += 1,
                    None => diff.files.extend(file_diff(&history, &disk, path, &timeline)?),
                },
            }
        }
        Ok(diff)
    }

    /// For each entry of `selection` that has moved a ref, oldest first, a diff of its refs alone.
    pub fn moved_refs(&self, root: &Path, selection: &Selection) -> io::Result<Vec<Diff>> {
        let mut diffs = Vec::new();
        for entry in self.select(root, selection)? {
            let refs = entry.net_changes().filter_map(|(key, before, after)| match key {
                Key::Ref(name) => Some(RefDiff::new(name, &before.state, &after.state)),
                _ => None,
            });
            let refs = refs.collect();
            diffs.push(Diff { entries: vec![entry.summary()], refs, ..Diff::default() });
        }
        diffs.retain(|diff| !diff.refs.is_empty());
        Ok(diffs)
    }
}

fn file_diff(
    history: &History,
    disk: &Arc<Disk>,
    path: &str,
    timeline: &Timeline<'_>,
) -> io::Result<Option<FileDiff>> {
    let (Some((side, source)), Some(last)) =
        (history.before(timeline, timeline.first)?, timeline.all.last())
    else {
        return Ok(None);
    };
    let before = Version { state: side.state.clone(), source, disk: Arc::clone(disk) };
    let state = last.change.after.state.clone();
    let source =
        state.as_file().map(|left| history.source_of_left(last.by, path, left)).transpose()?;
    let after = Version { state, source: source.flatten(), disk: Arc::clone(disk) };
    let has_other_authors = history.last_unbroken_start(timeline)? > timeline.first;
    Ok((!before.is_same_as(&after)).then(|| FileDiff {
        path: path.to_owned(),
        before,
        after,
        has_other_authors,
    }))
}
