//! Decides about a file that has been found, by all of its names.

use std::io;

use rustix::io::Errno;
use sharedos_ports::{ResourcePath, ResourceRef};

use super::{Act, FILES, Judge};
use crate::linux::view::tree::{Found, Maker};

impl Judge {
    /// The action under which `act` is best done to `found` by the name `resource`.
    fn acting_as(&self, act: Act, found: &Found, resource: &ResourceRef) -> Act {
        let could = |act| self.could(act, resource);
        // Programs make a file and then fill it, so `create` stands in for a grant that is missing.
        // Against a rule it covers only the descriptor that made the file.
        let is_still_creating = || match found.maker {
            Maker::Other => false,
            Maker::Process => could(Act::Create) && !self.is_against_policy(act, resource),
            Maker::Descriptor => could(Act::Create),
        };
        match act {
            Act::Read if found.maker == Maker::Other || could(Act::Read) => act,
            _ if is_still_creating() => Act::Create,
            Act::Append if !could(Act::Append) && could(Act::Replace) => Act::Replace,
            _ => act,
        }
    }

    fn could_by(&self, act: Act, found: &Found, resource: &ResourceRef) -> bool {
        self.could(self.acting_as(act, found, resource), resource)
    }

    pub(in crate::linux::view) fn could_read(&self, found: &Found) -> bool {
        found.resources().any(|resource| self.could_by(Act::Read, found, resource))
    }

    pub(in crate::linux::view) fn could_change(&self, found: &Found, act: Act) -> bool {
        found.resources().all(|resource| self.could_by(act, found, resource))
    }

    /// One readable name is enough, since the process could open the file by that one.
    pub(in crate::linux::view) fn require_read(&self, found: &Found) -> io::Result<()> {
        let mut resource = &found.resource;
        if !found.other_resources.is_empty() {
            let readable = found.resources().find(|name| self.could_by(Act::Read, found, name));
            resource = readable.unwrap_or(resource);
            // A request does not say which name it came by, so each raises its labels.
            for name in found.resources().filter(|name| self.is_labelled(Act::Read, name)) {
                self.require(Act::Read, name)?;
            }
        }
        self.require(self.acting_as(Act::Read, found, resource), resource)?;
        self.require_unprotected(found)
    }

    /// A change shows under every name, so each must allow it.
    pub(in crate::linux::view) fn require_change(&self, found: &Found, act: Act) -> io::Result<()> {
        for resource in found.resources() {
            self.require(self.acting_as(act, found, resource), resource)?;
        }
        self.require_unprotected(found)
    }

    /// As [`require_change`](Self::require_change), for what alters a file's content or mode.
    pub(in crate::linux::view) fn require_write(&self, found: &Found, act: Act) -> io::Result<()> {
        self.require_change(found, act)?;
        if found.file.metadata.is_dir() || found.has_only_known_names() {
            Ok(())
        } else {
            Err(self.refuse(act, &found.resource))
        }
    }

    /// What else must be allowed for a symbolic link to be at `link`, because it would get around a rule.
    pub(in crate::linux::view) fn needed_for_link(
        &self,
        link: &ResourceRef,
    ) -> impl Iterator<Item = Act> + use<> {
        let against = |act| self.is_against_policy(act, link);
        let stands_for_a_folder = against(Act::CreateLink) && !against(Act::Create);
        // Its target could be rewritten, unless the rule holds everywhere.
        let root = ResourceRef::new(FILES, ResourcePath::default());
        let stands_for_a_file =
            against(Act::Replace) && !self.is_against_policy(Act::Replace, &root);
        let needed = [(stands_for_a_folder, Act::CreateLink), (stands_for_a_file, Act::Replace)];
        needed.into_iter().filter_map(|(is_needed, act)| is_needed.then_some(act))
    }

    fn require_unprotected(&self, found: &Found) -> io::Result<()> {
        if self.own_files.protects(&found.file.metadata) {
            Err(Errno::ACCESS.into())
        } else {
            Ok(())
        }
    }
}
