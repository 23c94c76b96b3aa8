//! Making, linking and removing names, and changing a file's attributes.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use fuser::{FileAttr, FileHandle, INodeNo, TimeOrNow};
use rustix::fs::{AtFlags, FileType, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;
use sharedos_files::journal::{DraftKind, NewDraft};
use sharedos_ports::{ResourcePath, ResourceRef};

use super::disk::HostFile;
use super::git_files::is_no_folder_of_git;
use super::judge::Act;
use super::lookup::Lookup;
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::{Dentry, Maker, Thread, spell};

/// What is to change about a file.
pub(super) struct NewAttributes {
    pub(super) mode: Option<u32>,
    pub(super) user: Option<u32>,
    pub(super) group: Option<u32>,
    pub(super) size: Option<u64>,
    pub(super) accessed: Option<TimeOrNow>,
    pub(super) modified: Option<TimeOrNow>,
    pub(super) handle: Option<FileHandle>,
    pub(super) thread: Thread,
}

impl State {
    pub(super) fn make_folder(&mut self, dentry: Dentry, mode: u32) -> io::Result<Lookup> {
        let made = self.make_folder_at(&dentry, mode)?;
        self.enter_new(dentry, made)
    }

    /// A folder is real wherever it can be, since what is made in it need not be protected.
    pub(super) fn make_folder_at(&mut self, dentry: &Dentry, mode: u32) -> io::Result<Seen> {
        let resource = &dentry.resource;
        // As with `files.create`, the right to make a file covers the folders above it.
        let mut purpose = resource.clone();
        if !self.judge.would(Act::Create, resource)? {
            purpose = self.judge.granted_below(Act::Create, resource)?.pop().unwrap_or(purpose);
        }
        let is_for_a_grant = purpose != *resource && dentry.layer.is_host();
        if is_for_a_grant || !self.drafts(&[Act::Create], dentry, None)? {
            let permit = self.judge.require(Act::Create, &purpose)?;
            return self.effects(permit)?.make_folder(dentry, mode).map(Seen::on_host);
        }

        let permit = self.judge.require_draft(Act::Create, resource)?;
        let beneath = self.see_beneath(dentry.host_folder(), resource)?;
        let is_absent =
            self.tree.overlay.draft(resource).map(|it| it.kind) == Some(DraftKind::Absence);
        match beneath {
            Sight::Shown(folder) if is_absent && folder.file.metadata.is_dir() => {
                self.discard_draft(&permit, resource).map(|()| folder)
            }
            Sight::Missing if !is_no_folder_of_git(resource) => {
                if is_absent {
                    self.discard_draft(&permit, resource)?;
                }
                self.effects(permit)?.make_folder(dentry, mode).map(Seen::on_host)
            }
            _ => Ok(self.make_draft(dentry, Act::Create, NewDraft::Folder)?.0),
        }
    }

    /// A FIFO or a socket works within the sandbox alone. The host sees only its name.
    pub(super) fn make_special(&mut self, dentry: Dentry, mode: u32) -> io::Result<Lookup> {
        let kind = FileType::from_raw_mode(mode);
        if !matches!(kind, FileType::Fifo | FileType::Socket | FileType::RegularFile) {
            return Err(Errno::PERM.into());
        }
        let made = if !self.drafts(&[Act::Create], &dentry, None)? {
            let permit = self.judge.require(Act::Create, &dentry.resource)?;
            Seen::on_host(self.effects(permit)?.make_special(&dentry, kind, mode)?)
        } else if kind == FileType::RegularFile {
            self.make_draft(&dentry, Act::Create, NewDraft::File(mode, &mut io::empty()))?.0
        } else {
            return Err(self.judge.refuse(Act::Create, &dentry.resource));
        };
        self.enter_new(dentry, made)
    }

    pub(super) fn make_symlink(&mut self, dentry: Dentry, target: &Path) -> io::Result<Lookup> {
        let acts = [self.judge.needed_for_link(&dentry.resource)?, vec![Act::Create]].concat();
        let made = if self.drafts(&acts, &dentry, None)? {
            self.make_draft(&dentry, Act::Create, NewDraft::Link(target))?.0
        } else {
            let permit = self.judge.require_link(&dentry.resource)?;
            Seen::on_host(self.effects(permit)?.make_symlink(&dentry, target)?)
        };
        self.enter_new(dentry, made)
    }

    fn enter_new(&mut self, mut dentry: Dentry, made: Seen) -> io::Result<Lookup> {
        // The host may have put another file there already, so this one is not known to be new.
        let lookup = self.enter_made(&mut dentry, made)?;
        let node = self.tree.nodes.get_mut(lookup.attributes.ino)?;
        node.is_own &= node.attributes.kind != fuser::FileType::RegularFile;
        Ok(lookup)
    }

    pub(super) fn enter_made(&mut self, dentry: &mut Dentry, mut made: Seen) -> io::Result<Lookup> {
        self.folder_changed(dentry)?;
        let nodes = &mut self.tree.nodes;
        // A node of this number can only be that of a file which is gone.
        let number = nodes.number_of(&made.file.metadata);
        if let Ok(earlier) = nodes.get_mut(number) {
            earlier.attributes.nlink = 0;
        }
        nodes.enter(&dentry.name, &mut made.file, made.layer)?;
        nodes.get_mut(number)?.is_own = true;
        self.describe(dentry.name.folder, number)
    }

    pub(super) fn folder_changed(&mut self, dentry: &mut Dentry) -> io::Result<()> {
        dentry.folder.refresh()?;
        self.tree.nodes.get_mut(dentry.name.folder)?.changed_by_process(&dentry.folder.metadata)
    }

    /// Whoever has the new name can read and write the file, so the old one must allow both.
    pub(super) fn link(&mut self, number: INodeNo, mut dentry: Dentry) -> io::Result<Lookup> {
        let mut found = self.tree.find(number)?;
        self.keep_links_together(&found.resource, &dentry.resource)?;
        // A draft has no hard links.
        if !found.layer.is_host()
            || self.needs_draft(Act::Replace, &found)?
            || self.drafts(&[Act::Create], &dentry, None)?
        {
            return Err(Errno::XDEV.into());
        }
        self.judge.require_read(&found)?;
        self.judge.require_change(&found, Act::Replace)?;
        let permit = if found.file.metadata.is_symlink() {
            self.judge.require_link(&dentry.resource)?
        } else {
            self.judge.require(Act::Create, &dentry.resource)?
        };
        self.effects(permit)?.link(&found.file, &dentry)?;

        self.folder_changed(&mut dentry)?;
        found.file.refresh()?;
        self.tree.nodes.get_mut(number)?.changed_by_process(&found.file.metadata)?;
        let number = self.tree.nodes.enter(&dentry.name, &mut found.file, Layer::Host)?;
        self.describe(dentry.name.folder, number)
    }

    pub(super) fn remove(&mut self, mut dentry: Dentry, is_folder: bool) -> io::Result<()> {
        let seen = self.visible_file(&dentry);
        let seen = seen.inspect_err(|_| self.judge.note_outage(Act::Delete, &dentry.resource))?;
        let seen = seen.ok_or(Errno::NOENT)?;
        if seen.file.metadata.is_dir() != is_folder {
            return Err(if is_folder { Errno::NOTDIR } else { Errno::ISDIR }.into());
        }
        self.remove_seen(&dentry, &seen)?;
        self.name_removed(&dentry, seen.file)?;
        self.folder_changed(&mut dentry)
    }

    pub(super) fn remove_seen(&mut self, dentry: &Dentry, seen: &Seen) -> io::Result<()> {
        let resource = &dentry.resource;
        let is_folder = seen.file.metadata.is_dir();
        let has_drafts = is_folder && self.tree.overlay.drafts_below(resource).next().is_some();
        let drafts = self.drafts(&[Act::Delete], dentry, Some(seen))?;
        if is_folder && (has_drafts || drafts) && !self.looks_empty(seen, resource)? {
            return Err(Errno::NOTEMPTY.into());
        }
        // An empty folder is really removed, as it is really made. One that only looks empty is not.
        let is_real_folder = is_folder && seen.layer.is_host();
        let keeps_files =
            is_real_folder && (has_drafts || drafts) && !seen.file.names()?.is_empty();
        if keeps_files || (drafts && !is_real_folder) {
            return self.draft_removal(dentry, seen);
        }
        let permit = match drafts {
            true => self.judge.require_draft(Act::Delete, resource)?,
            false => self.judge.require(Act::Delete, resource)?,
        };
        let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.effects(permit)?.remove(dentry, flags)
    }

    /// Whether the folder `seen` holds nothing, not even what is hidden, but for drafted absences.
    pub(super) fn looks_empty(&mut self, seen: &Seen, resource: &ResourceRef) -> io::Result<bool> {
        let host_folder = Some(&seen.file).filter(|_| seen.layer.is_host());
        for name in self.names_in((&seen.file, &seen.layer), resource)? {
            let Some((_, inner)) = spell(resource, &name) else { return Ok(false) };
            match self.see_in(host_folder, &inner)? {
                Sight::Missing => {}
                Sight::Hidden if host_folder.is_none() => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Refuses a name that the process may not know of.
    pub(super) fn visible_file(&mut self, dentry: &Dentry) -> io::Result<Option<Seen>> {
        match self.see_afresh(dentry)? {
            Sight::Hidden => Err(self.judge.refuse(Act::Delete, &dentry.resource)),
            sight => Ok(sight.shown()),
        }
    }

    /// As [`see`](Self::see), and brings the nodes up to date with what is seen.
    pub(super) fn see_afresh(&mut self, dentry: &Dentry) -> io::Result<Sight> {
        let sight = self.see(dentry)?;
        let Sight::Shown(Seen { file, .. }) = &sight else { return Ok(sight) };
        let nodes = &mut self.tree.nodes;
        let number = nodes.known(&file.metadata);
        if let Some(number) = number {
            nodes.get_mut(number)?.observe(&file.metadata)?;
        }
        if nodes.child(&dentry.name) != number {
            nodes.lose_name(&dentry.name);
        }
        Ok(sight)
    }

    pub(super) fn name_removed(&mut self, dentry: &Dentry, mut file: HostFile) -> io::Result<()> {
        let Some(node) = self.tree.nodes.remove_name(&dentry.name) else { return Ok(()) };
        file.refresh()?;
        node.is_unlinked = node.names.is_empty();
        node.changed_by_process(&file.metadata)
    }

    /// No hard link may cross the edge of a direct folder, where a write to it would not be decided.
    /// Programs take `EXDEV` as their cue to copy.
    pub(super) fn keep_links_together(
        &self,
        from: &ResourceRef,
        to: &ResourceRef,
    ) -> io::Result<()> {
        let parts =
            |folder: &ResourcePath| from.path.starts_with(folder) != to.path.starts_with(folder);
        if self.direct.iter().any(parts) { Err(Errno::XDEV.into()) } else { Ok(()) }
    }

    pub(super) fn set_attributes(
        &mut self,
        number: INodeNo,
        new: &NewAttributes,
    ) -> io::Result<()> {
        let mut found = match (new.size, new.handle) {
            (_, Some(handle)) => self.tree.find_open(handle)?,
            (Some(_), None) => self.find_to_open(number, OFlags::TRUNC, new.thread)?,
            (None, None) => self.find_visible(number)?,
        };
        // `fchmod` and `futimens` do not say which descriptor they came through.
        if new.size.is_none() && self.is_being_made(number) {
            found.maker = Maker::Descriptor;
        }
        if changes_owner(&self.tree.nodes.get(number)?.attributes, new) {
            return Err(Errno::PERM.into());
        }
        // Package managers set modes that are already so, on files that are linked from a store.
        let mode = new.mode.filter(|mode| (mode ^ found.file.metadata.mode()) & 0o7777 != 0);
        let sets_times = new.accessed.is_some() || new.modified.is_some();
        let is_change = mode.is_some() || new.size.is_some() || sets_times;
        let permit = if is_change && self.needs_draft(Act::Replace, &found)? {
            if found.file.metadata.is_file() {
                return Err(self.copy_to_draft(Act::Replace, found)?);
            }
            // A protected folder or link stays as it is, unless the process has just made it.
            let permit = self.judge.require_draft(Act::Replace, &found.resource)?;
            Some(permit).filter(|_| found.maker != Maker::Other && found.layer.is_host())
        } else if mode.is_some() || new.size.is_some() {
            Some(self.judge.require_write(&found, Act::Replace)?)
        } else {
            sets_times.then(|| self.judge.require_change(&found, Act::Replace)).transpose()?
        };

        if let Some(permit) = permit {
            let _draft_lock = self.hold_draft(&mut found)?;
            let effects = self.effects(permit)?;
            if let Some(mode) = mode {
                effects.set_mode(&found, mode)?;
            }
            if let Some(size) = new.size {
                let file = match new.handle {
                    Some(handle) => self.tree.descriptors.file(handle)?,
                    None => &effects.open(&found, OFlags::WRONLY)?.into(),
                };
                effects.alter(&found, || file.set_len(size))?;
            }
            if sets_times {
                let times = Timestamps {
                    last_access: timespec(new.accessed)?,
                    last_modification: timespec(new.modified)?,
                };
                effects.set_times(&found, &times)?;
            }
        }
        found.file.refresh()?;
        self.tree.nodes.get_mut(number)?.changed_by_process(&found.file.metadata)
    }

    /// Whether the descriptor that made the file is still open.
    fn is_being_made(&self, number: INodeNo) -> bool {
        self.tree.open_descriptors(number).any(|descriptor| descriptor.made_the_file)
    }
}

fn changes_owner(file: &FileAttr, new: &NewAttributes) -> bool {
    new.user.is_some_and(|user| user != file.uid)
        || new.group.is_some_and(|group| group != file.gid)
}

fn timespec(time: Option<TimeOrNow>) -> io::Result<Timespec> {
    let exact = match time {
        None => return Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
        Some(TimeOrNow::Now) => return Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
        Some(TimeOrNow::SpecificTime(time)) => match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Timespec::try_from(after),
            Err(before) => Timespec::try_from(before.duration()).map(|before| -before),
        },
    };
    Ok(exact.map_err(|_| Errno::INVAL)?)
}
