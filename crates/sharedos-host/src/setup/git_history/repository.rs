//! Finding git repositories, and reading from one that may be hostile.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sharedos_admin::{Error, Result};
use sharedos_exec::Programs;

/// With these, git reads only the repository's own settings and objects.
const ENVIRONMENT: [(&str, &str); 4] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_WORK_TREE", "/"),
];

/// Each path is named by the commit that brought it in, be that a first commit or a merge.
/// Older stashes are only in the reflog.
const LIST_HISTORY: [&str; 14] = [
    "log",
    "--all",
    "--reflog",
    "--root",
    "-c",
    "--name-only",
    "-z",
    "--format=",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--no-show-signature",
    "--no-notes",
    "--no-color",
];

/// Both paths start at the file root.
pub(super) struct Repository {
    /// The repository's folder, or a file that points to it.
    pub(super) git_folder: PathBuf,
    pub(super) work_tree: PathBuf,
}

/// The repositories at or below `root`, or `None` if the time ran out. It follows no link, and blocks.
pub(super) fn find(root: &Path, deadline: Instant) -> Option<Vec<Repository>> {
    let mut repositories = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        if Instant::now() > deadline {
            return None;
        }
        let git_folder = folder.join(".git");
        if is_repository(&root.join(&git_folder)) {
            repositories.extend(submodules(root, &git_folder, &folder));
            repositories.push(Repository { git_folder, work_tree: folder.clone() });
        }
        let names = subfolders(&root.join(&folder)).filter(|name| name != Path::new(".git"));
        folders.extend(names.map(|name| folder.join(name)));
    }
    Some(repositories)
}

/// Package caches leave an empty file named `.git`, to stop git from looking further up.
fn is_repository(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_dir() || found.len() > 0)
}

/// A submodule's history stays in `modules`, under its name, even when it is not checked out.
fn submodules(root: &Path, git_folder: &Path, work_tree: &Path) -> Vec<Repository> {
    let mut found = Vec::new();
    let mut candidates = vec![(git_folder.join("modules"), work_tree.to_owned())];
    while let Some((git_folder, work_tree)) = candidates.pop() {
        if root.join(&git_folder).is_symlink() {
            continue;
        }
        if root.join(&git_folder).join("HEAD").is_file() {
            candidates.push((git_folder.join("modules"), work_tree.clone()));
            found.push(Repository { git_folder, work_tree });
            continue;
        }
        for name in subfolders(&root.join(&git_folder)) {
            candidates.push((git_folder.join(&name), work_tree.join(&name)));
        }
    }
    found
}

/// What this user cannot list, a command cannot list either.
fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.file_name().into())
}

/// Reads the repositories under a root, until a deadline.
#[derive(Clone)]
pub(super) struct Git {
    pub(super) programs: Programs,
    pub(super) root: PathBuf,
    pub(super) deadline: Instant,
}

impl Git {
    /// Each is a key, a newline and a value.
    pub(super) async fn settings(&self, repository: &Repository) -> Result<BTreeSet<String>> {
        self.list(repository, &["config", "--list", "-z"]).await
    }

    /// The paths in any commit or stash, and in the index. They start at the work tree.
    pub(super) async fn stored_paths(&self, repository: &Repository) -> Result<BTreeSet<String>> {
        let mut paths = self.list(repository, &LIST_HISTORY).await?;
        paths.extend(self.list(repository, &["ls-files", "-z"]).await?);
        Ok(paths)
    }

    async fn list(
        &self,
        repository: &Repository,
        words: &'static [&str],
    ) -> Result<BTreeSet<String>> {
        let Self { programs, root, deadline } = self.clone();
        let git_folder = root.join(&repository.git_folder);
        let asking = tokio::task::spawn_blocking(move || {
            let fixed = ENVIRONMENT.map(|(name, value)| (name, OsStr::new(value)));
            let variables = fixed.into_iter().chain([("GIT_DIR", git_folder.as_os_str())]);
            programs.git(Path::new("/"), words, variables, deadline)
        });
        let output = asking.await.map_err(Error::failed)?.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => Error::failed("git took too long"),
            ErrorKind::FileTooLarge => Error::failed("its history is too large"),
            _ => Error::failed(format!("cannot run git: {error}")),
        })?;
        let output = output.ok_or_else(|| {
            Error::failed("git cannot read all of it; `git log --all --stat` may say why")
        })?;
        let entries = output.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        let distinct: BTreeSet<&[u8]> = entries.collect();
        Ok(distinct.into_iter().map(|entry| String::from_utf8_lossy(entry).into_owned()).collect())
    }
}
