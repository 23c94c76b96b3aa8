//! The git repository around a project, as clients find it.

use std::path::{Path, PathBuf};

use crate::read_settings;

/// The top of the checkout that holds `folder`.
pub(crate) fn top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The folder that all subfolders and worktrees of a repository have in common: the top of its main
/// checkout. Outside a repository it is `folder` itself.
pub(crate) fn main_checkout(folder: &Path) -> PathBuf {
    let top = top(folder).unwrap_or(folder);
    of_worktree(top).unwrap_or_else(|| top.to_owned())
}

fn of_worktree(top: &Path) -> Option<PathBuf> {
    let follow = |folder: &Path, file: &str, prefix: &str| {
        let text = read_settings(&folder.join(file)).ok()?;
        folder.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let own = follow(top, ".git", "gitdir:")?;
    // Anyone can write a `.git` file that names a repository, so that has to name it in turn.
    if follow(&own, "gitdir", "")? != top.join(".git").canonicalize().ok()? {
        return None;
    }
    let mut common = follow(&own, "commondir", "")?;
    if common.ends_with(".git") {
        common.pop();
    }
    Some(common)
}
