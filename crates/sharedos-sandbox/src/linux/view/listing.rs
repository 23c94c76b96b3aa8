//! What a folder is seen to hold.

use std::io;

use fuser::{FileHandle, FileType, FopenFlags, INodeNo};
use rustix::io::Errno;

use super::descriptors::{Descriptor, Opened};
use super::judge::Act;
use super::state::{State, spell};

pub(super) struct Listed {
    pub(super) number: INodeNo,
    pub(super) kind: FileType,
    pub(super) name: String,
}

impl State {
    /// Programs open a folder to work relative to it, so only reading it can be refused.
    pub(super) fn open_folder(&mut self, number: INodeNo) -> io::Result<Opened> {
        self.descriptors.require_room()?;
        if !self.judge.is_attached() {
            return Err(Errno::ACCESS.into());
        }
        let mut flags = FopenFlags::empty();
        if !self.nodes.get(number)?.is_unlinked {
            let folder = self.locate(number)?;
            // A cached listing is read with no further request, so this is when it is decided.
            if self.judge.could(Act::List, &folder.resource) {
                self.judge.require(Act::List, &folder.resource)?;
                let is_watched = !self.nodes.entry_lifetime(number).is_zero();
                let is_outdated = std::mem::take(&mut self.nodes.get_mut(number)?.is_outdated);
                flags.set(FopenFlags::FOPEN_CACHE_DIR, is_watched);
                flags.set(FopenFlags::FOPEN_KEEP_CACHE, is_watched && !is_outdated);
            }
        }
        Ok(Opened { handle: self.descriptors.add(Descriptor::Folder { entries: None }), flags })
    }

    /// The entries as they were when the process began to read them, so that deleting some does not
    /// make it miss others.
    pub(super) fn read_folder(
        &mut self,
        number: INodeNo,
        handle: FileHandle,
        is_from_start: bool,
    ) -> io::Result<&[Listed]> {
        let is_begun = matches!(
            self.descriptors.get_mut(handle),
            Some(Descriptor::Folder { entries: Some(_) })
        );
        let fresh = if is_from_start || !is_begun { Some(self.list(number)?) } else { None };
        let Some(Descriptor::Folder { entries }) = self.descriptors.get_mut(handle) else {
            return Err(Errno::BADF.into());
        };
        if fresh.is_some() {
            *entries = fresh;
        }
        Ok(entries.as_deref().unwrap_or_default())
    }

    /// Without `list`, a folder shows only the way to what is granted, and what git tracks.
    fn list(&mut self, number: INodeNo) -> io::Result<Vec<Listed>> {
        if !self.judge.is_attached() {
            return Err(Errno::ACCESS.into());
        }
        let folder = self.locate(number)?;
        let undecided = self.judge.undecided();
        let may_list = self.judge.could(Act::List, &folder.resource);
        let mut entries = Vec::new();
        for name in folder.held.names()? {
            let Some((segment, resource)) = spell(&folder.resource, &name) else { continue };
            let Some(file) = folder.held.below(segment.as_str())? else { continue };
            let Some(kind) = FileType::from_std(file.metadata.file_type()) else { continue };
            let is_listed = may_list
                || self.judge.leads_to_a_grant(&resource)
                || self.judge.keeps_name_for_git(&resource);
            if is_listed && self.judge.shows(&resource, &file.metadata) {
                let number = self.nodes.number_of(&file.metadata);
                entries.push(Listed { number, kind, name: segment.to_string() });
            }
        }
        self.judge.require_decided_since(undecided)?;
        if !may_list && entries.is_empty() {
            self.judge.require(Act::List, &folder.resource)?;
        }

        let above = self.nodes.get(number)?.names.first().map_or(number, |name| name.folder);
        let dots = [(number, "."), (above, "..")].map(|(number, name)| Listed {
            number,
            kind: FileType::Directory,
            name: name.to_owned(),
        });
        entries.splice(..0, dots);
        Ok(entries)
    }
}
