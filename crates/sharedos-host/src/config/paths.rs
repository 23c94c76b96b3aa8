//! Where a path really leads.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// `path` from `folder`, with each `..` taken out. The folders that it would pass through need not
/// be in the sandbox.
pub(super) fn join_plainly(folder: &Path, path: &Path) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in folder.join(path).components() {
        if component == Component::ParentDir {
            // The parent of a link is the parent of its target.
            joined = joined.canonicalize().unwrap_or(joined);
            joined.pop();
        } else {
            joined.push(component);
        }
    }
    joined
}

/// Where `path` is, once the links above it are followed. It need not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => {
            folder.canonicalize().unwrap_or_else(|_| real_path(folder)).join(name)
        }
        _ => path.to_owned(),
    }
}

/// Where `path` is, and where it leads if it is a link.
pub(super) fn path_and_target(path: &Path) -> [PathBuf; 2] {
    [real_path(path), path.canonicalize().unwrap_or_else(|_| real_path(path))]
}

/// Every link that is followed on the way to one of `paths`.
pub(super) fn links_to(mut paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut links = BTreeSet::new();
    while let Some(path) = paths.pop() {
        for link in path.ancestors().map(real_path) {
            if let Ok(target) = link.read_link()
                && let Some(folder) = link.parent()
                && links.insert(link.clone())
            {
                paths.push(folder.join(target));
            }
        }
    }
    links
}

/// Where `path`, or a link on the way to it, lies under `area`.
pub(super) fn path_under(area: &Path, path: &Path) -> Option<PathBuf> {
    let mut paths = Vec::from(path_and_target(path));
    paths.extend(links_to(vec![path.to_owned()]));
    paths.into_iter().find(|path| path.starts_with(area))
}

/// `word`, with the user's home folder in place of a `~/` at its start.
pub(crate) fn with_home(word: &str) -> String {
    match (word.strip_prefix("~/"), std::env::home_dir()) {
        (Some(below), Some(home)) => home.join(below).to_string_lossy().into_owned(),
        _ => word.to_owned(),
    }
}
