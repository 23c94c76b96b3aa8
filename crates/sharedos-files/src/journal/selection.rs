//! Which entries, and which of their paths, are shown or undone.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use sharedos_ports::{Address, Id, Timestamp};

use super::Journal;
use super::entry::Entry;
use super::format::Key;
use super::shelves::Shelf;

/// The default is the latest entry that changed a file. With `since`, `actor` or `session`, it is all
/// the entries that fit.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only this entry.
    pub id: Option<String>,
    /// Only the changes from this time on.
    pub since: Option<Timestamp>,
    /// Only this actor's.
    pub actor: Option<Address>,
    /// Only those of sessions with this id.
    pub session: Option<Id>,
    /// Only these paths from the root, such as `src/main.rs`, and all below them.
    pub paths: Vec<String>,
}

impl Selection {
    /// Whether its `paths` take in `path`.
    pub fn has_path(&self, path: &str) -> bool {
        is_below(path, &self.paths)
    }

    pub(super) fn takes_the_latest(&self) -> bool {
        self.id.is_none() && self.since.is_none() && self.actor.is_none() && self.session.is_none()
    }

    fn takes(&self, entry: &Entry) -> bool {
        let identity = &entry.header.author.identity;
        let resumes = entry.header.undoes.as_ref().is_some_and(|it| !it.resumes.is_empty());
        let is_attempt_at_an_undo =
            (resumes || entry.is_interrupted_undo()) && self.paths.is_empty();
        let is_wanted = |key: &Key| is_within(key, &self.paths);
        let has_changes = || match self.takes_the_latest() {
            true => entry.net_changes().any(|(key, ..)| is_wanted(key)),
            false => entry.touched().any(is_wanted),
        };
        self.actor.as_ref().is_none_or(|actor| *actor == identity.actor)
            && self.session.as_ref().is_none_or(|session| *session == identity.session)
            // An undo is the owner's act, and belongs to no session.
            && (entry.header.undoes.is_none() || self.session.is_none())
            // Undoing this writes an agent's drafts to the host, so it has to be named.
            && (!entry.header.sets_aside || self.id.is_some())
            && self.since.is_none_or(|since| entry.last_at >= since)
            && (is_attempt_at_an_undo || has_changes())
    }
}

/// With no `paths`, everything is. A ref lies below no path.
pub(super) fn is_within(key: &Key, paths: &[String]) -> bool {
    let (Key::Path(path) | Key::Staged(path)) = key else { return paths.is_empty() };
    is_below(path, paths)
}

pub(super) fn is_below(path: &str, tops: &[String]) -> bool {
    tops.is_empty() || tops.iter().any(|top| Path::new(path).starts_with(top) || top == ".")
}

impl Entry {
    pub(super) fn is_interrupted_undo(&self) -> bool {
        self.header.undoes.is_some() && !self.is_finished && !self.is_running
    }
}

impl Journal {
    /// The entries that `selection` takes among those of the folder `root`, oldest first.
    pub(super) fn select(&self, root: &Path, selection: &Selection) -> io::Result<Vec<Entry>> {
        if let Some(id) = &selection.id {
            let entry = self.read_known(&id.trim().to_ascii_lowercase())?;
            if entry.header.disk.root != root {
                let other = &entry.header.disk.root;
                let message = format!("the entry {id} changed {other:?}; run the command there");
                return Err(io::Error::new(ErrorKind::InvalidInput, message));
            }
            return Ok(Vec::from_iter(selection.takes(&entry).then_some(entry)));
        }
        let is_taken = |entry: &Entry| entry.header.disk.root == root && selection.takes(entry);
        let mut seen = HashSet::new();
        let mut taken = Vec::new();
        let (open, order) = (self.open_ids()?, self.order()?);
        for id in &open {
            seen.insert(id.as_str());
            taken.extend(self.read(id)?.filter(is_taken));
        }
        for id in order.lines().rev().filter(|id| seen.insert(id)) {
            if selection.since.is_some_and(|since| self.was_closed_before(id, since)) {
                break;
            }
            let Some(entry) = self.read(id)?.filter(is_taken) else { continue };
            taken.push(entry);
            if selection.takes_the_latest() {
                break;
            }
        }
        taken.reverse();
        taken.sort_by_key(|entry| entry.last_at);
        if selection.takes_the_latest() {
            taken.drain(..taken.len().saturating_sub(1));
        }
        Ok(taken)
    }

    pub(super) fn read_known(&self, id: &str) -> io::Result<Entry> {
        self.read(id)?.ok_or_else(|| {
            let message = format!(
                "the journal has no entry {id:?}: it changed no file that is kept, or has expired; \
                 `sharedos log` gives the ids"
            );
            io::Error::new(ErrorKind::NotFound, message)
        })
    }

    /// The entries of `root` that have changed something at or after `time`.
    pub(super) fn entries_since(&self, root: &Path, time: Timestamp) -> io::Result<Vec<Entry>> {
        self.select(root, &Selection { since: Some(time), ..Selection::default() })
    }

    /// A file's time comes from a coarser clock than a line's.
    fn was_closed_before(&self, id: &str, time: Timestamp) -> bool {
        let closed = fs::metadata(self.shelf(Shelf::Closed).join(id)).and_then(|it| it.modified());
        let closed =
            closed.ok().and_then(|it| jiff::Timestamp::try_from(it).ok()).map(Timestamp::from);
        closed.is_some_and(|closed| time.saturating_duration_since(closed).as_secs() > 2)
    }
}
