//! Which names a process may know of.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::FileTypeExt;

use sharedos_ports::ResourceRef;

use super::{Act, Judge, all, any};
use crate::linux::pause::known;
use crate::linux::view::overlay::Layer;
use crate::linux::view::tree::Found;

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

    /// Whether the process may learn that the host's `file` is at `resource`.
    pub(in crate::linux::view) fn shows(
        &self,
        resource: &ResourceRef,
        file: &Metadata,
    ) -> io::Result<bool> {
        if file.file_type().is_block_device() || file.file_type().is_char_device() {
            return Ok(false);
        }
        if self.may_name(resource)? {
            return Ok(!self.own_files.protects(file));
        }
        Ok(file.is_dir() && self.would_reach(resource)?)
    }

    pub(in crate::linux::view) fn shows_found(&self, found: &Found) -> io::Result<bool> {
        match &found.layer {
            Layer::Host => any(found.resources(), |name| self.shows(name, &found.file.metadata)),
            Layer::Draft(resource) => self.shows_draft(resource),
            Layer::Substitute(substitute) => all(&substitute.source, |it| self.may_name(it)),
        }
    }

    fn would_reach(&self, resource: &ResourceRef) -> io::Result<bool> {
        any(Act::ALL, |act| match self.asked(act, resource) {
            Some(process) => known(process.would_reach(&act.action(), resource)),
            None => Ok(false),
        })
    }
}
