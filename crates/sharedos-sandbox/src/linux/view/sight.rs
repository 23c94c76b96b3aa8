//! What a process sees at a name: its own draft, else the host's file, else what git tracks there.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;

use rustix::io::Errno;
use sharedos_files::journal::{DraftKind, Staged, Tracked, WorkTree, file_at};
use sharedos_ports::ResourceRef;

use super::disk::{HostFile, relative};
use super::judge::Act;
use super::overlay::Layer;
use super::state::State;
use super::substitutes::Made;
use super::tree::Dentry;

pub(super) struct Seen {
    pub(super) file: HostFile,
    pub(super) layer: Layer,
}

pub(super) enum Sight {
    Shown(Seen),
    /// Nothing is there, and the process may know that.
    Missing,
    /// The process may not know whether anything is there.
    Hidden,
}

impl Seen {
    pub(super) fn on_host(file: HostFile) -> Self {
        Self { file, layer: Layer::Host }
    }
}

impl Sight {
    pub(super) fn shown(self) -> Option<Seen> {
        if let Self::Shown(seen) = self { Some(seen) } else { None }
    }
}

impl State {
    pub(super) fn see(&mut self, dentry: &Dentry) -> io::Result<Sight> {
        self.see_in(dentry.host_folder(), &dentry.resource)
    }

    /// `folder` is the one that holds `resource`, unless the process sees another in place of the host's.
    pub(super) fn see_in(
        &mut self,
        folder: Option<&HostFile>,
        resource: &ResourceRef,
    ) -> io::Result<Sight> {
        let Some(draft) = self.tree.overlay.draft(resource) else {
            return self.see_beneath(folder, resource);
        };
        if !self.judge.shows_draft(resource)? {
            return Ok(Sight::Hidden);
        }
        if draft.kind == DraftKind::Absence {
            return Ok(Sight::Missing);
        }
        let layer = Layer::Draft(resource.clone());
        if let Some(file) = self.tree.overlay.file(&layer)? {
            return Ok(Sight::Shown(Seen { file, layer }));
        }
        // It has just been applied, dropped or made an absence.
        self.tree.overlay.reload_at(&relative(&resource.path))?;
        match self.tree.overlay.draft(resource) {
            Some(_) => Ok(Sight::Missing),
            None => self.see_beneath(folder, resource),
        }
    }

    /// What the process would see if it had no draft at `resource`.
    pub(super) fn see_beneath(
        &mut self,
        folder: Option<&HostFile>,
        resource: &ResourceRef,
    ) -> io::Result<Sight> {
        let mut sight = Sight::Hidden;
        if let (Some(folder), Some(name)) = (folder, resource.path.last()) {
            sight = match folder.below(name.as_str())? {
                Some(file) if self.judge.shows(resource, &file.metadata)? => {
                    Sight::Shown(Seen::on_host(file))
                }
                None if self.judge.may_name(resource)? => Sight::Missing,
                _ => Sight::Hidden,
            };
            if let Some(amended) = self.amended_for_git(folder, resource, &sight)? {
                return Ok(Sight::Shown(amended));
            }
            if let Some(redacted) = self.without_secrets(resource, &sight)? {
                return Ok(Sight::Shown(redacted));
            }
        }
        if matches!(sight, Sight::Hidden)
            && let Some(checked_out) = self.checked_out(resource)?
        {
            return Ok(Sight::Shown(checked_out));
        }
        // The owner's `git clean` takes a folder of drafts for an empty one.
        if !matches!(sight, Sight::Shown(_)) && self.tree.overlay.has_files_below(resource) {
            return self.empty_folder(resource, None).map(Sight::Shown);
        }
        Ok(sight)
    }

    /// Every name that may be seen in the folder `seen`, and others that may not.
    pub(super) fn names_in(
        &mut self,
        (folder, layer): (&HostFile, &Layer),
        resource: &ResourceRef,
    ) -> io::Result<Vec<OsString>> {
        let drafts = self.tree.overlay.drafts_below(resource);
        let drafted = drafts.filter_map(|(path, _)| path.split('/').next());
        let mut more: BTreeSet<OsString> = drafted.map(Into::into).collect();
        let mut names = Vec::new();
        if layer.is_host() {
            names = folder.names()?;
            names.retain(|name| !more.contains(name));
        } else if let Some(tree) = self.readable_work_tree(resource)? {
            let tracked = self.tracked.names_in(&tree, &relative(&resource.path))?;
            more.extend(tracked.into_iter().map(Into::into));
        }
        names.extend(more);
        Ok(names)
    }

    /// Git would commit the deletion of a tracked file that it could not see. Whoever may read git's
    /// objects can read all that is tracked anyway, so that is what they are shown.
    ///
    /// If it cannot be had, the name is refused, since most of git then leaves it alone.
    pub(super) fn checked_out(&mut self, resource: &ResourceRef) -> io::Result<Option<Seen>> {
        let Some(tree) = self.readable_work_tree(resource)? else { return Ok(None) };
        let objects = file_at(&tree.objects()).ok_or(Errno::ACCESS)?;
        let staged = match self.tracked.at(&tree, &relative(&resource.path)) {
            Ok(Some(Tracked::File(staged))) => staged,
            Ok(Some(Tracked::Folder)) => {
                return self.empty_folder(resource, Some(objects)).map(Some);
            }
            Ok(None) => return Ok(None),
            Err(_) => return Err(Errno::ACCESS.into()),
        };
        if let Some(index) = self.tracked.index_metadata(&tree) {
            self.judge.note_for_git(&objects, &index);
        }
        if !self.judge.would(Act::Read, &objects)? {
            return Ok(None);
        }
        let Staged { id, mode, size, .. } = &staged;
        let make = || {
            let bytes = self.tracked.check_out(&tree, &staged).map_err(|_| Errno::ACCESS)?;
            let is_link = rustix::fs::FileType::from_raw_mode(*mode).is_symlink();
            Ok(if is_link { Made::Link(bytes) } else { Made::File { mode: mode & 0o755, bytes } })
        };
        // The repository is part of it, or an id alone would fetch what another one holds.
        let version = format!("{objects} {id} {mode} {size}");
        self.tree.overlay.substitutes.get(resource, Some(objects), &version, make).map(Some)
    }

    /// The work tree around `resource`, if the process may read its index and its objects.
    fn readable_work_tree(&self, resource: &ResourceRef) -> io::Result<Option<WorkTree>> {
        let Some(tree) = self.tracked.work_tree_of(&relative(&resource.path)) else {
            return Ok(None);
        };
        let may_read = |path: String| match file_at(&path) {
            Some(resource) => self.judge.would(Act::Read, &resource),
            None => Ok(false),
        };
        Ok((may_read(tree.index())? && may_read(tree.objects())?).then_some(tree))
    }

    fn empty_folder(
        &mut self,
        resource: &ResourceRef,
        source: Option<ResourceRef>,
    ) -> io::Result<Seen> {
        self.tree.overlay.substitutes.get(resource, source, "folder", || Ok(Made::Folder))
    }
}
