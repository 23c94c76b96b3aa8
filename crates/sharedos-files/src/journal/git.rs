//! The root's repository, whose refs and staged paths are noted one by one.
//!
//! Git moves a ref between its own file and `packed-refs`, and rewrites the whole index at a mere
//! `git status`. If those were kept as files, the owner's next command would stand in undo's way.

mod authorship;
mod commands;
mod commits;
mod objects;
mod staging;
mod subfolder;
mod tables;
mod tips;
mod tracked;
mod versions;

use std::cell::OnceCell;
use std::collections::BTreeSet;

pub(super) use self::commands::Git;
use self::commands::ask;
pub(super) use self::commits::{Commits, Version};
pub use self::objects::is_object_id;
pub(super) use self::objects::{is_object, spare_objects};
pub(super) use self::staging::IndexBefore;
pub(super) use self::tables::SKIP_WORKTREE;
use self::tables::{Table, Tables};
pub(super) use self::tips::{Event, Tips};
pub use self::tracked::{Staged, Stamp, Tracked, TrackedFiles, WorkTree};
pub(super) use self::versions::LineEnds;
use super::disk::Disk;
use super::format::Key;
use super::state::State;

pub(super) const HEAD: &str = "HEAD";
/// What begins the value of a ref that points to another.
pub(super) const SYMBOLIC: &str = "ref: ";
const PACKED_REFS: &str = ".git/packed-refs";
const MAX_REF_BYTES: u64 = 4096;

/// What is about to take the place of one of git's files.
#[derive(Clone, Copy)]
pub(super) enum Replacement<'a> {
    Nothing,
    /// The file that is at this path now.
    File(&'a str),
    Unknown,
}

pub(super) struct Repository {
    /// The path of the folder that has `HEAD` and the index. A linked worktree has one of its own.
    own: String,
    /// What the paths of the index have before those of the root.
    prefix: String,
    packed_refs: Tables,
    index: Tables,
    /// The index as it was when it first mattered, since an agent can empty it.
    first_index: OnceCell<Option<Table>>,
}

impl Repository {
    pub(super) fn new(disk: &Disk) -> Self {
        let pointer = disk.git_pointer().unwrap_or_default();
        let name = pointer.trim_end().rsplit_once("/worktrees/").map(|(_, name)| name);
        // A submodule's pointer names the repository itself, whose path can have that word too.
        let own = name.map(|name| format!(".git/worktrees/{name}"));
        Self {
            own: own.filter(|own| disk.on_host(own).is_dir()).unwrap_or_else(|| ".git".to_owned()),
            prefix: disk.below_top(),
            packed_refs: Tables::new(tables::parse_packed_refs),
            index: Tables::new(tables::parse_index),
            first_index: OnceCell::new(),
        }
    }

    /// The path of the ref's own file, or with `logs/` before its name, that of its log.
    pub(super) fn path_of(&self, within: &str, name: &str) -> String {
        format!("{}/{within}{name}", if name == HEAD { &self.own } else { ".git" })
    }

    pub(super) fn index_path(&self) -> String {
        format!("{}/index", self.own)
    }

    /// The name that the index has for a path of the root.
    pub(super) fn staged_name(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    /// Whether the index had a path below `folder`. It may have, if it cannot be understood.
    pub(super) fn tracks_in(&mut self, disk: &Disk, folder: &str) -> bool {
        let start = self.staged_name(folder) + "/";
        self.first_index(disk).is_none_or(|index| {
            index.range(start.clone()..).next().is_some_and(|(path, _)| path.starts_with(&start))
        })
    }

    fn first_index(&mut self, disk: &Disk) -> Option<&Table> {
        let path = self.index_path();
        self.first_index.get_or_init(|| self.index.at(disk, &path)).as_ref()
    }

    /// Whether git keeps refs or staged paths in the file at `path`.
    pub(super) fn has_keys_in(&self, path: &str) -> bool {
        (path.starts_with(".git/refs/") && !path.ends_with(".lock"))
            || [&self.path_of("", HEAD), &self.index_path(), PACKED_REFS].contains(&path)
    }

    /// The refs or staged paths that could change with the file at `path`. There are none to give if it
    /// holds no such thing or cannot be understood, and it is then kept as any other file is.
    pub(super) fn keys_at_stake(
        &mut self,
        disk: &Disk,
        path: &str,
        by: Replacement<'_>,
    ) -> Option<Vec<Key>> {
        let below = path.strip_prefix(".git/").filter(|_| self.has_keys_in(path))?;
        if below.starts_with("refs/") {
            // Undo has to know which branch was checked out when one moved.
            let head = below.starts_with("refs/heads/").then_some(HEAD);
            Some([below].into_iter().chain(head).map(|name| Key::Ref(name.to_owned())).collect())
        } else if path == self.path_of("", HEAD) {
            Some(vec![Key::Ref(HEAD.to_owned())])
        } else if path == PACKED_REFS {
            Some(
                differing(&mut self.packed_refs, disk, path, by)?
                    .into_iter()
                    .map(Key::Ref)
                    .collect(),
            )
        } else {
            self.first_index(disk);
            let names = differing(&mut self.index, disk, path, by)?;
            let paths = names.iter().filter_map(|name| name.strip_prefix(&self.prefix));
            Some(paths.map(|path| Key::Staged(path.to_owned())).collect())
        }
    }

    /// The state of each of `keys`. No link is followed.
    pub(super) fn states<'k>(
        &mut self,
        disk: &Disk,
        keys: impl IntoIterator<Item = &'k Key>,
    ) -> Vec<State> {
        let (mut packed_refs, mut index) = (None, None);
        let look_up = |table: &Option<Table>, name: &str| match table {
            Some(table) => table.get(name).cloned().map_or(State::Absent, State::Value),
            None => State::Unknown,
        };
        let state = |key: &Key| match key {
            Key::Path(path) => disk.state(path),
            Key::Staged(path) => {
                let name = self.staged_name(path);
                look_up(index.get_or_insert_with(|| self.index.at(disk, &self.index_path())), &name)
            }
            Key::Ref(name) => match disk.read(&self.path_of("", name), MAX_REF_BYTES) {
                Ok(value) => State::Value(String::from_utf8_lossy(&value).trim().to_owned()),
                Err(_) => look_up(
                    packed_refs.get_or_insert_with(|| self.packed_refs.at(disk, PACKED_REFS)),
                    name,
                ),
            },
        };
        keys.into_iter().map(state).collect()
    }
}

/// Whether `path` is where any repository keeps a `HEAD` or a branch.
pub(super) fn has_refs(path: &str) -> bool {
    crate::path::is_in_git(path)
        && (path.contains("/refs/heads")
            || ["/HEAD", "/packed-refs"].iter().any(|it| path.ends_with(it)))
}

/// The names whose values differ between the table at `path` and its replacement.
fn differing(
    tables: &mut Tables,
    disk: &Disk,
    path: &str,
    by: Replacement<'_>,
) -> Option<BTreeSet<String>> {
    let new = match by {
        Replacement::Unknown => return None,
        Replacement::Nothing => None,
        Replacement::File(source) => Some(source),
    };
    let old = tables.at(disk, path)?;
    let new = new.map_or(Some(Table::default()), |source| tables.at(disk, source))?;
    let names = old.keys().chain(new.keys());
    Some(names.filter(|name| old.get(*name) != new.get(*name)).cloned().collect())
}
