//! Which names a process may know of.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::FileTypeExt;

use fuser::FileAttr;
use sharedos_ports::{ResourcePath, ResourceRef, Segment};

use super::{Act, FILES, Judge, any};
use crate::linux::pause::known;
use crate::linux::view::tracked::Tracking;

impl Judge {
    pub(in crate::linux::view) fn leads_to_a_grant(
        &self,
        resource: &ResourceRef,
    ) -> io::Result<bool> {
        any(Act::ALL, |act| Ok(!self.granted_below(act, resource)?.is_empty()))
    }

    /// Whether the process may learn that nothing is at `resource`.
    pub(in crate::linux::view) fn may_name(&self, resource: &ResourceRef) -> io::Result<bool> {
        any(Act::ALL, |act| self.would(act, resource))
    }

    /// Whether the process may learn that `file` is at `resource`.
    pub(in crate::linux::view) fn shows(
        &mut self,
        resource: &ResourceRef,
        file: &Metadata,
    ) -> io::Result<bool> {
        let is_device = file.file_type().is_block_device() || file.file_type().is_char_device();
        if is_device || self.own_files.is_never_visible(resource) {
            return Ok(false);
        }
        if self.own_files.is_read_only(resource) {
            let may_know = self.may_name(resource)? || self.may_read_index()?;
            return Ok(may_know && self.tracking(resource) >= Tracking::Recent);
        }
        if self.may_name(resource)? {
            return Ok(!self.own_files.protects(file));
        }
        Ok((file.is_dir() && self.would_reach(resource)?) || self.keeps_name_for_git(resource)?)
    }

    fn would_reach(&self, resource: &ResourceRef) -> io::Result<bool> {
        let Some(process) = self.process() else { return Ok(false) };
        any(Act::ALL, |act| known(process.would_reach(&act.action(), resource)))
    }

    /// Git would commit the deletion of a tracked file that it could not see. If the index holds
    /// the file's `stat`, whoever may read the index learns little from the file's own.
    pub(in crate::linux::view) fn keeps_name_for_git(
        &mut self,
        resource: &ResourceRef,
    ) -> io::Result<bool> {
        Ok(self.may_read_index()? && self.tracking(resource) == Tracking::Unchanged)
    }

    /// Whether git might take the absence of `resource` for a deletion.
    pub(in crate::linux::view) fn would_be_missed_by_git(
        &mut self,
        resource: &ResourceRef,
    ) -> io::Result<bool> {
        Ok(self.may_read_index()? && self.tracking(resource) != Tracking::Untracked)
    }

    /// How git last saw a file that it [would miss](Self::would_be_missed_by_git).
    pub(in crate::linux::view) fn as_indexed(
        &self,
        resource: &ResourceRef,
        like: FileAttr,
    ) -> Option<FileAttr> {
        self.tracked.as_ref()?.as_indexed(&resource.path, like)
    }

    fn may_read_index(&self) -> io::Result<bool> {
        let index = ResourcePath::from([Segment::literal(".git"), Segment::literal("index")]);
        self.would(Act::Read, &ResourceRef::new(FILES, index))
    }

    fn tracking(&mut self, resource: &ResourceRef) -> Tracking {
        self.tracked.as_mut().map_or(Tracking::Untracked, |it| it.tracking(&resource.path))
    }
}
