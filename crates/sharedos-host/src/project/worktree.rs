//! A linked worktree of git, and the main checkout that it belongs to.

use std::path::{Path, PathBuf};

use sharedos_sandbox::common_git_folder;

pub(super) struct Worktree {
    pub(super) top: PathBuf,
    main_top: PathBuf,
}

impl Worktree {
    /// The one that holds `file`. A bare repository has no main checkout, so its worktrees have none.
    pub(super) fn around(file: &Path) -> Option<Self> {
        let top = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
        let repository = common_git_folder(top).filter(|folder| folder.ends_with(".git"))?;
        Some(Self { top: top.to_owned(), main_top: repository.parent()?.to_owned() })
    }

    /// The place in the main checkout that stands for `path` in the worktree.
    pub(super) fn to_main(&self, path: &Path) -> Option<PathBuf> {
        Some(self.main_top.join(path.strip_prefix(&self.top).ok()?))
    }

    /// The reverse of [`to_main`](Self::to_main).
    pub(super) fn to_worktree(&self, path: &Path) -> Option<PathBuf> {
        Some(self.top.join(path.strip_prefix(&self.main_top).ok()?))
    }
}
