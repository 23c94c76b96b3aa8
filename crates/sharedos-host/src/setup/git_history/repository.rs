//! Finding git repositories.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sharedos_sandbox::borrowed_objects;

use super::Examiner;

pub(super) struct Repository {
    /// The folder of its objects and refs, as rules know it. It starts at the file root.
    pub(super) git_folder: PathBuf,
    /// Where that really is.
    pub(super) on_host: PathBuf,
    /// Its own `objects`, and those that it borrows.
    pub(super) object_folders: Vec<PathBuf>,
    /// On the host. It can lie above the root.
    work_tree: PathBuf,
}

impl Examiner {
    /// The repositories at or below the root, and whether there was time to find them all.
    pub(super) fn find_repositories(&self) -> (Vec<Repository>, bool) {
        let mut repositories = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            if Instant::now() > self.deadline {
                return (repositories, false);
            }
            repositories.extend(self.repositories_in(&folder.join(".git")));
            let names = subfolders(&self.root.join(&folder)).filter(|it| it != Path::new(".git"));
            folders.extend(names.map(|name| folder.join(name)));
        }
        (repositories, true)
    }

    /// The repository in one `.git`, and those of its submodules. A file of that name below the root
    /// holds none, and only points into another `.git`.
    pub(super) fn repositories_in(&self, git_folder: &Path) -> Vec<Repository> {
        let is_roots = git_folder == Path::new(".git");
        let (on_host, work_tree) = match is_roots.then(|| self.settings.outer_repository()) {
            Some(Some(outer)) => (outer.folder, outer.top),
            _ => (self.root.join(git_folder), self.root.join(git_folder).with_file_name("")),
        };
        let mut candidates = vec![Repository::new(git_folder.to_owned(), on_host, work_tree)];
        let mut found = Vec::new();
        while let Some(mut candidate) = candidates.pop() {
            // The name of a submodule can have slashes.
            if !candidate.has_objects() {
                let names = subfolders(&candidate.on_host);
                candidates.extend(names.map(|name| candidate.submodule(&name, &name)));
                continue;
            }
            for modules in candidate.worktree_folders().map(|own| own.join("modules")) {
                let names = subfolders(&candidate.on_host.join(&modules));
                candidates.extend(names.map(|it| candidate.submodule(&modules.join(&it), &it)));
            }
            candidate.object_folders.extend(borrowed_objects(&candidate.on_host, &self.root));
            found.push(candidate);
        }
        found
    }

    /// The way from the root to the file that `repository` knows as `name`.
    pub(super) fn path_of(&self, repository: &Repository, name: &str) -> PathBuf {
        let file = repository.work_tree.join(name);
        let mut ways = self.root.ancestors().enumerate().filter_map(|(steps_up, folder)| {
            Some(Path::new(&"../".repeat(steps_up)).join(file.strip_prefix(folder).ok()?))
        });
        ways.next().unwrap_or_default()
    }
}

impl Repository {
    pub(super) fn new(git_folder: PathBuf, on_host: PathBuf, work_tree: PathBuf) -> Self {
        Self { git_folder, object_folders: vec![on_host.join("objects")], on_host, work_tree }
    }

    fn has_objects(&self) -> bool {
        let is_top = self.git_folder.ends_with(".git");
        self.on_host.join("objects").is_dir() && (is_top || self.on_host.join("HEAD").exists())
    }

    /// A submodule's history stays under its name, even when it is not checked out.
    fn submodule(&self, below: &Path, name: &Path) -> Self {
        Self::new(self.git_folder.join(below), self.on_host.join(below), self.work_tree.join(name))
    }

    /// Where below it each of its worktrees, the main one too, has its own files.
    pub(super) fn worktree_folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let linked = subfolders(&self.on_host.join("worktrees"));
        linked.map(|name| Path::new("worktrees").join(name)).chain([PathBuf::new()])
    }

    /// The index of each of its worktrees.
    pub(super) fn indexes(&self) -> Vec<PathBuf> {
        let indexes = self.worktree_folders().map(|own| self.on_host.join(own).join("index"));
        indexes.filter(|index| index.is_file()).collect()
    }
}

/// It follows no link. What this user cannot list, a command cannot list either.
fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = (!folder.is_symlink()).then(|| fs::read_dir(folder).ok()).flatten();
    let entries = listing.into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.file_name().into())
}
