//! Making, linking, renaming and removing names, and changing a file's attributes.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use fuser::{FileAttr, FileHandle, INodeNo, TimeOrNow};
use rustix::fs::{
    AtFlags, FileType, OFlags, RenameFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT,
};
use rustix::io::Errno;
use sharedos_kernel::Permit;
use sharedos_ports::{ResourcePath, ResourceRef};

use super::disk::HostFile;
use super::judge::{Act, first};
use super::lookup::Lookup;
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

/// What it takes to move a file and all that it holds.
#[derive(Default)]
struct MovePlan {
    needs: Vec<(Act, ResourceRef)>,
    /// The old and the new name of each.
    moves: Vec<(ResourceRef, ResourceRef)>,
}

impl State {
    pub(super) fn make_folder(&mut self, dentry: Dentry, mode: u32) -> io::Result<Lookup> {
        // As with `files.create`, the right to make a file covers the folders above it.
        let mut purpose = dentry.resource.clone();
        if !self.judge.would(Act::Create, &purpose)? {
            purpose = self.judge.granted_below(Act::Create, &purpose)?.pop().unwrap_or(purpose);
        }
        let permit = self.judge.require(Act::Create, &purpose)?;
        let made = self.effects(permit)?.make_folder(&dentry, mode)?;
        self.enter_new(dentry, made)
    }

    /// A FIFO or a socket works within the sandbox alone. The host sees only its name.
    pub(super) fn make_special(&mut self, dentry: Dentry, mode: u32) -> io::Result<Lookup> {
        let kind = FileType::from_raw_mode(mode);
        if !matches!(kind, FileType::Fifo | FileType::Socket | FileType::RegularFile) {
            return Err(Errno::PERM.into());
        }
        let permit = self.judge.require(Act::Create, &dentry.resource)?;
        let made = self.effects(permit)?.make_special(&dentry, kind, mode)?;
        self.enter_new(dentry, made)
    }

    pub(super) fn make_symlink(&mut self, dentry: Dentry, target: &Path) -> io::Result<Lookup> {
        let permit = self.judge.require_link(&dentry.resource)?;
        let made = self.effects(permit)?.make_symlink(&dentry, target)?;
        self.enter_new(dentry, made)
    }

    fn enter_new(&mut self, mut dentry: Dentry, made: HostFile) -> io::Result<Lookup> {
        // The host may have put another file there already, so this one is not known to be new.
        let lookup = self.enter_made(&mut dentry, made)?;
        let node = self.tree.nodes.get_mut(lookup.attributes.ino)?;
        node.is_own &= node.attributes.kind != fuser::FileType::RegularFile;
        Ok(lookup)
    }

    pub(super) fn enter_made(
        &mut self,
        dentry: &mut Dentry,
        mut made: HostFile,
    ) -> io::Result<Lookup> {
        self.folder_changed(dentry)?;
        let nodes = &mut self.tree.nodes;
        // A node of this number can only be that of a file which is gone.
        let number = nodes.number_of(&made.metadata);
        if let Ok(earlier) = nodes.get_mut(number) {
            earlier.attributes.nlink = 0;
        }
        nodes.enter(&dentry.name, &mut made)?;
        nodes.get_mut(number)?.is_own = true;
        self.describe(dentry.name.folder, number)
    }

    fn folder_changed(&mut self, dentry: &mut Dentry) -> io::Result<()> {
        dentry.folder.refresh()?;
        self.tree.nodes.get_mut(dentry.name.folder)?.changed_by_process(&dentry.folder.metadata)
    }

    /// Whoever has the new name can read and write the file, so the old one must allow both.
    pub(super) fn link(&mut self, number: INodeNo, mut dentry: Dentry) -> io::Result<Lookup> {
        self.stand_ins.refuse(number)?;
        let mut found = self.tree.find(number)?;
        self.keep_links_together(&found.resource, &dentry.resource)?;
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
        let number = self.tree.nodes.enter(&dentry.name, &mut found.file)?;
        self.describe(dentry.name.folder, number)
    }

    pub(super) fn remove(&mut self, mut dentry: Dentry, flags: AtFlags) -> io::Result<()> {
        let permit = self.judge.require(Act::Delete, &dentry.resource)?;
        let file = self.visible_file(&dentry)?.ok_or(Errno::NOENT)?;
        self.effects(permit)?.remove(&dentry, flags)?;
        self.name_removed(&dentry, file)?;
        self.folder_changed(&mut dentry)
    }

    /// Refuses a name that leads to something which the process may not know of.
    fn visible_file(&mut self, dentry: &Dentry) -> io::Result<Option<HostFile>> {
        let Some(file) = dentry.file()? else { return Ok(None) };
        if !self.judge.shows(&dentry.resource, &file.metadata)? {
            return Err(Errno::ACCESS.into());
        }
        let nodes = &mut self.tree.nodes;
        let number = nodes.known(&file.metadata);
        if let Some(number) = number {
            nodes.get_mut(number)?.observe(&file.metadata)?;
        }
        if nodes.child(&dentry.name) != number {
            nodes.lose_name(&dentry.name);
        }
        Ok(Some(file))
    }

    fn name_removed(&mut self, dentry: &Dentry, mut file: HostFile) -> io::Result<()> {
        let Some(node) = self.tree.nodes.remove_name(&dentry.name) else { return Ok(()) };
        file.refresh()?;
        node.is_unlinked = node.names.is_empty();
        node.changed_by_process(&file.metadata)
    }

    pub(super) fn rename(
        &mut self,
        mut from: Dentry,
        mut to: Dentry,
        flags: RenameFlags,
    ) -> io::Result<()> {
        if !RenameFlags::NOREPLACE.contains(flags) {
            return Err(Errno::INVAL.into());
        }
        let mut moved = self.visible_file(&from)?.ok_or(Errno::NOENT)?;
        // A hidden name is refused as a missing one would be, so the refusal does not tell which.
        let replaced = self.visible_file(&to);
        let arrival = if matches!(replaced, Ok(Some(_))) { Act::Replace } else { Act::Create };
        let mut plan = MovePlan::default();
        self.plan_move(&moved, &from.resource, &to.resource, arrival, &mut plan)?;
        let permit = self.require_all(&plan.needs)?;
        let replaced = replaced?;
        self.effects(permit)?.rename(
            (&from, &to),
            &plan.moves,
            &self.direct,
            flags,
            replaced.is_some(),
        )?;

        if let Some(replaced) = replaced {
            self.name_removed(&to, replaced)?;
        }
        self.tree.nodes.remove_name(&from.name);
        if let Some(number) = self.tree.nodes.known(&moved.metadata) {
            self.tree.nodes.add_name(&to.name, number);
            moved.refresh()?;
            self.tree.nodes.get_mut(number)?.changed_by_process(&moved.metadata)?;
        }
        self.folder_changed(&mut from)?;
        self.folder_changed(&mut to)
    }

    /// Decides on all of `needs`. A refusal comes before any of the rest is charged or recorded.
    fn require_all(&self, needs: &[(Act, ResourceRef)]) -> io::Result<Permit> {
        let refused = first(needs, |(act, resource)| Ok(!self.judge.would(*act, resource)?))?;
        let mut permit = Err(Errno::INVAL.into());
        for (act, resource) in refused.into_iter().chain(needs) {
            permit = self.judge.require(*act, resource);
            if permit.is_err() {
                needs.iter().for_each(|(act, resource)| self.judge.ask_about(*act, resource));
                break;
            }
        }
        permit
    }

    /// Adds what it takes to move `file` and all that it holds. Without `read`, a file could be moved
    /// to where the process may read it.
    fn plan_move(
        &mut self,
        file: &HostFile,
        from: &ResourceRef,
        to: &ResourceRef,
        arrival: Act,
        plan: &mut MovePlan,
    ) -> io::Result<()> {
        if !file.metadata.is_dir() && file.metadata.nlink() > 1 {
            self.keep_links_together(from, to)?;
        }
        let MovePlan { needs, moves } = plan;
        moves.push((from.clone(), to.clone()));
        needs.push((Act::Read, from.clone()));
        needs.push((Act::Delete, from.clone()));
        needs.push((arrival, to.clone()));
        if file.metadata.is_symlink() {
            needs.extend(self.judge.needed_for_link(to)?.into_iter().map(|act| (act, to.clone())));
        }
        if !file.metadata.is_dir() {
            return Ok(());
        }
        for name in file.names()? {
            let (segment, entry_from) = spell(from, &name).ok_or(Errno::ACCESS)?;
            let (_, entry_to) = spell(to, &name).ok_or(Errno::ACCESS)?;
            let Some(entry) = file.below(segment.as_str())? else { continue };
            // The process is told what it was refused, so the refusal names only the folder.
            if !self.judge.shows(&entry_from, &entry.metadata)? {
                return Err(self.judge.refuse(Act::Delete, from));
            }
            self.plan_move(&entry, &entry_from, &entry_to, Act::Create, plan)?;
        }
        Ok(())
    }

    /// No hard link may cross the edge of a direct folder, where a write to it would not be decided.
    /// Programs take `EXDEV` as their cue to copy.
    fn keep_links_together(&self, from: &ResourceRef, to: &ResourceRef) -> io::Result<()> {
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
            (Some(_), None) => self.find_to_open(number, new.thread)?,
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
        let permit = if mode.is_some() || new.size.is_some() {
            Some(self.judge.require_write(&found, Act::Replace)?)
        } else {
            sets_times.then(|| self.judge.require_change(&found, Act::Replace)).transpose()?
        };

        if let Some(permit) = permit {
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
