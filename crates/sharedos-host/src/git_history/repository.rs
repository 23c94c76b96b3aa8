//! Finding git repositories, and reading from one that may be hostile.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::timeout_at;

use crate::error::{Error, Result};

const MAX_OUTPUT_BYTES: u64 = 128 * 1024 * 1024;

/// With these, git reads only the repository's own settings, writes nothing and fetches nothing.
const ENVIRONMENT: [(&str, &str); 7] = [
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_NO_LAZY_FETCH", "1"),
    // For versions that do not know the one above.
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_WORK_TREE", "/"),
];

const RUN_NO_PROGRAM: [&str; 5] =
    ["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"];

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

impl Repository {
    /// Each is a key, a newline and a value.
    pub(super) async fn settings(
        &self,
        root: &Path,
        deadline: Instant,
    ) -> Result<BTreeSet<String>> {
        self.list(root, &["config", "--list", "-z"], deadline).await
    }

    /// The paths in any commit or stash, and in the index. They start at the work tree.
    pub(super) async fn stored_paths(
        &self,
        root: &Path,
        deadline: Instant,
    ) -> Result<BTreeSet<String>> {
        let mut paths = self.list(root, &LIST_HISTORY, deadline).await?;
        paths.extend(self.list(root, &["ls-files", "-z"], deadline).await?);
        Ok(paths)
    }

    async fn list(
        &self,
        root: &Path,
        words: &[&str],
        deadline: Instant,
    ) -> Result<BTreeSet<String>> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.envs(ENVIRONMENT).env("GIT_DIR", root.join(&self.git_folder));
        // Away from the checkout, so that a relative entry of `PATH` finds nothing in it.
        git.current_dir("/").args(RUN_NO_PROGRAM).args(words);
        // Its complaints can quote a credential.
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);

        let output = timeout_at(deadline.into(), output_of(git)).await;
        let output = output.map_err(|_| Error::failed("git took too long"))??;
        let entries = output.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        let distinct: BTreeSet<&[u8]> = entries.collect();
        Ok(distinct.into_iter().map(|entry| String::from_utf8_lossy(entry).into_owned()).collect())
    }
}

async fn output_of(mut git: Command) -> Result<Vec<u8>> {
    let mut child =
        git.spawn().map_err(|error| Error::failed(format!("cannot run git: {error}")))?;
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        let mut limited = stdout.take(MAX_OUTPUT_BYTES);
        limited.read_to_end(&mut output).await?;
        if limited.limit() == 0 {
            return Err(Error::failed("its history is too large"));
        }
    }
    if !child.wait().await?.success() {
        return Err(Error::failed("git cannot read all of it; `git log --all --stat` may say why"));
    }
    Ok(output)
}
