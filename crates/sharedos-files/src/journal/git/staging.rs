//! What an agent brings into an index, which the owner's next commit would take along.

use std::collections::BTreeSet;

use super::tables::Table;
use super::{Event, Repository, Version};
use crate::journal::disk::Disk;

/// An index as it was before a change. It has no table if it could not be understood.
pub(in crate::journal) struct IndexBefore {
    pub(in crate::journal) path: String,
    table: Option<Table>,
}

/// Whether `path` is the index of the root's repository, or of one of its worktrees.
pub(super) fn is_index(path: &str) -> bool {
    let worktree = || path.strip_prefix(".git/worktrees/")?.strip_suffix("/index");
    path == ".git/index" || worktree().is_some_and(|name| !name.contains('/'))
}

impl Repository {
    /// There is none unless `path` is an index.
    pub(in crate::journal) fn index_before(
        &mut self,
        disk: &Disk,
        path: &str,
    ) -> Option<IndexBefore> {
        is_index(path)
            .then(|| IndexBefore { path: path.to_owned(), table: self.index.at(disk, path) })
    }

    /// The versions that have been staged since `before`, and that the host's files do not have. There is
    /// no answer if the index cannot be understood, or can be written under another name.
    pub(in crate::journal) fn staged_since(
        &mut self,
        disk: &Disk,
        before: &IndexBefore,
    ) -> Option<Vec<Event>> {
        let (path, own_path) = (&before.path, self.index_path());
        if disk.state(path).as_file().is_some() {
            disk.reach(path).ok().filter(|file| file.is_only_name())?;
        } else if *path != own_path {
            // The worktree is being removed.
            return Some(Vec::new());
        }
        // A new worktree is compared with the root, or each of its files would be read.
        let old = before.table.clone().filter(|it| !it.is_empty() || *path == own_path);
        let old = old.or_else(|| self.index.at(disk, &own_path).filter(|_| *path != own_path));
        let (old, new) = (old.unwrap_or_default(), self.index.at(disk, path)?);
        let names = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
        let event = |name: &String| {
            let version = new.get(name).map_or(Some(Version::Absent), |it| unconflicted(it))?;
            let path = name.strip_prefix(&self.prefix)?.to_owned();
            let on_host = Version::on_host(disk, &path, &disk.state(&path), Default::default());
            (on_host.as_ref() != Some(&version)).then_some(Event::Drafted { path, version })
        };
        Some(BTreeSet::from_iter(names).into_iter().filter_map(event).collect())
    }
}

/// Git commits no path that is in conflict.
fn unconflicted(value: &str) -> Option<Version> {
    let [mode, id, "0", ..] = Vec::from_iter(value.split_whitespace())[..] else { return None };
    Some(Version::Entry { mode: u32::from_str_radix(mode, 8).ok()?, id: id.to_owned() })
}
