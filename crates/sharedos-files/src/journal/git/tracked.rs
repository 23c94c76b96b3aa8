//! What the nearest repository tracks at a path, and what git would check out there.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use gix_index::entry::stat::Time;
use gix_index::entry::{Flags, Mode, Stage};

use super::tables::{Tables, decode_index};
use super::{MAX_REF_BYTES, Repository, ask};
use crate::journal::disk::{Disk, OuterRepository};
use crate::journal::state::State;
use crate::path::folders_above;

type Index = Option<gix_index::State>;

/// Reads the indexes of the repositories in a project, following no link. Its methods block.
pub struct TrackedFiles {
    disk: Disk,
    /// By the repository's own folder.
    indexes: HashMap<String, Tables<Index>>,
}

/// A folder that git checks files out in: the root, a submodule, a worktree or a nested repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WorkTree {
    /// What the paths in it begin with: nothing, or a folder and a slash.
    prefix: String,
    /// What git puts before them, if the work tree begins above the root.
    below_top: String,
    git_folder: String,
}

/// What an index has for a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tracked {
    /// A file or a link.
    File(Staged),
    /// Files below it, or a submodule.
    Folder,
}

/// One file or link of an index.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Staged {
    /// The id of its blob.
    pub id: String,
    /// Its mode as git writes it, such as `0o100644`.
    pub mode: u32,
    /// Its size in the working tree, cut to 32 bits.
    pub size: u32,
}

/// What an index keeps of a file's `stat`, besides its size and its mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// The number of its inode, cut to 32 bits.
    pub inode: u32,
    /// When its inode last changed.
    pub changed: SystemTime,
    /// When its content last changed.
    pub modified: SystemTime,
}

impl WorkTree {
    /// The path from the root of the folder that has its `HEAD` and its index.
    pub fn git_folder(&self) -> &str {
        &self.git_folder
    }

    /// The path from the root of its index.
    pub fn index(&self) -> String {
        format!("{}/index", self.git_folder)
    }

    /// The path from the root of its objects, which a worktree shares with its repository.
    pub fn objects(&self) -> String {
        format!("{}/objects", self.common_folder())
    }

    /// The path from the root of the folder that has its objects, refs and settings.
    pub(in crate::journal) fn common_folder(&self) -> &str {
        let above = self.git_folder.rsplit_once('/').map(|(above, _)| above);
        above.and_then(|above| above.strip_suffix("/worktrees")).unwrap_or(&self.git_folder)
    }

    /// The path of its own folder, which is empty for the root.
    pub(in crate::journal) fn top(&self) -> &str {
        self.prefix.trim_end_matches('/')
    }

    /// `path`, which starts at the root, from its [top](Self::top) on.
    pub(in crate::journal) fn within<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }

    /// `path`, which starts at the root, as git spells it.
    pub fn relative(&self, path: &str) -> String {
        format!("{}{}", self.below_top, path.strip_prefix(&self.prefix).unwrap_or(path))
    }
}

impl TrackedFiles {
    /// If there is a `repository` outside `root`, that is seen as its `.git`.
    pub fn new(root: PathBuf, repository: Option<OuterRepository>) -> Self {
        Self::on(Disk::new(root, repository))
    }

    pub(in crate::journal) fn on(disk: Disk) -> Self {
        Self { disk, indexes: HashMap::new() }
    }

    /// The innermost work tree that holds `path`. Nothing in a `.git` is in one.
    pub fn work_tree_of(&self, path: &str) -> Option<WorkTree> {
        if path.split('/').any(|name| name == ".git") {
            return None;
        }
        let prefixes: Vec<_> = folders_above(path).map(|folder| format!("{folder}/")).collect();
        prefixes.into_iter().rev().chain([String::new()]).find_map(|prefix| {
            let dot_git = format!("{prefix}.git");
            let git_folder = match self.disk.state(&dot_git) {
                _ if prefix.is_empty() && self.disk.top.is_some() => {
                    Repository::new(&self.disk).own
                }
                State::Folder { .. } => dot_git,
                State::File(_) => self.follow_pointer(&dot_git)?,
                _ => return None,
            };
            let below_top = if prefix.is_empty() { self.disk.below_top() } else { String::new() };
            Some(WorkTree { prefix, below_top, git_folder })
        })
    }

    /// Where the file `pointer` leads, as a path from the root, if that is in the project.
    /// It is a `.git` that names a repository, or a `gitdir` that names a worktree's `.git`.
    pub fn follow_pointer(&self, pointer: &str) -> Option<String> {
        let text = String::from_utf8(self.disk.read(pointer, MAX_REF_BYTES).ok()?).ok()?;
        let target = text.strip_prefix("gitdir:").unwrap_or(&text).trim();
        self.disk.path_of(&without_dots(&self.disk.on_host(pointer).parent()?.join(target)))
    }

    /// What the index has at `path`. It fails if the index cannot be understood.
    pub fn at(&mut self, tree: &WorkTree, path: &str) -> io::Result<Option<Tracked>> {
        let index = self.index(tree)?;
        let Some(index) = &*index else { return Ok(None) };
        let name = tree.relative(path);
        Ok(match entry_at(index, &name) {
            Some(entry) if !is_checked_out(entry) => None,
            Some(entry) if entry.mode == Mode::COMMIT => Some(Tracked::Folder),
            Some(entry) => Some(Tracked::File(Staged {
                id: entry.id.to_string(),
                mode: entry.mode.bits(),
                size: entry.stat.size,
            })),
            None => below(index, &name).next().map(|_| Tracked::Folder),
        })
    }

    /// The `stat` on which git takes the file at `path` for unchanged. There is none if git would read
    /// the file in any case.
    pub fn stamp(&mut self, tree: &WorkTree, path: &str) -> io::Result<Option<Stamp>> {
        let written = self.disk.state(&tree.index()).as_file().map_or(0, |index| index.modified.0);
        let index = self.index(tree)?;
        let entry = Option::as_ref(&index).and_then(|index| entry_at(index, &tree.relative(path)));
        // Git doubts a file that is as new as the index, and notes a doubt by a size of 0.
        let stat = entry.map(|entry| entry.stat);
        let stat = stat.filter(|stat| stat.size != 0 && i64::from(stat.mtime.secs) < written);
        let time = |Time { secs, nsecs }| UNIX_EPOCH + Duration::new(secs.into(), nsecs);
        Ok(stat.map(|it| Stamp {
            inode: it.ino,
            changed: time(it.ctime),
            modified: time(it.mtime),
        }))
    }

    /// That of the index's own file, if there is one.
    pub fn index_metadata(&self, tree: &WorkTree) -> Option<Metadata> {
        self.disk.open(&tree.index()).ok()?.0.metadata().ok()
    }

    /// The names that the index has directly in `folder`, which is empty for the root.
    pub fn names_in(&mut self, tree: &WorkTree, folder: &str) -> io::Result<BTreeSet<String>> {
        let index = self.index(tree)?;
        let paths = index.iter().flat_map(|index| below(index, &tree.relative(folder)));
        Ok(paths.filter_map(|path| path.split('/').next()).map(str::to_owned).collect())
    }

    /// The content of a file, or the target of a link. No filter is run, since one may decrypt.
    pub fn check_out(&self, tree: &WorkTree, staged: &Staged) -> io::Result<Vec<u8>> {
        // It fails if a link is on the way.
        self.disk.reach(&tree.objects())?.open_folder()?;
        let blob = ask(&self.disk, &tree.git_folder, &["cat-file", "blob", &staged.id])?;
        Ok(with_line_ends_of_size(blob.ok_or(io::ErrorKind::NotFound)?, staged.size))
    }

    fn index(&mut self, tree: &WorkTree) -> io::Result<Arc<Index>> {
        let new = || Tables::new(|bytes| decode_index(bytes).map(Some));
        let indexes = self.indexes.entry(tree.git_folder.clone()).or_insert_with(new);
        Ok(indexes.at(&self.disk, &tree.index()).ok_or(io::ErrorKind::InvalidData)?)
    }
}

impl fmt::Debug for TrackedFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrackedFiles").field("root", &self.disk.root).finish_non_exhaustive()
    }
}

fn entry_at<'a>(index: &'a gix_index::State, name: &str) -> Option<&'a gix_index::Entry> {
    let stages = [Stage::Unconflicted, Stage::Ours];
    stages.into_iter().find_map(|stage| index.entry_by_path_and_stage(name.into(), stage))
}

fn is_checked_out(entry: &gix_index::Entry) -> bool {
    !entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD)
}

/// The paths that are checked out below `folder`, each from there on.
fn below<'a>(index: &'a gix_index::State, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_whole = folder.is_empty() || folder.ends_with('/');
    let start = if is_whole { folder.to_owned() } else { format!("{folder}/") };
    let entries = index.prefixed_entries(start.as_str().into()).unwrap_or_default();
    let entries = entries.iter().filter(|entry| is_checked_out(entry));
    entries.filter_map(move |entry| str::from_utf8(entry.path(index)).ok()?.strip_prefix(&start))
}

/// The index's size tells whether git ends this file's lines with CRLF. Git takes a file of any other
/// size for changed, without reading it.
fn with_line_ends_of_size(blob: Vec<u8>, size: u32) -> Vec<u8> {
    let lines: Vec<_> = blob.split(|byte| *byte == b'\n').collect();
    if blob.len() + lines.len() - 1 == size as usize { lines.join(&b"\r\n"[..]) } else { blob }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}
