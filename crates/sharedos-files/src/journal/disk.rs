//! Where the paths of an entry are.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::state::State;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Disk {
    pub(super) root: PathBuf,
    /// The repository of a linked worktree, which is judged as `.git`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) git_folder: Option<PathBuf>,
}

impl Disk {
    /// The folder that holds `path`, and the way from there.
    pub(super) fn split<'a>(&'a self, path: &'a str) -> (&'a PathBuf, &'a str) {
        match (&self.git_folder, path.strip_prefix(".git/")) {
            (Some(git_folder), Some(below)) => (git_folder, below),
            _ => (&self.root, path),
        }
    }

    /// It follows links on the way, so it is only for a path that the caller has just reached without any.
    pub(super) fn state(&self, path: &str) -> State {
        let (folder, below) = self.split(path);
        let path = folder.join(below);
        match fs::symlink_metadata(&path) {
            Ok(file) => State::of(&file, || Some(fs::read_link(&path).ok()?.into())),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => State::Absent,
                _ => State::Unknown,
            },
        }
    }
}
