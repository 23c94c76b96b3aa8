//! Drafts: the changes to protected files that only their own session sees, until they are applied.
//!
//! Each session has a folder for each working tree. `NAME` is the digest of a draft's path.
//!
//! ```text
//! owner.json   whose drafts these are
//! checkouts    the owner's versions that were applied at once
//! staged       what the index had for them when they were last settled
//! NAME.json    the draft; without it the other files mean nothing
//! NAME         its content: a file, a link or an empty folder
//! NAME.base    what the actor saw at the path before, if that was a file
//! NAME.lock    see `DraftLock`
//! ```

mod apply;
mod aside;
mod checkouts;
mod config;
mod ignored;
mod lineage;
mod lock;
mod offer;
mod owners;
mod pointers;
mod reject;
mod review;
mod settle;
mod settled;
mod signs;
mod staged;

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sharedos_ports::{Address, Digest, Id, Identity, NamespaceId, Timestamp};
use tempfile::NamedTempFile;

pub use self::apply::Content;
pub use self::lock::DraftLock;
pub use self::offer::{Applied, Offer, Unapplied};
pub use self::reject::Dropped;
pub use self::settled::{Remaining, SetAside, Settled, Standing};
pub use self::signs::Signs;
use super::Journal;
use super::disk::Disk;
use super::shelves::{Shelf, files_in, make_private_folder, unless_absent};
use super::state::State;

const FORMAT: u32 = 1;

/// The drafts of one session in one working tree. Clones are cheap, and its methods block.
#[derive(Debug, Clone)]
pub struct Drafts {
    journal: Journal,
    folder: Arc<Path>,
    owner: Arc<Owner>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    format: u32,
    namespace_id: NamespaceId,
    actor: Address,
    session: Id,
    disk: Disk,
}

/// What a session sees at one path, in place of the host's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Draft {
    /// From the root, such as `.github/workflows/ci.yml`.
    pub path: String,
    /// What is seen there.
    pub kind: DraftKind,
    /// Whether the actor may not read the host's file at this path.
    pub is_hidden: bool,
    /// The path of the host's file that was moved here, and so is gone from there.
    pub moved_from: Option<String>,
    /// The process that last changed it.
    pub operation_id: Id,
    /// What the host had at the path when the draft began.
    base: State,
}

impl Draft {
    /// Whether the host had anything at its path when it began. If it is hidden, tell the actor nothing of that.
    pub(crate) fn covers_something(&self) -> bool {
        self.base != State::Absent
    }
}

/// What a draft is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DraftKind {
    /// A regular file.
    File,
    /// A symbolic link.
    Link,
    /// The host's file, or a folder that holds only such absences, is seen as deleted.
    Absence,
    /// A folder that cannot be real, since its name is hidden or the host has a file there. All that
    /// is seen in it is drafted too.
    Folder,
}

/// What a draft is to become.
pub enum NewDraft<'a> {
    /// A file with this mode and content.
    File(u32, &'a mut dyn Read),
    /// A symbolic link to this target.
    Link(&'a Path),
    /// See [`DraftKind::Absence`].
    Absence,
    /// See [`DraftKind::Folder`].
    Folder,
    /// The very file or link of another draft, which the caller must replace or discard next.
    Moved(&'a Draft),
}

/// How a change to a draft came about.
#[derive(Debug)]
pub struct Origin {
    /// The process that makes it.
    pub operation_id: Id,
    /// See [`Draft::is_hidden`].
    pub is_hidden: bool,
    /// See [`Draft::moved_from`].
    pub moved_from: Option<String>,
    /// The regular file that the actor would see at the path if it had no draft.
    pub seen: Option<File>,
}

impl Journal {
    /// The drafts of each session that has worked in a tree, whether or not any are left. It blocks.
    pub fn drafts(&self) -> io::Result<Vec<Drafts>> {
        let folders = files_in(&self.shelf(Shelf::Drafts))?;
        folders.into_iter().filter_map(|folder| self.drafts_in(folder).transpose()).collect()
    }

    /// The drafts of one session, if it has run a command in the tree `root`.
    pub(crate) fn drafts_of(&self, who: &Identity, root: &Path) -> io::Result<Option<Drafts>> {
        if !self.takes_drafts {
            return Ok(None);
        }
        self.drafts_in(self.folder_of_drafts(who, root)?)
    }

    fn folder_of_drafts(&self, who: &Identity, root: &Path) -> io::Result<PathBuf> {
        let key = Digest::of_json(&(&who.namespace_id, &who.actor, &who.session, root))?;
        Ok(self.shelf(Shelf::Drafts).join(format!("{key:.32}")))
    }

    fn drafts_in(&self, folder: PathBuf) -> io::Result<Option<Drafts>> {
        let record = unless_absent(fs::read(folder.join("owner.json")))?;
        let owner = record.and_then(|record| serde_json::from_slice::<Owner>(&record).ok());
        let owner = owner.filter(|owner| owner.format == FORMAT).map(Arc::new);
        Ok(owner.map(|owner| Drafts { journal: self.clone(), folder: folder.into(), owner }))
    }
}

impl Drafts {
    pub(super) fn open(journal: &Journal, identity: &Identity, disk: &Disk) -> io::Result<Self> {
        let folder = journal.folder_of_drafts(identity, &disk.root)?;
        let Identity { namespace_id, actor, session, .. } = identity.clone();
        let owner = Owner { format: FORMAT, namespace_id, actor, session, disk: disk.clone() };
        let drafts =
            Self { journal: journal.clone(), folder: folder.into(), owner: Arc::new(owner) };
        let owner_file = drafts.folder.join("owner.json");
        if !owner_file.exists() {
            make_private_folder(&drafts.folder)?;
            drafts.write_json(&owner_file, &*drafts.owner)?;
        }
        Ok(drafts)
    }

    /// The namespace of the session.
    pub fn namespace_id(&self) -> &NamespaceId {
        &self.owner.namespace_id
    }

    /// Who made them.
    pub fn actor(&self) -> &Address {
        &self.owner.actor
    }

    /// The session that sees them.
    pub fn session(&self) -> &Id {
        &self.owner.session
    }

    /// The working tree, with no link in its path.
    pub fn root(&self) -> &Path {
        &self.owner.disk.root
    }

    /// The folder that holds them, for a caller that watches it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Every draft, in the order of their paths.
    pub fn list(&self) -> io::Result<Vec<Draft>> {
        let mut drafts = Vec::new();
        for file in files_in(&self.folder)?.iter().filter_map(|file| file.file_name()) {
            if let Some(name) = Self::name_recorded_in(file) {
                drafts.extend(self.named(name)?);
            }
        }
        drafts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(drafts)
    }

    /// The draft at `path`.
    pub fn get(&self, path: &str) -> io::Result<Option<Draft>> {
        self.named(&Self::name_of(path))
    }

    /// The name in the [folder](Self::folder) of the content of the draft at `path`.
    pub fn name_of(path: &str) -> String {
        format!("{:.32}", Digest::of_bytes(path))
    }

    /// The [name](Self::name_of) of the draft that comes and goes with `file` of the folder.
    pub fn name_recorded_in(file: &OsStr) -> Option<&str> {
        file.to_str()?.strip_suffix(".json").filter(|name| *name != "owner")
    }

    /// The draft of this [name](Self::name_of). One that a crash has torn counts as none.
    pub fn named(&self, name: &str) -> io::Result<Option<Draft>> {
        let record = unless_absent(fs::read(self.folder.join(format!("{name}.json"))))?;
        Ok(record.and_then(|record| serde_json::from_slice(&record).ok()))
    }

    /// Makes or changes the draft at `path`. The caller must [hold](Self::hold) it.
    pub fn put(&self, path: &str, new: NewDraft<'_>, origin: Origin) -> io::Result<Draft> {
        let Origin { operation_id, is_hidden, moved_from, seen } = origin;
        let (base, moved_from) = match self.get(path)? {
            Some(earlier) => (earlier.base, moved_from.or(earlier.moved_from)),
            None => {
                let copy = self.file(path, ".base");
                match seen {
                    Some(mut seen) => self.write_file(&copy, 0o600, &mut seen)?,
                    None => remove(&copy)?,
                }
                (self.owner.disk.state(path), moved_from)
            }
        };
        let kind = self.put_content(&self.file(path, ""), new)?;
        let draft =
            Draft { path: path.to_owned(), kind, is_hidden, moved_from, operation_id, base };
        self.write_json(&self.file(path, ".json"), &draft)?;
        Ok(draft)
    }

    /// Notes that the process `operation_id` is about to change `draft` in place.
    pub fn touch(&self, draft: &Draft, operation_id: Id) -> io::Result<Draft> {
        let draft = Draft { operation_id, ..draft.clone() };
        self.write_json(&self.file(&draft.path, ".json"), &draft).map(|()| draft)
    }

    /// Drops the draft at `path`, so that the host's file shows again.
    pub fn discard(&self, path: &str) -> io::Result<()> {
        [".json", "", ".base", ".lock"].iter().try_for_each(|end| remove(&self.file(path, end)))
    }

    /// Gives `draft` the path `to`, once the host's folder around it has moved.
    pub fn follow_move(&self, draft: &Draft, to: &str) -> io::Result<()> {
        for ending in ["", ".base"] {
            unless_absent(fs::rename(self.file(&draft.path, ending), self.file(to, ending)))?;
        }
        self.write_json(&self.file(to, ".json"), &Draft { path: to.to_owned(), ..draft.clone() })?;
        self.discard(&draft.path)
    }

    /// When `draft` was last changed.
    pub fn changed_at(&self, draft: &Draft) -> Option<Timestamp> {
        let modified = |end| self.file(&draft.path, end).symlink_metadata().ok()?.modified().ok();
        jiff::Timestamp::try_from(modified("").max(modified(".json"))?).ok().map(Timestamp::from)
    }

    fn put_content(&self, content: &Path, new: NewDraft<'_>) -> io::Result<DraftKind> {
        match new {
            NewDraft::File(mode, bytes) => {
                self.write_file(content, mode & 0o777, bytes).map(|()| DraftKind::File)
            }
            NewDraft::Link(target) => {
                let link = tempfile::Builder::new().make_in(&self.folder, |at| symlink(target, at));
                link?.persist(content)?;
                Ok(DraftKind::Link)
            }
            NewDraft::Moved(from) => {
                fs::rename(self.file(&from.path, ""), content).map(|()| from.kind)
            }
            NewDraft::Absence => remove(content).map(|()| DraftKind::Absence),
            NewDraft::Folder => make_private_folder(content).map(|()| DraftKind::Folder),
        }
    }

    fn file(&self, path: &str, ending: &str) -> PathBuf {
        self.folder.join(Self::name_of(path) + ending)
    }

    fn write_json(&self, at: &Path, value: &impl Serialize) -> io::Result<()> {
        self.write_file(at, 0o600, &mut serde_json::to_vec(value)?.as_slice())
    }

    /// The file appears whole. As with the journal's entries, it is not synced.
    fn write_file(&self, at: &Path, mode: u32, bytes: &mut dyn Read) -> io::Result<()> {
        let mut new = NamedTempFile::new_in(&self.folder)?;
        io::copy(bytes, &mut new)?;
        new.as_file().set_permissions(Permissions::from_mode(mode))?;
        new.persist(at)?;
        Ok(())
    }
}

impl std::fmt::Debug for NewDraft<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewDraft").finish_non_exhaustive()
    }
}

fn remove(file: &Path) -> io::Result<()> {
    let is_folder = file.symlink_metadata().is_ok_and(|it| it.is_dir());
    unless_absent(if is_folder { fs::remove_dir(file) } else { fs::remove_file(file) }).map(drop)
}
