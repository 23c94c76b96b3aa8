//! What the nearest repository tracks at a path, and what git would check out there.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use gix_index::entry::{Flags, Mode, Stage};
use sharedos_exec::Programs;

use super::MAX_REF_BYTES;
use super::tables::{Tables, decode_index};
use crate::journal::disk::Disk;
use crate::journal::state::State;
use crate::path::folders_above;

/// An agent can put a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(5);

type Index = Option<gix_index::State>;

/// Reads the indexes of the repositories in a project, following no link. Its methods block.
pub struct TrackedFiles {
    disk: Disk,
    /// By the repository's own folder.
    indexes: HashMap<String, Tables<Index>>,
}

/// A folder that git checks files out in: the root, a submodule, a worktree or a nested repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkTree {
    /// What the paths in it begin with: nothing, or a folder and a slash.
    prefix: String,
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
        let above = self.git_folder.rsplit_once('/').map(|(above, _)| above);
        let common = above.and_then(|above| above.strip_suffix("/worktrees"));
        format!("{}/objects", common.unwrap_or(&self.git_folder))
    }

    /// `path`, which starts at the root, as git spells it.
    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }
}

impl TrackedFiles {
    /// If `root` is a linked worktree, `git_folder` is the repository that it sees as `.git`.
    pub fn new(root: PathBuf, git_folder: Option<PathBuf>) -> Self {
        Self { disk: Disk { root, git_folder }, indexes: HashMap::new() }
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
                State::Folder { .. } => dot_git,
                State::File(_) => self.follow_pointer(&dot_git)?,
                _ => return None,
            };
            Some(WorkTree { prefix, git_folder })
        })
    }

    /// Where the file `pointer` leads, as a path from the root, if that is in the project.
    /// It is a `.git` that names a repository, or a `gitdir` that names a worktree's `.git`.
    pub fn follow_pointer(&self, pointer: &str) -> Option<String> {
        let text = String::from_utf8(self.disk.read(pointer, MAX_REF_BYTES).ok()?).ok()?;
        let target = text.strip_prefix("gitdir:").unwrap_or(&text).trim();
        let target = without_dots(&self.disk.on_host(pointer).parent()?.join(target));
        let in_git = self.disk.git_folder.as_ref().and_then(|it| target.strip_prefix(it).ok());
        let path = match in_git {
            Some(below) => Path::new(".git").join(below),
            None => target.strip_prefix(&self.disk.root).ok()?.to_owned(),
        };
        Some(path.to_str()?.trim_end_matches('/').to_owned())
    }

    /// What the index has at `path`. It fails if the index cannot be understood.
    pub fn at(&mut self, tree: &WorkTree, path: &str) -> io::Result<Option<Tracked>> {
        let index = self.index(tree)?;
        let Some(index) = &*index else { return Ok(None) };
        let name = tree.relative(path).into();
        let stages = [Stage::Unconflicted, Stage::Ours];
        let entry = stages.into_iter().find_map(|stage| index.entry_by_path_and_stage(name, stage));
        Ok(match entry {
            Some(entry) if !is_checked_out(entry) => None,
            Some(entry) if entry.mode == Mode::COMMIT => Some(Tracked::Folder),
            Some(entry) => Some(Tracked::File(Staged {
                id: entry.id.to_string(),
                mode: entry.mode.bits(),
                size: entry.stat.size,
            })),
            None => below(index, tree.relative(path)).next().map(|_| Tracked::Folder),
        })
    }

    /// The names that the index has directly in `folder`.
    pub fn names_in(&mut self, tree: &WorkTree, folder: &str) -> io::Result<BTreeSet<String>> {
        let index = self.index(tree)?;
        let paths = index.iter().flat_map(|index| below(index, tree.relative(folder)));
        Ok(paths.filter_map(|path| path.split('/').next()).map(str::to_owned).collect())
    }

    /// The content of a file, or the target of a link. No filter is run, since one may decrypt.
    pub fn check_out(&self, tree: &WorkTree, staged: &Staged) -> io::Result<Vec<u8>> {
        // It fails if a link is on the way.
        self.disk.reach(&tree.objects())?.open_folder()?;
        let distrusted = [Some(self.disk.root.clone()), self.disk.git_folder.clone()];
        let programs = Programs::outside(&Vec::from_iter(distrusted.into_iter().flatten()));
        let arguments = ["--no-replace-objects", "cat-file", "blob", &staged.id];
        let variables = [("GIT_DIR", self.disk.on_host(&tree.git_folder))];
        let blob =
            programs.git(Path::new("/"), &arguments, variables, Instant::now() + PATIENCE)?;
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

fn is_checked_out(entry: &gix_index::Entry) -> bool {
    !entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD)
}

/// The paths that are checked out below `folder`, each from there on.
fn below<'a>(index: &'a gix_index::State, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let start = format!("{folder}/");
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
