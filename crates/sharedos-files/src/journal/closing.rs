//! The end of an entry: it is put in its final form, or removed if it has nothing to undo.

use std::fs;
use std::io::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Journal;
use super::entry::{Change, Entry, Side};
use super::format::{self, Before, Line};
use super::history::{Location, Source};
use super::keeper::LARGE;
use super::shelves::{Shelf, private_file};
use super::space::{Credit, Ledger, in_blocks};
use super::state::State;

const MAX_PATHS_TOLD: usize = 20;

/// What an operation has changed in the end, outside caches.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Changed {
    /// What names these changes to `sharedos diff` and `sharedos undo`.
    pub id: String,
    /// How many files and links are new, outside `.git`.
    pub created: u64,
    /// How many have another content or mode.
    pub replaced: u64,
    /// How many are gone.
    pub deleted: u64,
    /// How many of git's own files, refs and staged paths have changed.
    pub git: u64,
    /// The first 20 of those outside `.git`: the deleted ones, then the replaced and the new.
    pub paths: Vec<String>,
}

impl Changed {
    /// There is nothing to tell if the entry has changed nothing that can be undone.
    pub(super) fn by(journal: &Journal, entry: &Entry) -> Option<Self> {
        entry.net_changes().next()?;
        let mut changed = Self { id: entry.id.clone(), ..Self::default() };
        let [mut deleted, mut replaced, mut created] = [const { Vec::new() }; 3];
        let is_file = |state: &State| !state.is_folder() && *state != State::Absent;
        for (key, before, after) in entry.net_changes() {
            match (key.in_work_tree(), is_file(&before.state), is_file(&after.state)) {
                (_, false, false) => {}
                (None, ..) => changed.git += 1,
                (Some(path), false, true) => created.push(path),
                (Some(path), true, true) if journal.has_as_it_is(entry, path, before, after) => {}
                (Some(path), true, true) => replaced.push(path),
                (Some(path), true, false) => deleted.push(path),
            }
        }
        [changed.deleted, changed.replaced, changed.created] =
            [&deleted, &replaced, &created].map(|paths| paths.len() as u64);
        let paths = deleted.into_iter().chain(replaced).chain(created);
        changed.paths = paths.take(MAX_PATHS_TOLD).map(str::to_owned).collect();
        Some(changed)
    }

    /// How many files and links have changed, outside `.git`.
    pub fn files(&self) -> u64 {
        self.created + self.replaced + self.deleted
    }
}

impl Journal {
    /// Whether the file at `path` was rewritten with what it held, as `git reset --hard` does to many.
    fn has_as_it_is(&self, entry: &Entry, path: &str, before: &Side, after: &Side) -> bool {
        let (State::File(old), State::File(new), Some(number)) =
            (&before.state, &after.state, before.content)
        else {
            return false;
        };
        let kept = self.kept_by(&entry.id).join(number.to_string());
        let kept = Source { location: Location::Kept(kept), size: old.size };
        let live = Source { location: Location::Live(path.to_owned(), *new), size: new.size };
        old.mode == new.mode
            && old.size <= LARGE
            && kept.has_the_bytes_of(&live, &entry.header.disk).unwrap_or(false)
    }

    /// Closes an open entry whose changes are all on the record. The caller holds its lock.
    pub(super) fn close(&self, entry: &Entry, credit: &mut Credit) -> io::Result<()> {
        let open = self.shelf(Shelf::Open).join(&entry.id);
        // Only the next undo can finish one that was interrupted, however little it got done.
        let is_needed = entry.touched().next().is_some() || entry.header.undoes.is_some();
        if !is_needed {
            credit.refund(self.size_of(&entry.id)?);
            self.remove_entry(Shelf::Open, &entry.id)?;
            return credit.give_back(&Ledger::lock(self)?);
        }
        let lines = final_lines(entry)?;
        let closed = self.made_shelf(Shelf::Closed)?.join(&entry.id);
        let partial = closed.with_extension("partial");
        let mut file = private_file().truncate(true).open(&partial)?;
        file.write_all(&lines)?;
        // After a power cut, an empty file could otherwise be all that is left of the entry.
        file.sync_data()?;

        let ledger = Ledger::lock(self)?;
        let freed = fs::metadata(&open)?.len();
        self.add_to_order(&entry.id)?;
        fs::rename(partial, closed)?;
        fs::remove_file(open)?;
        // Beside its lines, an entry has the folder of what it keeps.
        let taken = in_blocks(lines.len() as u64) + in_blocks(1);
        ledger.set_used((ledger.used() + taken).saturating_sub(freed))?;
        credit.give_back(&ledger)?;
        self.expire(&ledger)
    }
}

/// The entry's lines, without those about caches, temporary files and the record.
fn final_lines(entry: &Entry) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    format::encode(&entry.header, &mut lines)?;
    let mut add = |line: Line| format::encode(&line, &mut lines);
    for (key, changes) in &entry.changes {
        let is_temporary =
            |it: &&Change| it.before.state == State::Absent && it.after.state == State::Absent;
        for change in changes.iter().filter(|change| !is_temporary(change)) {
            let (before, after) = (change.before.clone(), change.after.clone());
            add(Line::Before(Before {
                key: key.clone(),
                at: change.at,
                state: before.state,
                content: before.content,
                cache: None,
            }))?;
            add(Line::After { key: key.clone(), state: after.state, content: after.content })?;
        }
    }
    for (folder, files) in &entry.skipped {
        add(Line::Skipped { folder: folder.clone(), files: *files })?;
    }
    if entry.is_finished {
        add(Line::Finished)?;
    }
    Ok(lines)
}
