//! Answers what a process asks about names and attributes.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use fuser::{AccessFlags, FileAttr, Generation, INodeNo};
use rustix::fs::{Access, StatVfs};
use rustix::io::Errno;
use sharedos_files::Files;

use super::client_files::client_settings_at;
use super::disk::HostFile;
use super::git_files::GitFile;
use super::judge::Act;
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::{Dentry, Thread};
use crate::linux::pause::Transient;

/// What the operating system is told of a name.
pub(super) struct Lookup {
    pub(super) attributes: FileAttr,
    pub(super) generation: Generation,
    pub(super) attribute_lifetime: Duration,
    pub(super) lifetime: Duration,
}

impl State {
    /// That a name is missing is never cached, since an open of it would not come to the view.
    pub(super) fn look_up(
        &mut self,
        folder: INodeNo,
        name: &OsStr,
        thread: Thread,
    ) -> io::Result<Lookup> {
        if self.echoes.come_from(thread)
            && let Some(pretended) = self.look_up_before_edit(folder, name)
        {
            return pretended;
        }
        let (lookup, file) = match self.look_up_file(folder, name, thread) {
            Ok((lookup, file)) => (Ok(lookup), file),
            Err(error) => (Err(error), None),
        };
        self.tree.looked_up(thread, file);
        lookup
    }

    fn look_up_file(
        &mut self,
        folder: INodeNo,
        name: &OsStr,
        thread: Thread,
    ) -> io::Result<(Lookup, Option<HostFile>)> {
        let dentry = match self.dentry(folder, name) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => {
                // Git may track such a name, and must not take it for deleted.
                let is_reserved = name.to_str().is_some_and(Files::reserves);
                return Err(if is_reserved { Errno::NOENT } else { Errno::ACCESS }.into());
            }
            dentry => dentry?,
        };
        let found = self.look_at(&dentry, thread);
        if found.as_ref().is_err_and(io::Error::is_undecided) {
            self.judge.note_outage(Act::Read, &dentry.resource);
        }
        found
    }

    pub(super) fn look_at(
        &mut self,
        dentry: &Dentry,
        thread: Thread,
    ) -> io::Result<(Lookup, Option<HostFile>)> {
        let sight = self.see(dentry);
        let sight = sight.and_then(|it| self.with_hidden_drafts(&dentry.resource, it, thread));
        if let Ok(Sight::Shown(Seen { mut file, layer })) = sight {
            // Nothing reports when what a substitute is made from changes.
            let may_change = matches!(layer, Layer::Substitute(_))
                || GitFile::at(&dentry.resource).is_some()
                || client_settings_at(&dentry.resource).is_some();
            let number = self.tree.nodes.enter(&dentry.name, &mut file, layer)?;
            let mut lookup = self.describe(dentry.name.folder, number)?;
            if may_change {
                lookup.lifetime = Duration::ZERO;
            }
            return Ok((lookup, Some(file)));
        }
        if let Ok(Sight::Missing) = sight {
            self.tree.nodes.lose_name(&dentry.name);
        } else if !dentry.layer.is_draft() && !self.judge.would(Act::Read, &dentry.resource)? {
            // The refusal is noted whether or not the file exists, or it would tell which.
            let _ = self.judge.require(Act::Read, &dentry.resource);
        }
        Err(sight.err().unwrap_or(Errno::NOENT.into()))
    }

    pub(super) fn describe(&self, folder: INodeNo, number: INodeNo) -> io::Result<Lookup> {
        let nodes = &self.tree.nodes;
        let node = nodes.get(number)?;
        Ok(Lookup {
            attributes: node.attributes,
            generation: node.generation,
            attribute_lifetime: nodes.attribute_lifetime(node),
            lifetime: nodes.entry_lifetime(folder, node),
        })
    }

    /// A node's attributes, and how long they may be cached.
    pub(super) fn attributes(&mut self, number: INodeNo) -> io::Result<(FileAttr, Duration)> {
        let node = self.tree.nodes.get(number)?;
        // A removed folder or FIFO can still be open, with no descriptor on this side.
        let is_out_of_reach = node.is_unlinked && node.descriptors.is_empty();
        if !is_out_of_reach {
            self.find_visible(number)?;
        }
        let node = self.tree.nodes.get(number)?;
        Ok((node.attributes, self.tree.nodes.attribute_lifetime(node)))
    }

    pub(super) fn read_link(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        self.find_visible(number)?.file.link_target()
    }

    pub(super) fn space(&self) -> io::Result<StatVfs> {
        Ok(rustix::fs::fstatvfs(&self.tree.root.handle)?)
    }

    /// Answers `access(2)`, which only asks, and so is neither charged nor recorded.
    pub(super) fn check_access(&mut self, number: INodeNo, asked: AccessFlags) -> io::Result<()> {
        let found = self.find_visible(number)?;
        if !found.file.metadata.is_dir() {
            // A program that is told no gives up, and only an attempt files a request.
            let may_write = || {
                let is_allowed = self.judge.would_change(&found, Act::Append)?
                    || self.may_draft(&(Act::Replace, found.resource.clone()))?;
                io::Result::Ok(is_allowed || self.judge.would_ask(Act::Replace, &found.resource))
            };
            if (asked.contains(AccessFlags::R_OK) && !self.judge.would_read(&found)?)
                || (asked.contains(AccessFlags::W_OK) && !may_write()?)
            {
                return Err(Errno::ACCESS.into());
            }
        }
        let asked = Access::from_bits_truncate(asked.bits().cast_unsigned());
        Ok(rustix::fs::access(found.file.path(), asked)?)
    }
}
