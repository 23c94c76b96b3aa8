//! Recognising a linked worktree of git.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// If `root` is a linked worktree, the folder outside it that holds the repository.
///
/// The pointer lies in the project, where an agent may have written it. So it counts only if the
/// folder that it names points back, as git's own do.
pub fn common_git_folder(root: &Path) -> Option<PathBuf> {
    if !is_small_file(&root.join(".git")) {
        return None;
    }
    let own = follow_git_pointer(root).ok()?.canonicalize().ok()?;
    let back_pointer = Some(own.join("gitdir")).filter(|file| is_small_file(file))?;
    let back = own.join(fs::read_to_string(back_pointer).ok()?.trim());
    let points_back = back.parent()?.canonicalize().ok()? == root && back.ends_with(".git");
    let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    let is_apart = !common.starts_with(root) && !root.starts_with(common);
    (points_back && is_apart).then(|| common.to_owned())
}

/// The folder that the file `.git` names, as it does in a linked worktree or a submodule.
pub(crate) fn follow_git_pointer(work_tree: &Path) -> io::Result<PathBuf> {
    let mut pointer = String::new();
    fs::File::open(work_tree.join(".git"))?.take(8192).read_to_string(&mut pointer)?;
    let target = pointer.strip_prefix("gitdir:").ok_or(io::ErrorKind::NotFound)?;
    Ok(work_tree.join(target.trim()))
}

fn is_small_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= 4096)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_counts_only_if_its_target_points_back() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().canonicalize().unwrap().join(path);
        for made in ["main/.git/worktrees/linked", "linked", "impostor"] {
            fs::create_dir_all(at(made)).unwrap();
        }
        let own = at("main/.git/worktrees/linked");
        fs::write(own.join("gitdir"), format!("{}\n", at("linked/.git").display())).unwrap();
        for root in ["linked", "impostor"] {
            fs::write(at(root).join(".git"), format!("gitdir: {}\n", own.display())).unwrap();
        }
        assert_eq!(common_git_folder(&at("linked")), Some(at("main/.git")));
        assert_eq!(common_git_folder(&at("impostor")), None);
        assert_eq!(common_git_folder(&at("main")), None);
    }
}
