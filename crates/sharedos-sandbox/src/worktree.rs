//! Finding the parts of the root's repository that lie outside the root.
//!
//! A pointer in the project may have been written by an agent, so none counts by itself.

use std::fs;
use std::path::{Path, PathBuf};

use sharedos_exec::leads_through;
use sharedos_files::journal::OuterRepository;

const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;
/// Git follows no longer a chain of borrowed objects.
const MAX_BORROWING_DEPTH: usize = 6;
/// Each is a mount.
const MAX_LENDERS: usize = 8;

/// The repository of `root`, if that lies outside it: `root` is a linked worktree or a submodule, or
/// it has no `.git` and the owner has opened the work tree at `above`.
pub fn outer_repository(root: &Path, above: Option<&Path>) -> Option<OuterRepository> {
    let is_subfolder = root.join(".git").symlink_metadata().is_err();
    let top = above.filter(|top| is_subfolder && root.starts_with(top)).unwrap_or(root);
    let in_top = top.join(".git");
    let folder = match in_top.symlink_metadata().ok()?.is_dir() {
        true => (top != root).then_some(in_top)?,
        false => common_git_folder(top).or_else(|| submodule_git_folder(top))?,
    };
    Some(OuterRepository { folder, top: top.to_owned() })
}

/// If `root` is a linked worktree, the folder outside it that holds the repository.
///
/// The pointer counts only if the folder that it names points back, as git's own do.
pub fn common_git_folder(root: &Path) -> Option<PathBuf> {
    let own = pointed_at(root)?;
    let back = own.join(read_small_file(&own.join("gitdir"))?.trim());
    let points_back = back.parent()?.canonicalize().ok()? == root && back.ends_with(".git");
    let common = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    (points_back && are_apart(common, root)).then(|| common.to_owned())
}

/// A submodule's repository points back too, with the setting `core.worktree`.
fn submodule_git_folder(root: &Path) -> Option<PathBuf> {
    let own = pointed_at(root).filter(|own| are_apart(own, root) && own.join("HEAD").is_file())?;
    // A sparse checkout moves the setting to the first of these.
    let files = ["config.worktree", "config"].map(|name| read_small_file(&own.join(name)));
    let mut lines = files.iter().flatten().flat_map(|text| text.lines());
    let back =
        lines.find_map(|line| line.trim().strip_prefix("worktree")?.trim().strip_prefix('='))?;
    (own.join(back.trim().trim_matches('"')).canonicalize().ok()? == root).then_some(own)
}

/// The folders outside `root` from which the repository in `git_folder` borrows objects, as a shared
/// clone does. These cannot point back, so the caller must know that no agent wrote the list.
pub fn borrowed_objects(git_folder: &Path, root: &Path) -> Vec<PathBuf> {
    let writable = [root.to_owned(), git_folder.to_owned()];
    let (mut found, mut borrowers) = (Vec::new(), vec![git_folder.join("objects")]);
    for _ in 0..MAX_BORROWING_DEPTH {
        for named in std::mem::take(&mut borrowers).iter().flat_map(|it| alternates_of(it)) {
            let Ok(objects) = named.canonicalize() else { continue };
            let is_in_a_repository =
                objects.ends_with("objects") && objects.with_file_name("HEAD").is_file();
            let is_safe = !leads_through(&named, &writable) && are_apart(&objects, root);
            if is_in_a_repository
                && is_safe
                && !found.contains(&objects)
                && found.len() < MAX_LENDERS
            {
                borrowers.push(objects.clone());
                found.push(objects);
            }
        }
    }
    found
}

/// A list that is reached through a link is not the one that the rules protect.
fn alternates_of(objects: &Path) -> Vec<PathBuf> {
    let file = objects.join("info/alternates");
    let is_direct = file.canonicalize().is_ok_and(|real| real == file);
    let list = read_small_file(&file).filter(|_| is_direct).unwrap_or_default();
    let whole_path = |line: &str| {
        let (mut base, mut rest) = (objects, Path::new(line));
        while let (Some(parent), Ok(below)) = (base.parent(), rest.strip_prefix("..")) {
            (base, rest) = (parent, below);
        }
        base.join(rest)
    };
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(whole_path).collect()
}

/// The real folder that `.git` names, if that is a file.
pub(crate) fn pointed_at(work_tree: &Path) -> Option<PathBuf> {
    let pointer = read_small_file(&work_tree.join(".git"))?;
    work_tree.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()
}

fn are_apart(one: &Path, other: &Path) -> bool {
    !one.starts_with(other) && !other.starts_with(one)
}

/// It follows no link, and waits at no FIFO.
fn read_small_file(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok()?;
    let is_small = file.is_file() && file.len() <= MAX_SMALL_FILE_BYTES;
    Some(String::from_utf8_lossy(&is_small.then(|| fs::read(path))?.ok()?).into_owned())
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
