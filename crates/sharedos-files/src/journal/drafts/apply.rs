//! Writes a draft to the host. It runs unconfined in a tree that an agent has shaped, so it follows no link.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::fs::{self as sys, AtFlags, Mode};

use super::{Draft, DraftKind, Drafts};
use crate::ClientSettings;
use crate::journal::disk::Disk;
use crate::journal::format::{Author, Header};
use crate::journal::history::{Location, Source};
use crate::journal::open_entry::Fate;
use crate::journal::replacing::{replace, stage_file};
use crate::journal::shelves::unless_absent;
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;
use crate::path::{STAGING, folders_above};

/// What a draft puts at its path.
#[derive(Debug)]
pub enum Content<R = File> {
    /// A file with this mode and these bytes.
    File(u32, R),
    /// A symbolic link to this target.
    Link(PathBuf),
    /// Nothing.
    Absence,
}

impl Drafts {
    /// What `draft` holds now. There is nothing to apply of a [folder](DraftKind::Folder).
    pub fn content(&self, draft: &Draft) -> io::Result<Option<Content>> {
        let content = self.file(&draft.path, "");
        Ok(match draft.kind {
            DraftKind::File => {
                let file = File::open(content)?;
                Some(Content::File(file.metadata()?.permissions().mode() & 0o777, file))
            }
            DraftKind::Link => Some(Content::Link(fs::read_link(content)?)),
            DraftKind::Absence => Some(Content::Absence),
            DraftKind::Folder => None,
        })
    }

    /// Begins an entry in the drafts' working tree, as for a person who applies them.
    pub fn begin_entry(&self, author: Author) -> EntryWriter {
        EntryWriter::new(Some(self.journal.clone()), Header::new(author, self.owner.disk.clone()))
    }

    /// Writes `content` to the host at the path of `draft`, as a change of `entry`. A folder gives way
    /// only if it is empty, so write drafts in the reverse order of their paths.
    pub(super) fn write_to_host(
        &self,
        draft: &Draft,
        content: Content<impl Read>,
        entry: &EntryWriter,
    ) -> io::Result<()> {
        let host = Host { disk: &self.owner.disk, entry };
        match content {
            Content::File(mode, bytes) => {
                host.put(&draft.path, |folder| stage_file(folder, bytes, mode))?;
            }
            Content::Link(target) => {
                host.put(&draft.path, |folder| Ok(sys::symlinkat(target, folder, STAGING)?))?;
            }
            Content::Absence => host.remove(&draft.path)?,
        }
        Ok(())
    }

    /// As [`write_to_host`](Self::write_to_host). In a client's settings, the secrets that the actor
    /// was not shown come back in place of their marks, or else nothing is written.
    pub(super) fn write_keeping_secrets(
        &self,
        draft: &Draft,
        content: Content,
        entry: &EntryWriter,
    ) -> io::Result<()> {
        let disk = &self.owner.disk;
        let kind = ClientSettings::at(draft.path.split('/'));
        let Some((kind, host)) = kind.zip(disk.state(&draft.path).as_file().copied()) else {
            return self.write_to_host(draft, content, entry);
        };
        let owners = disk.read(&draft.path, host.size)?;
        let seen = unless_absent(fs::read(self.file(&draft.path, ".base")))?.unwrap_or_default();
        let Content::File(mode, mut file) = content else {
            kind.with_secrets(b"", &owners, &seen)?;
            return self.write_to_host(draft, content, entry);
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let whole = kind.with_secrets(&bytes, &owners, &seen)?;
        // The secrets must not become readable to more users.
        let mode = if seen == owners { mode } else { mode & (host.mode | 0o700) };
        self.write_to_host(draft, Content::File(mode, whole.as_slice()), entry)
    }

    /// Whether the host has something else at the path of `draft` than when that began.
    pub(super) fn is_outdated(&self, draft: &Draft) -> bool {
        let found = self.owner.disk.state(&draft.path);
        match (&draft.base, &found) {
            (base, found) if base.is_like(found) => false,
            (State::Folder { .. }, State::Folder { .. }) => false,
            // Git and editors often write a file again as it was.
            (State::File(base), State::File(found))
                if base.mode == found.mode && !draft.is_hidden =>
            {
                !self.host_has_the_bytes_of(&draft.path, ".base")
            }
            _ => true,
        }
    }

    /// Whether the host's file at `path` holds what the draft's file with this `ending` does.
    pub(super) fn host_has_the_bytes_of(&self, path: &str, ending: &str) -> bool {
        let (own, disk) = (self.file(path, ending), &self.owner.disk);
        let (Ok(found), Some(&host)) =
            (File::open(&own).and_then(|it| it.metadata()), disk.state(path).as_file())
        else {
            return false;
        };
        let own = Source { location: Location::Kept(own), size: found.len() };
        let host = Source { location: Location::Live(path.to_owned(), host), size: host.size };
        own.has_the_bytes_of(&host, disk).unwrap_or(false)
    }
}

struct Host<'a> {
    disk: &'a Disk,
    entry: &'a EntryWriter,
}

impl Host<'_> {
    fn put(&self, path: &str, stage: impl FnOnce(&OwnedFd) -> io::Result<()>) -> io::Result<()> {
        for folder in folders_above(path).filter(|it| self.disk.state(it) == State::Absent) {
            let at = self.disk.reach(folder)?;
            let mode = Mode::from_raw_mode(0o777);
            self.change(folder, Fate::Spared, || Ok(sys::mkdirat(&at.folder, at.name, mode)?))?;
        }
        let at = self.disk.reach(path)?;
        if at.state().is_folder() {
            self.remove(path)?;
        }
        replace(&at, stage, |rename| self.change(path, Fate::Removed, rename))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let flags = match self.disk.state(path) {
            State::Absent => return Ok(()),
            State::Folder { .. } => AtFlags::REMOVEDIR,
            _ => AtFlags::empty(),
        };
        let at = self.disk.reach(path)?;
        self.change(path, Fate::Removed, || Ok(sys::unlinkat(&at.folder, at.name, flags)?))
    }

    fn change(
        &self,
        path: &str,
        fate: Fate,
        act: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.entry.restore(&[(path.to_owned(), fate)], &[], act)
    }
}
