//! Remembers the owner's versions that were applied at once, since each is right only for some `HEAD`.

use std::collections::BTreeMap;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sharedos_ports::Digest;

use super::{Content, Draft, DraftKind, Drafts, NewDraft, Origin};
use crate::journal::git::{LineEnds, Staged, TrackedFiles, Version, WorkTree};
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;

const FILE: &str = "checkouts";
const MAX_REF_BYTES: u64 = 4096;

/// By their paths.
pub(super) type Checkouts = BTreeMap<String, Checkout>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkout {
    pub(super) version: Version,
    /// What the host had before the session's first checkout at the path.
    pub(super) replaced: Version,
    pub(super) ends: LineEnds,
    pub(super) is_hidden: bool,
    /// How it left the host's file.
    pub(super) left: State,
    /// The [mark](Drafts::mark_of_head) of the last `HEAD` that it was right for.
    pub(super) head: String,
}

impl Drafts {
    pub(super) fn checkouts(&self) -> Checkouts {
        let record = fs::read(self.folder.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&record).unwrap_or_default()
    }

    pub(super) fn save_checkouts(&self, checkouts: &Checkouts) -> io::Result<()> {
        if self.checkouts() == *checkouts {
            return Ok(());
        }
        self.write_json(&self.folder.join(FILE), checkouts)
    }

    /// It differs whenever `HEAD` has moved, and takes no call of git.
    pub(super) fn mark_of_head(&self, tree: &WorkTree) -> String {
        let (disk, common) = (&self.owner.disk, tree.common_folder());
        let read = |path: String| String::from_utf8(disk.read(&path, MAX_REF_BYTES).ok()?).ok();
        let head = read(format!("{}/HEAD", tree.git_folder())).unwrap_or_default();
        let branch = head.trim().strip_prefix("ref: ").filter(|name| !name.contains(".."));
        let commit = branch.and_then(|name| read(format!("{common}/{name}")));
        let packed = disk.state(&format!("{common}/packed-refs"));
        format!("{:.32}", Digest::of_bytes(format!("{head} {commit:?} {packed:?}")))
    }

    /// Gives the host `version` in place of `checkout`, which becomes a draft again, so that the session
    /// sees no change. What it sees at a hidden name follows the index, and needs no draft.
    pub(super) fn take_back(
        &self,
        path: &str,
        checkout: &Checkout,
        version: &Version,
        (tracked, tree): (&TrackedFiles, &WorkTree),
        entry: &EntryWriter,
    ) -> io::Result<Option<Draft>> {
        let disk = &self.owner.disk;
        let content = match version {
            Version::Absent => Content::Absence,
            Version::Entry { mode: mode @ (0o100644 | 0o100755), id } => {
                let blob =
                    tracked.check_out(tree, &Staged { id: id.clone(), mode: *mode, size: 0 })?;
                if Version::of_blob(*mode, &blob).as_ref() != Some(version) {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                Content::File(mode & 0o777, io::Cursor::new(checkout.ends.written(blob)))
            }
            Version::Entry { .. } => return Err(io::ErrorKind::Unsupported.into()),
        };
        let _lock = self.try_take(path)?.ok_or(io::ErrorKind::ResourceBusy)?;
        if self.get(path)?.is_some() || disk.state(path) != checkout.left {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        let mut file =
            (checkout.version != Version::Absent).then(|| disk.open(path)).transpose()?;
        let (is_hidden, operation_id) = (checkout.is_hidden, entry.operation_id());
        let target = Draft {
            path: path.to_owned(),
            kind: DraftKind::File,
            is_hidden,
            moved_from: None,
            operation_id: operation_id.clone(),
            base: checkout.left.clone(),
        };
        self.write_to_host(&target, content, entry)?;
        if is_hidden {
            return Ok(None);
        }
        let new = match &mut file {
            Some((file, state)) => NewDraft::File(state.mode, file),
            None => NewDraft::Absence,
        };
        let seen = disk.open(path).ok().map(|(file, _)| file);
        self.put(path, new, Origin { operation_id, is_hidden, moved_from: None, seen }).map(Some)
    }
}
