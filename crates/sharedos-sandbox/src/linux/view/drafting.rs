//! Sends a change to a draft, where only rules that draft refuse it.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::OFlags;
use rustix::io::Errno;
use sharedos_files::journal::{DraftLock, NewDraft, Origin};
use sharedos_kernel::Permit;
use sharedos_ports::ResourceRef;

use super::disk::relative;
use super::judge::{Act, all};
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::{Dentry, Found};

/// What a draft takes the place of, and where its content came from.
#[derive(Default)]
pub(super) struct Provenance<'a> {
    pub(super) replaces: Option<&'a Seen>,
    pub(super) moved_from: Option<&'a ResourceRef>,
}

impl State {
    /// Whether `acts` on `dentry`, where the process sees `seen`, go to a draft. If not, they are for
    /// the host's folder, and still to be decided.
    pub(super) fn drafts(
        &self,
        acts: &[Act],
        dentry: &Dentry,
        seen: Option<&Seen>,
    ) -> io::Result<bool> {
        let resource = &dentry.resource;
        let is_on_host = dentry.layer.is_host()
            && seen.is_none_or(|it| it.layer.is_host())
            && self.tree.overlay.draft(resource).is_none();
        let would = || all(acts, |act| self.judge.would(*act, resource));
        self.choose(acts, resource, is_on_host, would)
    }

    fn choose(
        &self,
        acts: &[Act],
        resource: &ResourceRef,
        is_on_host: bool,
        would: impl FnOnce() -> io::Result<bool>,
    ) -> io::Result<bool> {
        let act = *acts.last().ok_or(Errno::INVAL)?;
        let drafts = || {
            Ok(self.tree.overlay.takes_drafts()
                && !(is_on_host && would()?)
                && all(acts, |act| self.judge.would_draft(*act, resource))?)
        };
        match drafts().inspect_err(|_: &io::Error| self.judge.note_outage(act, resource))? {
            false if !is_on_host => {
                self.judge.require(act, resource)?;
                Err(self.judge.refuse(act, resource))
            }
            drafts => Ok(drafts),
        }
    }

    /// Whether `act` on `found` goes to a draft that has yet to be made.
    pub(super) fn needs_draft(&self, act: Act, found: &Found) -> io::Result<bool> {
        // With several names, there is no telling which is meant.
        if found.layer.is_draft() || found.is_deleted || !found.other_resources.is_empty() {
            return Ok(false);
        }
        let would = || self.judge.would_change(found, act);
        self.choose(&[act], &found.resource, found.layer.is_host(), would)
    }

    /// Drafts the regular file `found`, starting from what the process may read of it. The draft is
    /// another node, so the error given has the operating system look the name up and try again.
    pub(super) fn copy_to_draft(&mut self, act: Act, found: Found) -> io::Result<io::Error> {
        let permit = self.judge.require_draft(act, &found.resource)?;
        let mode = found.file.metadata.mode();
        let seen = Seen { file: found.file, layer: found.layer };
        let mut content: Box<dyn io::Read> = match self.open_if_readable(&seen, &found.resource)? {
            Some(file) => Box::new(file),
            None => Box::new(io::empty()),
        };
        let provenance = Provenance { replaces: Some(&seen), moved_from: None };
        // Another command of the session may have drafted it a moment ago.
        self.tree.overlay.reload_at(&relative(&found.resource.path))?;
        if self.tree.overlay.draft(&found.resource).is_none() {
            let new = NewDraft::File(mode, &mut content);
            drop(self.put_draft(&permit, &found.resource, new, provenance)?);
        }
        Ok(Errno::STALE.into())
    }

    /// Drafts something new at `dentry`, which must be free.
    pub(super) fn make_draft(
        &mut self,
        dentry: &Dentry,
        act: Act,
        new: NewDraft<'_>,
    ) -> io::Result<(Seen, DraftLock)> {
        let permit = self.judge.require_draft(act, &dentry.resource)?;
        self.tree.overlay.reload_at(&relative(&dentry.resource.path))?;
        if let Sight::Shown(_) = self.see(dentry)? {
            return Err(Errno::EXIST.into());
        }
        let lock = self.put_draft(&permit, &dentry.resource, new, Provenance::default())?;
        let layer = Layer::Draft(dentry.resource.clone());
        let file = self.tree.overlay.file(&layer)?.ok_or(Errno::NOENT)?;
        Ok((Seen { file, layer }, lock))
    }

    /// Has the process see nothing at `dentry`, where it saw `seen`.
    pub(super) fn draft_removal(&mut self, dentry: &Dentry, seen: &Seen) -> io::Result<()> {
        let resource = &dentry.resource;
        let permit = self.judge.require_draft(Act::Delete, resource)?;
        // An absence is needed only to cover something.
        if self.see_beneath(dentry.host_folder(), resource).is_ok_and(|it| it.shown().is_some()) {
            let provenance = Provenance { replaces: Some(seen), moved_from: None };
            self.put_draft(&permit, resource, NewDraft::Absence, provenance).map(drop)
        } else {
            self.discard_draft(&permit, resource)
        }
    }

    pub(super) fn put_draft(
        &mut self,
        _: &Permit,
        resource: &ResourceRef,
        new: NewDraft<'_>,
        provenance: Provenance<'_>,
    ) -> io::Result<DraftLock> {
        let replaced = provenance.replaces.map(|seen| self.open_if_readable(seen, resource));
        let origin = Origin {
            operation_id: self.entry()?.operation_id(),
            is_hidden: !self.judge.would(Act::Read, resource)?,
            moved_from: provenance.moved_from.map(|from| relative(&from.path)),
            seen: replaced.transpose()?.flatten(),
        };
        let (store, path) = (self.tree.overlay.store()?, relative(&resource.path));
        let lock = store.hold(&path)?;
        store.put(&path, new, origin)?;
        self.tree.overlay.reload_at(&path).map(|()| lock)
    }

    pub(super) fn discard_draft(&mut self, _: &Permit, resource: &ResourceRef) -> io::Result<()> {
        let (store, path) = (self.tree.overlay.store()?, relative(&resource.path));
        let _lock = store.hold(&path)?;
        store.discard(&path)?;
        self.tree.overlay.reload_at(&path)
    }

    /// Keeps `found`, if it is a draft, from being applied or dropped while the process changes it.
    pub(super) fn hold_draft(&mut self, found: &mut Found) -> io::Result<Option<DraftLock>> {
        if !found.layer.is_draft() || found.is_deleted {
            return Ok(None);
        }
        let (store, path) = (self.tree.overlay.store()?, relative(&found.resource.path));
        let lock = store.hold(&path)?;
        found.file.refresh()?;
        let draft = store.get(&path)?.filter(|_| found.file.metadata.nlink() > 0);
        store.touch(&draft.ok_or(Errno::STALE)?, self.entry()?.operation_id())?;
        Ok(Some(lock))
    }

    /// Nothing is charged or raised, since whatever reads the copy is decided under the same name.
    fn open_if_readable(&self, seen: &Seen, resource: &ResourceRef) -> io::Result<Option<File>> {
        let is_readable =
            seen.file.metadata.is_file() && self.judge.may_read(&seen.layer, resource)?;
        is_readable.then(|| seen.file.open(OFlags::RDONLY)).transpose()
    }
}
