//! Making, linking, renaming and removing names, and changing a file's attributes.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use fuser::{FileHandle, INodeNo, TimeOrNow};
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT,
};
use rustix::io::Errno;
use sharedos_ports::ResourceRef;

use super::disk::Held;
use super::judge::Act;
use super::state::{Entry, Place, State, spell};

/// What is to change about a file.
pub(super) struct NewAttributes {
    pub(super) mode: Option<u32>,
    pub(super) user: Option<u32>,
    pub(super) group: Option<u32>,
    pub(super) size: Option<u64>,
    pub(super) accessed: Option<TimeOrNow>,
    pub(super) modified: Option<TimeOrNow>,
    pub(super) handle: Option<FileHandle>,
}

impl State {
    pub(super) fn make_folder(&mut self, place: Place, mode: u32) -> io::Result<Entry> {
        // As with `files.create`, the right to make a file covers the folders above it.
        let mut purpose = place.resource.clone();
        if !self.judge.could(Act::Create, &purpose) {
            purpose = self.judge.granted_below(Act::Create, &purpose).pop().unwrap_or(purpose);
        }
        self.judge.require(Act::Create, &purpose)?;
        rustix::fs::mkdirat(
            &place.folder.handle,
            place.text(),
            Mode::from_raw_mode(mode & 0o1777),
        )?;
        self.enter_occupant(place)
    }

    /// A FIFO or a socket works within the sandbox alone. The host sees only its name.
    pub(super) fn make_special(&mut self, place: Place, mode: u32) -> io::Result<Entry> {
        let kind = FileType::from_raw_mode(mode);
        if !matches!(kind, FileType::Fifo | FileType::Socket | FileType::RegularFile) {
            return Err(Errno::PERM.into());
        }
        self.judge.require(Act::Create, &place.resource)?;
        let mode = Mode::from_raw_mode(mode & 0o777);
        rustix::fs::mknodat(&place.folder.handle, place.text(), kind, mode, 0)?;
        self.enter_occupant(place)
    }

    pub(super) fn make_symlink(&mut self, place: Place, target: &Path) -> io::Result<Entry> {
        self.judge.require_room_for_link(&place.resource)?;
        self.judge.require(Act::Create, &place.resource)?;
        rustix::fs::symlinkat(target, &place.folder.handle, place.text())?;
        self.enter_occupant(place)
    }

    fn enter_occupant(&mut self, mut place: Place) -> io::Result<Entry> {
        let made = place.occupant()?.ok_or(Errno::NOENT)?;
        // The host may have put another file there already, so this one is not known to be new.
        let entry = self.enter_made(&mut place, made)?;
        let node = self.nodes.get_mut(entry.attributes.ino)?;
        node.is_own &= node.attributes.kind != fuser::FileType::RegularFile;
        Ok(entry)
    }

    pub(super) fn enter_made(&mut self, place: &mut Place, mut made: Held) -> io::Result<Entry> {
        self.folder_changed(place)?;
        // A node of this number can only be that of a file which is gone.
        let number = self.nodes.number_of(&made.metadata);
        if let Ok(earlier) = self.nodes.get_mut(number) {
            earlier.attributes.nlink = 0;
        }
        self.nodes.enter(&place.name, &mut made)?;
        let node = self.nodes.get_mut(number)?;
        node.is_own = true;
        node.expects_echo = true;
        self.entry(place.name.folder, number)
    }

    fn folder_changed(&mut self, place: &mut Place) -> io::Result<()> {
        place.folder.refresh()?;
        self.nodes.get_mut(place.name.folder)?.changed_by_process(&place.folder.metadata)
    }

    /// Whoever has the new name can read and write the file, so the old one must allow both.
    pub(super) fn link(&mut self, number: INodeNo, mut place: Place) -> io::Result<Entry> {
        let mut file = self.locate(number)?;
        self.require_read(&file)?;
        self.require_change(&file, Act::Replace)?;
        if file.held.metadata.is_symlink() {
            self.judge.require_room_for_link(&place.resource)?;
        }
        self.judge.require(Act::Create, &place.resource)?;
        // What is followed is the entry in `/proc`, which leads to the held file and no further.
        let follow = AtFlags::SYMLINK_FOLLOW;
        rustix::fs::linkat(CWD, file.held.path(), &place.folder.handle, place.text(), follow)?;

        self.folder_changed(&mut place)?;
        file.held.refresh()?;
        self.nodes.get_mut(number)?.changed_by_process(&file.held.metadata)?;
        let number = self.nodes.enter(&place.name, &mut file.held)?;
        self.entry(place.name.folder, number)
    }

    pub(super) fn remove(&mut self, mut place: Place, flags: AtFlags) -> io::Result<()> {
        self.judge.require(Act::Delete, &place.resource)?;
        let file = self.visible_occupant(&place)?.ok_or(Errno::NOENT)?;
        rustix::fs::unlinkat(&place.folder.handle, place.text(), flags)?;
        self.name_lost(&place, file)?;
        self.folder_changed(&mut place)
    }

    /// Refuses a place that holds something which the process may not know of.
    fn visible_occupant(&mut self, place: &Place) -> io::Result<Option<Held>> {
        let Some(file) = place.occupant()? else { return Ok(None) };
        if !self.judge.shows(&place.resource, &file.metadata) {
            return Err(Errno::ACCESS.into());
        }
        if let Some(number) = self.nodes.known(&file.metadata) {
            self.nodes.get_mut(number)?.observe(&file.metadata)?;
        }
        Ok(Some(file))
    }

    fn name_lost(&mut self, place: &Place, mut file: Held) -> io::Result<()> {
        self.nodes.mark_absent(&place.name);
        let Some(number) = self.nodes.known(&file.metadata) else { return Ok(()) };
        file.refresh()?;
        let node = self.nodes.get_mut(number)?;
        node.is_unlinked = node.names.is_empty();
        node.last_resource = Some(place.resource.clone());
        node.changed_by_process(&file.metadata)
    }

    pub(super) fn rename(
        &mut self,
        mut from: Place,
        mut to: Place,
        mut flags: RenameFlags,
    ) -> io::Result<()> {
        if !RenameFlags::NOREPLACE.contains(flags) {
            return Err(Errno::INVAL.into());
        }
        let mut moved = self.visible_occupant(&from)?.ok_or(Errno::NOENT)?;
        // A hidden name is refused as a missing one would be, so the refusal does not tell which.
        let replaced = self.visible_occupant(&to);
        let arrival = if matches!(replaced, Ok(Some(_))) { Act::Replace } else { Act::Create };
        let mut needs = Vec::new();
        self.plan_move(&moved, &from.resource, &to.resource, arrival, &mut needs)?;
        // The first refusal comes before any of the rest is charged or recorded.
        needs.sort_by_cached_key(|(act, resource)| self.judge.could(*act, resource));
        for (act, resource) in &needs {
            if let Err(refusal) = self.judge.require(*act, resource) {
                needs.iter().for_each(|(act, resource)| self.judge.ask_about(*act, resource));
                return Err(refusal);
            }
        }
        let replaced = replaced?;

        flags.set(RenameFlags::NOREPLACE, replaced.is_none() || !flags.is_empty());
        let (source, target) = (&from.folder.handle, &to.folder.handle);
        match rustix::fs::renameat_with(source, from.text(), target, to.text(), flags) {
            // NFS and many FUSE file systems take no flags.
            Err(Errno::INVAL) if replaced.is_none() => {
                rustix::fs::renameat(source, from.text(), target, to.text())?;
            }
            renamed => renamed?,
        }

        if let Some(replaced) = replaced {
            self.name_lost(&to, replaced)?;
        }
        self.nodes.mark_absent(&from.name);
        if let Some(number) = self.nodes.known(&moved.metadata) {
            self.nodes.add_name(&to.name, number);
            moved.refresh()?;
            let node = self.nodes.get_mut(number)?;
            node.last_resource = Some(to.resource.clone());
            node.changed_by_process(&moved.metadata)?;
        }
        self.folder_changed(&mut from)?;
        self.folder_changed(&mut to)
    }

    /// Adds what it takes to move `file` and all that it holds. Without `read`, a file could be moved
    /// to where the process may read it.
    fn plan_move(
        &mut self,
        file: &Held,
        from: &ResourceRef,
        to: &ResourceRef,
        arrival: Act,
        needs: &mut Vec<(Act, ResourceRef)>,
    ) -> io::Result<()> {
        needs.push((Act::Read, from.clone()));
        needs.push((Act::Delete, from.clone()));
        needs.push((arrival, to.clone()));
        if file.metadata.is_symlink() {
            self.judge.require_room_for_link(to)?;
        }
        if !file.metadata.is_dir() {
            return Ok(());
        }
        for name in file.names()? {
            let (segment, entry_from) = spell(from, &name).ok_or(Errno::ACCESS)?;
            let (_, entry_to) = spell(to, &name).ok_or(Errno::ACCESS)?;
            let Some(entry) = file.below(segment.as_str())? else { continue };
            // The process is told what it was refused, so the refusal names only the folder.
            if !self.judge.shows(&entry_from, &entry.metadata) {
                return Err(self.judge.refuse(Act::Delete, from));
            }
            self.plan_move(&entry, &entry_from, &entry_to, Act::Create, needs)?;
        }
        Ok(())
    }

    pub(super) fn set_attributes(
        &mut self,
        number: INodeNo,
        new: &NewAttributes,
    ) -> io::Result<()> {
        let mut file = self.locate_visible(number)?;
        if changes_owner(&file.held.metadata, new) {
            return Err(Errno::PERM.into());
        }
        // Package managers set modes that are already so, on files that are linked from a store.
        let mode = new.mode.filter(|mode| (mode ^ file.held.metadata.mode()) & 0o7777 != 0);
        let sets_times = new.accessed.is_some() || new.modified.is_some();
        if mode.is_some() || new.size.is_some() {
            self.require_write(&file, Act::Replace)?;
        } else if sets_times {
            self.require_change(&file, Act::Replace)?;
        }

        if let Some(mode) = mode {
            file.held.set_mode(mode)?;
        }
        match (new.size, new.handle) {
            (Some(size), Some(handle)) => self.descriptors.file(handle)?.set_len(size)?,
            (Some(size), None) => file.held.open(OFlags::WRONLY)?.set_len(size)?,
            (None, _) => {}
        }
        if sets_times {
            let times = Timestamps {
                last_access: timespec(new.accessed)?,
                last_modification: timespec(new.modified)?,
            };
            rustix::fs::utimensat(CWD, file.held.path(), &times, AtFlags::empty())?;
        }
        file.held.refresh()?;
        self.nodes.get_mut(number)?.changed_by_process(&file.held.metadata)
    }
}

fn changes_owner(file: &Metadata, new: &NewAttributes) -> bool {
    new.user.is_some_and(|user| user != file.uid())
        || new.group.is_some_and(|group| group != file.gid())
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
