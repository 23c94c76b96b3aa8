//! What goes when an entry has expired, or the journal is full.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sharedos_ports::Timestamp;

use super::Journal;
use super::entry::Entry;
use super::format::Key;
use super::git;
use super::shelves::{Shelf, files_in, unless_absent};
use super::space::{Ledger, in_blocks};
use super::state::State;

/// No entry goes for want of room before it is this old.
const SAFE_AGE: Duration = Duration::from_hours(24);
/// What an agent wrote and has not touched for this long may be work that the owner counts on.
const CHURN: Duration = Duration::from_hours(1);

/// Something that can be removed.
enum Evictable {
    Content(PathBuf),
    Entry(String),
}

impl Journal {
    /// Removes the entries that are older than the journal keeps any.
    pub(super) fn expire(&self, ledger: &Ledger) -> io::Result<()> {
        // A program that keeps nothing may share the folder with some that do.
        let keep = if self.can_undo() { self.keep } else { Self::DEFAULT_KEEP };
        let has_expired = |id: &str| self.age_of(id).is_none_or(|age| age > keep);
        if !self.order()?.lines().find(|id| !id.is_empty()).is_some_and(has_expired) {
            return Ok(());
        }
        let mut ids = self.closed_ids()?;
        // One that is open has only begun to close.
        let is_open = |id: &String| self.shelf(Shelf::Open).join(id).exists();
        for id in ids.extract_if(.., |id| has_expired(id) && !is_open(id)) {
            let size = self.size_of(&id)?;
            self.remove_entry(Shelf::Closed, &id)?;
            ledger.give_back(size)?;
        }
        self.replace_order(&ids)
    }

    /// Frees room for `wanted` more bytes, if it can, and counts afresh. Nothing goes in vain.
    ///
    /// Copies of git's objects that git still has go first, then the agents' own intermediate
    /// versions, and only then the oldest entries.
    pub(super) fn make_room(&self, ledger: &Ledger, wanted: u64) -> io::Result<()> {
        let (closed, open) = (self.closed_ids()?, self.open_ids()?);
        let is_an_undo = |entry: Entry| entry.is_running && entry.header.undoes.is_some();
        // What would go may be just what that is about to restore.
        if open.iter().filter_map(|id| self.read(id).ok().flatten()).any(is_an_undo) {
            return Ok(());
        }
        let ids = || closed.iter().chain(&open);
        // A damaged entry has no versions that are known to be spare, and still goes with age.
        let entries = || ids().filter_map(|id| self.read(id).ok().flatten());
        let mut used = ids().map(|id| self.size_of(id)).sum::<io::Result<u64>>()?;
        used += self.credit_at_a_time() * open.len() as u64;
        // A little more than is wanted, so that the next change finds room too.
        let goal = self.space.saturating_sub(wanted.saturating_add(self.space / 16));

        for file in git::spare_objects(self, entries()) {
            used = used.saturating_sub(size_of_file(&file));
            unless_absent(fs::remove_file(file))?;
        }
        let old = closed.iter().filter(|id| self.age_of(id).is_some_and(|age| age > SAFE_AGE));
        let versions = self.intermediate_versions(entries()).into_iter().map(Evictable::Content);
        let candidates: Vec<_> = versions.chain(old.cloned().map(Evictable::Entry)).collect();
        let size = |candidate: &Evictable| match candidate {
            Evictable::Content(file) => size_of_file(file),
            Evictable::Entry(id) => self.size_of(id).unwrap_or(0),
        };
        let least_used = used.saturating_sub(candidates.iter().map(size).sum());
        let would_help = least_used.saturating_add(wanted) <= self.space;

        for candidate in candidates.iter().filter(|_| would_help) {
            let is_enough = match candidate {
                Evictable::Content(_) => used <= goal,
                Evictable::Entry(_) => used.saturating_add(wanted) <= self.space,
            };
            if is_enough {
                break;
            }
            used = used.saturating_sub(size(candidate));
            match candidate {
                Evictable::Content(file) => drop(unless_absent(fs::remove_file(file))?),
                Evictable::Entry(id) => self.remove_entry(Shelf::Closed, id)?,
            }
        }
        ledger.set_used(used)
    }

    /// The kept contents that an agent wrote and soon replaced, in the order of `entries`.
    fn intermediate_versions(&self, entries: impl Iterator<Item = Entry>) -> Vec<PathBuf> {
        let mut written = HashMap::<(PathBuf, Key), (State, Timestamp)>::new();
        let mut versions = Vec::new();
        for Entry { id, header, changes, .. } in entries {
            for (key, changes) in changes.into_iter().filter(|(key, _)| !git::is_object(key)) {
                let key = (header.disk.root.clone(), key);
                for change in changes {
                    if let Some((state, at)) = written.remove(&key)
                        && state.is_like(&change.before.state)
                        && change.at.saturating_duration_since(at) < CHURN
                    {
                        let file = |content: u64| self.kept_by(&id).join(content.to_string());
                        versions.extend(change.before.content.map(file));
                    }
                    // What was only moved, added to or restored is not the agent's own.
                    if change.after.content.is_none()
                        && header.undoes.is_none()
                        && !header.sets_aside
                    {
                        written.insert(key.clone(), (change.after.state, change.at));
                    }
                }
            }
        }
        versions
    }

    /// How long ago a closed entry was closed.
    fn age_of(&self, id: &str) -> Option<Duration> {
        let closed = fs::metadata(self.shelf(Shelf::Closed).join(id)).ok()?.modified().ok()?;
        Some(closed.elapsed().unwrap_or_default())
    }

    pub(super) fn size_of(&self, id: &str) -> io::Result<u64> {
        let lines = [Shelf::Open, Shelf::Closed].map(|shelf| self.shelf(shelf).join(id));
        let kept = files_in(&self.kept_by(id))?;
        Ok(lines
            .iter()
            .chain(&kept)
            .chain([&self.kept_by(id)])
            .map(|file| size_of_file(file))
            .sum())
    }
}

fn size_of_file(file: &Path) -> u64 {
    fs::symlink_metadata(file).map_or(0, |file| in_blocks(file.len()))
}
