//! Decides about a file that has been found, by all of its names.

use std::io;

use rustix::io::Errno;
use sharedos_kernel::Permit;
use sharedos_ports::{ReasonCode, ResourcePath, ResourceRef};

use super::{Act, FILES, Judge, all, any, first};
use crate::HARD_LINK;
use crate::linux::view::overlay::Layer;
use crate::linux::view::tree::{Found, Maker};

impl Judge {
    /// The action under which `act` is best done to `found` by the name `resource`.
    fn acting_as(&self, act: Act, found: &Found, resource: &ResourceRef) -> io::Result<Act> {
        let would = |act| self.would_in(&found.layer, act, resource);
        if act == Act::Read && (found.maker == Maker::Other || would(Act::Read)?) {
            return Ok(act);
        }
        // Programs make a file and then fill it, so `create` stands in for a grant that is missing.
        // Against a rule it covers only the descriptor that made the file.
        let is_still_creating = match found.maker {
            Maker::Other => false,
            Maker::Process => would(Act::Create)? && !self.is_against_policy(act, resource)?,
            Maker::Descriptor => would(Act::Create)?,
        };
        Ok(match act {
            _ if is_still_creating => Act::Create,
            Act::Append if !would(Act::Append)? && would(Act::Replace)? => Act::Replace,
            _ => act,
        })
    }

    /// Whether `act` would be allowed on the file that `layer` has for `resource`.
    fn would_in(&self, layer: &Layer, act: Act, resource: &ResourceRef) -> io::Result<bool> {
        match layer {
            Layer::Host => self.would(act, resource),
            Layer::Draft(_) => self.would_draft(act, resource),
            Layer::Substitute(_) if act.is_change() => Ok(false),
            Layer::Substitute(it) => all(&it.source, |source| self.would(act, source)),
        }
    }

    fn require_in(&self, layer: &Layer, act: Act, resource: &ResourceRef) -> io::Result<Permit> {
        match layer {
            Layer::Host => self.require(act, resource),
            Layer::Draft(_) => self.require_draft(act, resource),
            Layer::Substitute(substitute) => match &substitute.source {
                Some(source) if !act.is_change() => self.require(act, source),
                _ => Err(self.refuse(act, resource)),
            },
        }
    }

    pub(in crate::linux::view) fn may_read(
        &self,
        layer: &Layer,
        resource: &ResourceRef,
    ) -> io::Result<bool> {
        self.would_in(layer, Act::Read, resource)
    }

    pub(in crate::linux::view) fn require_readable(
        &self,
        layer: &Layer,
        resource: &ResourceRef,
    ) -> io::Result<()> {
        self.require_in(layer, Act::Read, resource).map(drop)
    }

    fn would_by(&self, act: Act, found: &Found, resource: &ResourceRef) -> io::Result<bool> {
        self.would_in(&found.layer, self.acting_as(act, found, resource)?, resource)
    }

    fn require_by(&self, act: Act, found: &Found, resource: &ResourceRef) -> io::Result<Permit> {
        let acting_as = self.acting_as(act, found, resource);
        let acting_as = acting_as.inspect_err(|_| self.note_outage(act, resource))?;
        self.require_in(&found.layer, acting_as, resource)
    }

    pub(in crate::linux::view) fn would_read(&self, found: &Found) -> io::Result<bool> {
        any(found.resources(), |resource| self.would_by(Act::Read, found, resource))
    }

    pub(in crate::linux::view) fn would_change(&self, found: &Found, act: Act) -> io::Result<bool> {
        all(found.resources(), |resource| self.would_by(act, found, resource))
    }

    /// One readable name is enough, since the process could open the file by that one.
    pub(in crate::linux::view) fn require_read(&self, found: &Found) -> io::Result<()> {
        if found.maker == Maker::Other {
            found.resources().for_each(|name| self.note_for_git(name, &found.file.metadata));
        }
        let mut resource = &found.resource;
        if !found.other_resources.is_empty() {
            let readable = first(found.resources(), |name| self.would_by(Act::Read, found, name));
            let readable = readable.inspect_err(|_| self.note_outage(Act::Read, resource))?;
            resource = readable.unwrap_or(resource);
            // A request does not say which name it came by, so each raises its labels.
            for name in found.resources() {
                if self.is_labelled(Act::Read, name)? {
                    self.require(Act::Read, name)?;
                }
            }
        }
        self.require_by(Act::Read, found, resource)?;
        self.require_unprotected(found)
    }

    /// A change shows under every name, so each must allow it.
    pub(in crate::linux::view) fn require_change(
        &self,
        found: &Found,
        act: Act,
    ) -> io::Result<Permit> {
        let permit = self.require_by(act, found, &found.resource)?;
        for resource in &found.other_resources {
            self.require_by(act, found, resource)?;
        }
        self.require_unprotected(found)?;
        Ok(permit)
    }

    /// As [`require_change`](Self::require_change), for what alters a file's content or mode.
    pub(in crate::linux::view) fn require_write(
        &self,
        found: &Found,
        act: Act,
    ) -> io::Result<Permit> {
        let permit = self.require_change(found, act)?;
        if found.file.metadata.is_dir() || found.layer.is_draft() || found.has_only_known_names() {
            Ok(permit)
        } else {
            Err(self.refuse_for(ReasonCode::custom(HARD_LINK), act, &found.resource))
        }
    }

    /// Decides on a new symbolic link at `link`.
    pub(in crate::linux::view) fn require_link(&self, link: &ResourceRef) -> io::Result<Permit> {
        for act in self.needed_for_link(link)? {
            self.require(act, link)?;
        }
        self.require(Act::Create, link)
    }

    /// What else must be allowed for a symbolic link to be at `link`, because it would get around a rule.
    pub(in crate::linux::view) fn needed_for_link(
        &self,
        link: &ResourceRef,
    ) -> io::Result<Vec<Act>> {
        let against = |act| self.is_against_policy(act, link);
        let stands_for_a_folder = against(Act::CreateLink)? && !against(Act::Create)?;
        // Its target could be rewritten, unless the rule holds everywhere.
        let root = ResourceRef::new(FILES, ResourcePath::default());
        let stands_for_a_file =
            against(Act::Replace)? && !self.is_against_policy(Act::Replace, &root)?;
        let needed = [(stands_for_a_folder, Act::CreateLink), (stands_for_a_file, Act::Replace)];
        Ok(needed.into_iter().filter_map(|(is_needed, act)| is_needed.then_some(act)).collect())
    }

    fn require_unprotected(&self, found: &Found) -> io::Result<()> {
        if self.own_files.protects(&found.file.metadata) {
            Err(Errno::ACCESS.into())
        } else {
            Ok(())
        }
    }
}
