//! Notices that someone else has changed what the index has for a draft's path.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sharedos_ports::Timestamp;

use super::Drafts;
use crate::journal::entry::{Change, Entry};
use crate::journal::format::Key;
use crate::journal::git::{Repository, WorkTree};
use crate::journal::selection::Selection;
use crate::journal::state::State;

const FILE: &str = "staged";
/// A change to a file can be noted so much earlier than it is made.
const NOTED_AHEAD: Duration = Duration::from_secs(1);

/// The blob that the index had for each draft that was offered, when they were last settled.
#[derive(Serialize, Deserialize)]
struct Record {
    at: Timestamp,
    blobs: BTreeMap<String, Option<String>>,
}

pub(super) struct StagedBlobs<'a> {
    drafts: &'a Drafts,
    last: Option<Record>,
    next: Record,
    repository: Repository,
    /// The session's entries since the last record.
    entries: OnceCell<Option<Vec<Entry>>>,
}

impl<'a> StagedBlobs<'a> {
    pub(super) fn load(drafts: &'a Drafts) -> Self {
        let last = fs::read(drafts.folder.join(FILE)).ok();
        Self {
            drafts,
            last: last.and_then(|record| serde_json::from_slice(&record).ok()),
            next: Record { at: Timestamp::now(), blobs: BTreeMap::new() },
            repository: Repository::new(&drafts.owner.disk),
            entries: OnceCell::new(),
        }
    }

    /// Whether someone else has staged `blob` for `path` since the last settling. In doubt, nobody has.
    pub(super) fn is_changed_by_another(
        &mut self,
        tree: &WorkTree,
        path: &str,
        blob: Option<&str>,
    ) -> bool {
        let Drafts { journal, owner, .. } = self.drafts;
        let Some(last) = self.last.as_ref().filter(|_| journal.can_undo()) else { return false };
        if last.blobs.get(path).is_none_or(|last| last.as_deref() == blob) {
            return false;
        }
        let staged = Key::Staged(path.to_owned());
        let found = self.repository.states(&owner.disk, [&staged]);
        let since = last.at.saturating_sub(NOTED_AHEAD);
        let entries = self.entries.get_or_init(|| {
            let (actor, session) = (Some(owner.actor.clone()), Some(owner.session.clone()));
            let selection =
                Selection { since: Some(since), actor, session, ..Selection::default() };
            journal.select(&owner.disk.root, &selection).ok()
        });
        let Some(entries) = entries else { return false };
        let changes = |key: Key| entries.iter().flat_map(move |it| it.changes.get(&key)).flatten();
        let explains =
            |it: &Change| it.after.state == State::Unknown || found.contains(&it.after.state);
        // The journal notes the paths of the root's index one by one, and any other index as a file.
        !changes(staged).any(explains) && !changes(Key::Path(tree.index())).any(|it| it.at >= since)
    }

    /// Notes `blob` for the next settling.
    pub(super) fn note(&mut self, path: &str, blob: Option<&str>) {
        self.next.blobs.insert(path.to_owned(), blob.map(str::to_owned));
    }

    /// Carries the last note on `path` over, for a draft that cannot be settled now.
    pub(super) fn keep(&mut self, path: &str) {
        if let Some(last) = &self.last
            && let Some(blob) = last.blobs.get(path)
        {
            self.next.blobs.insert(path.to_owned(), blob.clone());
            self.next.at = last.at;
        }
    }

    pub(super) fn save(self) -> io::Result<()> {
        if self.last.map(|last| last.blobs).unwrap_or_default() == self.next.blobs {
            return Ok(());
        }
        self.drafts.write_json(&self.drafts.folder.join(FILE), &self.next)
    }
}
