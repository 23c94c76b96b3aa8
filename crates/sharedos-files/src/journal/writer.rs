//! The one door for changes, which the file tools, the sandbox and undo share.

use std::path::PathBuf;
use std::{fmt, io, mem};

use parking_lot::{Mutex, MutexGuard};
use sharedos_ports::{AuditEvent, Id, ResourceRef, Segment};

use super::Journal;
use super::bare_repository::{self, Cleared};
use super::closing::Changed;
use super::disk::{Disk, OuterRepository};
use super::drafts::Drafts;
use super::entry::Entry;
use super::format::{Author, Header, Key};
use super::keeper::Unkept;
use super::open_entry::{Fate, OpenEntry, Pending};
use crate::path::shown;

/// What one act does to a path.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step<'a> {
    /// It makes a file or a link where there was nothing.
    Create(&'a [Segment]),
    /// It makes a folder where there was nothing.
    CreateFolder(&'a [Segment]),
    /// It alters a file's content in place, or leaves the file where that could be done unseen.
    Write(&'a [Segment]),
    /// It adds to the end of a file.
    Append(&'a [Segment]),
    /// It sets a mode or a time.
    Amend(&'a [Segment]),
    /// It removes the name, or gives it to a new file.
    Remove(&'a [Segment]),
    /// It moves the file from the first name to the second, in place of whatever is there.
    Move(&'a [Segment], &'a [Segment]),
}

impl Step<'_> {
    /// Whether it takes away what makes the root a repository. Git would then look for one further
    /// up, or take the root for a bare one, so a journal that can undo refuses it.
    pub fn unmakes_the_repository(&self) -> bool {
        let (Self::Remove([git, name]) | Self::Move([git, name], _)) = self else { return false };
        *git == ".git" && matches!(name.as_str(), "HEAD" | "objects" | "refs")
    }

    fn fates(self) -> impl Iterator<Item = (String, Fate)> {
        let (first, second) = match self {
            Self::Create(path) | Self::CreateFolder(path) | Self::Amend(path) => {
                ((shown(path), Fate::Spared), None)
            }
            Self::Write(path) => ((shown(path), Fate::Overwritten), None),
            Self::Append(path) => ((shown(path), Fate::Extended), None),
            Self::Remove(path) => ((shown(path), Fate::Removed), None),
            Self::Move(from, to) => {
                let (from, to) = (shown(from), shown(to));
                ((from.clone(), Fate::MovedTo(to.clone())), Some((to, Fate::ReplacedBy(from))))
            }
        };
        [first].into_iter().chain(second)
    }
}

/// The entry of one call or process, while that runs. Its methods block. What has not been
/// recorded when it is dropped is [left behind](Journal::left_behind).
///
/// Without a journal it writes nothing, and still works out the changes for the record.
pub struct EntryWriter {
    entry: Mutex<OpenEntry>,
    journal: Option<Journal>,
    disk: Disk,
    /// Held while large files are copied.
    copying: Mutex<()>,
}

/// A change that has been noted, and whose losses have been kept. Others wait until it is made.
#[must_use]
pub struct Prepared<'a> {
    entry: MutexGuard<'a, OpenEntry>,
    pending: Pending,
}

impl Prepared<'_> {
    /// Makes the change.
    pub fn act<T>(self, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        act()
    }
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        self.entry.end_change(mem::take(&mut self.pending));
    }
}

impl EntryWriter {
    pub(super) fn new(journal: Option<Journal>, header: Header) -> Self {
        let disk = header.disk.clone();
        let entry = Mutex::new(OpenEntry::new(journal.clone(), header));
        Self { entry, journal, disk, copying: Mutex::default() }
    }

    pub(crate) fn begin(
        journal: Option<Journal>,
        author: Author,
        root: PathBuf,
        repository: Option<OuterRepository>,
    ) -> Self {
        Self::new(journal, Header::new(author, Disk::new(root, repository)))
    }

    /// Whether it keeps what changes replace.
    pub fn can_undo(&self) -> bool {
        self.entry.lock().keeping().is_some()
    }

    /// The drafts of its author's session. There are none without a journal that takes them.
    pub fn drafts(&self) -> io::Result<Option<Drafts>> {
        let entry = self.entry.lock();
        let Header { author, disk, .. } = &entry.header;
        let open = |journal| Drafts::open(journal, &author.identity, disk);
        entry.journal.as_ref().filter(|it| it.takes_drafts).map(open).transpose()
    }

    /// Whether one of its changes could have moved a `HEAD`.
    pub(super) fn has_changed_refs(&self) -> bool {
        self.entry.lock().has_changed_refs
    }

    /// Notes where the default branch of `remote` is. A protected file that git checks out from there
    /// then counts as the owner's own version.
    pub fn note_default_branch(&self, remote: &str, commit: &str) -> io::Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        super::git::Tips::open(journal, &self.disk)?.note_default_branch(remote, commit)
    }

    pub(super) fn author(&self) -> Author {
        self.entry.lock().header.author.clone()
    }

    /// The id of the call or process.
    pub fn operation_id(&self) -> Id {
        self.entry.lock().header.author.operation_id.clone()
    }

    /// Fails with [`PlantsRepository`](super::PlantsRepository) if `steps` would make a folder a git
    /// repository whose settings can be written. `is_protected` tells whether a file cannot be.
    pub fn refuse_bare_repository(
        &self,
        steps: &[Step<'_>],
        is_protected: &dyn Fn(&ResourceRef) -> io::Result<bool>,
    ) -> io::Result<Cleared> {
        bare_repository::clear(steps, &self.disk, self.journal.as_ref(), is_protected)
    }

    /// Notes that `steps` are about to be taken, and keeps what they would destroy. The caller must
    /// have reached each path through no link.
    ///
    /// If something cannot be kept, `may_discard` is asked about its path. The error carries an
    /// [`Unkept`] if that says no, or if a large file has yet to be copied. It is `EROFS` if git would
    /// stage or commit a change outside a root that is a subfolder of its work tree.
    pub fn prepare(
        &self,
        steps: &[Step<'_>],
        may_discard: &dyn Fn(&str) -> io::Result<bool>,
    ) -> io::Result<Prepared<'_>> {
        if steps.iter().any(Step::unmakes_the_repository) && self.can_undo() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let fates: Vec<_> = steps.iter().flat_map(|step| step.fates()).collect();
        if fates.iter().any(|fate| self.entry.lock().changes_outside_the_root(fate)) {
            return Err(rustix::io::Errno::ROFS.into());
        }
        self.prepare_fates(&fates, &[], may_discard)
    }

    fn prepare_fates(
        &self,
        fates: &[(String, Fate)],
        git_keys: &[Key],
        may_discard: &dyn Fn(&str) -> io::Result<bool>,
    ) -> io::Result<Prepared<'_>> {
        let mut entry = self.entry.lock();
        let pending = entry.begin_change(fates, git_keys, may_discard)?;
        Ok(Prepared { entry, pending })
    }

    /// The paths of git's files for which [`prepare`](Self::prepare) has given `EROFS` since the last call.
    pub fn take_refused_outside_the_root(&self) -> Vec<String> {
        self.entry.lock().refused_outside.drain().collect()
    }

    /// Makes the copies that [`prepare`](Self::prepare) has put off. Other changes go on meanwhile.
    pub fn copy_large_files(&self) {
        let _copying = self.copying.lock();
        let copies = mem::take(&mut self.entry.lock().keeper.large_copies);
        for copy in copies {
            let is_made = copy.make().is_ok();
            self.entry.lock().keeper.copy_has_ended(copy, is_made);
        }
    }

    /// As [`prepare`](Self::prepare) and then [`act`](Prepared::act), for a caller that can wait for a copy.
    pub fn change<T>(
        &self,
        steps: &[Step<'_>],
        may_discard: &dyn Fn(&str) -> io::Result<bool>,
        act: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.patiently(|| self.prepare(steps, may_discard))?.act(act)
    }

    /// For an undo or a draft that is applied. Neither discards anything, and an undo changes git's refs
    /// and index through git.
    pub(super) fn restore<T>(
        &self,
        fates: &[(String, Fate)],
        git_keys: &[Key],
        act: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let outcome =
            self.patiently(|| self.prepare_fates(fates, git_keys, &|_| Ok(false)))?.act(act);
        // Otherwise, after a crash, someone's later edit would pass for the undo's own work. Lines
        // that cannot be written now go with the next.
        let _ = self.entry.lock().note_all_after();
        outcome
    }

    fn patiently<'a>(
        &self,
        prepare: impl Fn() -> io::Result<Prepared<'a>>,
    ) -> io::Result<Prepared<'a>> {
        loop {
            match prepare() {
                Err(error) if Unkept::of(&error) == Some(&Unkept::BeingCopied) => {
                    self.copy_large_files()
                }
                prepared => return prepared,
            }
        }
    }

    /// Copies the file at `path`, which this has yet to change, and says where to.
    pub(super) fn keep_now(&self, path: &str) -> io::Result<PathBuf> {
        self.restore(&[(path.to_owned(), Fate::Overwritten)], &[], || Ok(()))?;
        self.entry.lock().newest_kept().ok_or(io::ErrorKind::NotFound.into())
    }

    /// Notes that an undo has been carried to its end.
    pub(super) fn mark_finished(&self) -> io::Result<()> {
        self.entry.lock().mark_finished()
    }

    /// The events to record now. Call it about twice a second: a change is due once its path has been
    /// quiet for two calls, so that most temporary files come and go unrecorded. It also puts the latest
    /// copies on the disk.
    ///
    /// It gives the same events until it hears that they are [recorded](Self::recorded).
    pub fn due(&self) -> io::Result<Vec<AuditEvent>> {
        self.sync();
        self.entry.lock().due()
    }

    /// As [`due`](Self::due), for an operation that has ended. There are none once all is recorded.
    pub fn remaining(&self) -> io::Result<Vec<AuditEvent>> {
        self.entry.lock().begin_recording(u64::MAX)
    }

    /// Takes in that the store has the events that were last given.
    pub fn recorded(&self) -> io::Result<()> {
        self.entry.lock().end_recording()
    }

    /// Closes the entry, as dropping it does, and tells what can be undone.
    pub fn finish(&self) -> io::Result<Option<Changed>> {
        Ok(self.close()?.and_then(|(journal, entry)| Changed::by(&journal, &entry)))
    }

    fn close(&self) -> io::Result<Option<(Journal, Entry)>> {
        let _no_copy_is_under_way = self.copying.lock();
        self.sync();
        self.entry.lock().finish()
    }

    fn sync(&self) {
        let unsynced = self.entry.lock().keeper.take_unsynced();
        unsynced.sync();
    }
}

impl Drop for EntryWriter {
    fn drop(&mut self) {
        // An entry that cannot be closed is left behind, as after a crash.
        let _ = self.close();
    }
}

impl fmt::Debug for EntryWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EntryWriter").finish_non_exhaustive()
    }
}

impl fmt::Debug for Prepared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").finish_non_exhaustive()
    }
}
