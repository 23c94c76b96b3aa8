//! Offers: copies of drafts that no agent can reach, so that a person applies what they were shown.
//!
//! An offer is a folder `offers/DIGEST` of the session's, with the same files as the drafts have.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::time::SystemTime;

use serde::Serialize;
use sharedos_ports::{Digest, DraftOffer};

use super::{Content, Draft, DraftKind, Drafts, NewDraft, remove};
use crate::journal::diff::FileDiff;
use crate::journal::format::Author;
use crate::journal::selection::is_below;
use crate::journal::shelves::{files_in, make_private_folder, unless_absent};
use crate::journal::state::State;

const MAX_DRAFTS: usize = 1000;
const MAX_BYTES: u64 = 32 << 20;
/// A person may still answer an offer that a few newer ones have replaced.
const OFFERS_KEPT: usize = 8;

/// Drafts as they were when they were offered. Its methods block.
#[derive(Debug, Clone)]
pub struct Offer {
    live: Drafts,
    frozen: Drafts,
}

/// Why a draft is not written to the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unapplied {
    /// Someone has changed the host's file since the draft began.
    ChangedSince,
    /// It would replace a file that the actor may not read, and so knew nothing of.
    Hidden,
    /// No review shows what it holds, and its own path was not named.
    NotShown,
    /// This went wrong.
    Failed(String),
}

/// How applying an offer went.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// What names the changes to `sharedos diff` and `sharedos undo`, if there were any.
    pub id: Option<String>,
    /// The paths that were written.
    pub paths: Vec<String>,
    /// Those that were not, each with the reason.
    pub left: Vec<(String, Unapplied)>,
}

impl Drafts {
    /// Copies the drafts at `paths` to an offer, and describes it. It leaves out one that a command is
    /// writing or that cannot be read, and those beyond the first 1,000 or 32 MiB.
    pub fn freeze(&self, paths: &[String]) -> io::Result<Option<DraftOffer>> {
        let offers = self.folder.join("offers");
        make_private_folder(&offers)?;
        let new = tempfile::Builder::new().prefix("new").tempdir_in(&self.folder)?;
        let frozen = Self { folder: new.path().into(), ..self.clone() };
        let (mut signs, mut room) = (Vec::new(), MAX_BYTES);
        for path in paths.iter().take(MAX_DRAFTS) {
            match self.copy_to(&frozen, path, &mut room) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                sign => signs.extend(sign?),
            }
        }
        if signs.is_empty() {
            return Ok(None);
        }
        let digest = Digest::of_json(&signs)?;
        let mut offer = DraftOffer::new(digest, self.root().to_string_lossy().into_owned());
        for draft in frozen.list()? {
            match draft.kind {
                DraftKind::Absence => offer.deleted.push(draft.path),
                _ if frozen.seen_before(&draft).exists() => offer.replaced.push(draft.path),
                _ => offer.created.push(draft.path),
            }
        }
        let folder = offers.join(digest.to_string());
        // If it exists, it holds the same.
        fs::rename(new.path(), &folder)
            .or_else(|_| File::open(&folder)?.set_modified(SystemTime::now()))?;
        self.keep_offers(OFFERS_KEPT).map(|()| Some(offer))
    }

    /// Gives a digest of all that bears on applying the draft, if it was copied.
    fn copy_to(&self, frozen: &Self, path: &str, room: &mut u64) -> io::Result<Option<Digest>> {
        let Some(_lock) = self.try_take(path)? else { return Ok(None) };
        let Some(draft) = self.get(path)? else { return Ok(None) };
        let (mut mode, mut bytes) = (0, Vec::new());
        match self.content(&draft)? {
            Some(Content::File(own_mode, file)) => {
                mode = own_mode;
                file.take(*room + 1).read_to_end(&mut bytes)?;
                let Some(rest) = room.checked_sub(bytes.len() as u64) else { return Ok(None) };
                *room = rest;
                frozen.write_file(&frozen.file(path, ""), mode, &mut bytes.as_slice())?;
            }
            Some(Content::Link(target)) => {
                frozen.put_content(&frozen.file(path, ""), NewDraft::Link(&target))?;
                bytes = target.into_os_string().into_encoded_bytes();
            }
            Some(Content::Absence) => {}
            None => return Ok(None),
        }
        // It is only ever replaced, and never written in place.
        unless_absent(fs::hard_link(self.file(path, ".base"), frozen.file(path, ".base")))?;
        frozen.write_json(&frozen.file(path, ".json"), &draft)?;
        let Draft { path, kind, is_hidden, base, moved_from: _, operation_id: _ } = draft;
        let sign = (path, kind, is_hidden, base, mode, Digest::of_bytes(bytes));
        Ok(Some(Digest::of_bytes(serde_json::to_vec(&sign)?)))
    }

    /// The offer with this digest, unless it has been removed.
    pub fn offer(&self, digest: &Digest) -> Option<Offer> {
        let folder = self.folder.join("offers").join(digest.to_string());
        let frozen = Self { folder: folder.into(), ..self.clone() };
        frozen.folder.exists().then(|| Offer { live: self.clone(), frozen })
    }

    /// Whether any offer is kept.
    pub fn has_offers(&self) -> bool {
        fs::read_dir(self.folder.join("offers")).is_ok_and(|mut offers| offers.next().is_some())
    }

    /// Removes all but the `newest` offers.
    pub fn keep_offers(&self, newest: usize) -> io::Result<()> {
        let mut offers = files_in(&self.folder.join("offers"))?;
        offers.sort_by_cached_key(|offer| offer.metadata().and_then(|it| it.modified()).ok());
        for offer in offers.iter().rev().skip(newest) {
            // No one must find half of it.
            let doomed = tempfile::Builder::new().prefix("old").tempdir_in(&self.folder)?;
            unless_absent(fs::rename(offer, doomed.path()))?;
        }
        Ok(())
    }

    fn holds_the_same_as(&self, other: &Self, path: &str) -> io::Result<bool> {
        let (Some(own), Some(theirs)) = (self.get(path)?, other.get(path)?) else {
            return Ok(false);
        };
        Ok(own.kind == theirs.kind
            && self.version_of(&own)?.is_same_as(&other.version_of(&theirs)?))
    }
}

impl Offer {
    /// From what the actor saw at each path to what would be written there.
    pub fn diff(&self) -> io::Result<Vec<FileDiff>> {
        self.frozen.diff()
    }

    /// Whether the session still has at `path` just what is offered.
    pub fn is_current(&self, path: &str) -> bool {
        self.frozen.holds_the_same_as(&self.live, path).unwrap_or(false)
    }

    /// What [`apply`](Self::apply) would do now. Nothing is changed.
    pub fn plan(&self, paths: &[String]) -> io::Result<Applied> {
        self.try_each(paths, |_| Ok(()))
    }

    /// Writes the drafts at or below `paths` to the host as the act of `author`, or all if there are no
    /// `paths`. What the session has changed in a draft since stays a draft.
    pub fn apply(&self, paths: &[String], author: Author) -> io::Result<Applied> {
        let entry = self.live.begin_entry(author);
        let applied = self.try_each(paths, |draft| {
            let content = self.frozen.content(draft)?.ok_or(ErrorKind::InvalidData)?;
            // Without it, a running command could set the draft aside for this very change.
            let lock = self.live.try_take(&draft.path)?;
            self.frozen.write_keeping_secrets(draft, content, &entry)?;
            match lock {
                Some(_) if self.is_current(&draft.path) => self.live.discard(&draft.path),
                _ => self.start_again_from(draft),
            }
        })?;
        self.live.note_approval(applied.paths.iter().map(String::as_str))?;
        Ok(Applied { id: entry.finish()?.map(|changed| changed.id), ..applied })
    }

    fn try_each(
        &self,
        paths: &[String],
        act: impl Fn(&Draft) -> io::Result<()>,
    ) -> io::Result<Applied> {
        let mut applied = Applied::default();
        let drafts = self.frozen.list()?.into_iter().rev();
        for draft in drafts.filter(|it| is_below(&it.path, paths)) {
            let failed = |error: io::Error| Unapplied::Failed(error.to_string());
            match self.obstacle_to(&draft, paths).or_else(|| act(&draft).err().map(failed)) {
                Some(reason) => applied.left.push((draft.path, reason)),
                None => applied.paths.push(draft.path),
            }
        }
        applied.paths.reverse();
        applied.left.reverse();
        Ok(applied)
    }

    fn obstacle_to(&self, draft: &Draft, named: &[String]) -> Option<Unapplied> {
        let Self { frozen, .. } = self;
        if draft.is_hidden
            && frozen.owner.disk.state(&draft.path) != State::Absent
            && !frozen.host_has_the_bytes_of(&draft.path, ".base")
        {
            return Some(Unapplied::Hidden);
        }
        if frozen.is_outdated(draft) {
            return Some(Unapplied::ChangedSince);
        }
        let is_known = draft.kind == DraftKind::Absence
            || named.contains(&draft.path)
            || frozen.diff_of(draft).is_ok_and(|file| file.is_fit_for_review());
        (!is_known).then_some(Unapplied::NotShown)
    }

    /// Makes the session's draft a change to what was `applied`.
    fn start_again_from(&self, applied: &Draft) -> io::Result<()> {
        let (Self { live, frozen }, path) = (self, &applied.path);
        let Some(draft) = live.get(path)? else { return Ok(()) };
        match frozen.content(applied)? {
            Some(Content::File(_, mut file)) => {
                live.write_file(&live.file(path, ".base"), 0o600, &mut file)?;
            }
            _ => remove(&live.file(path, ".base"))?,
        }
        let draft = Draft { base: live.owner.disk.state(path), moved_from: None, ..draft };
        live.write_json(&live.file(path, ".json"), &draft)
    }
}
