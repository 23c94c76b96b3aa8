//! The files that decide what agents may do, and that no agent may therefore touch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sharedos_policy::DenyRule;

use super::settings::{Settings, Storage};

impl Settings {
    /// The name of the rule that keeps agents from the configuration, the store and the state folder.
    pub const OWN_FILES_RULE: &str = "sharedos-own-files";

    /// The configuration, the store with its journals, and the record of what is trusted.
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        let paths: BTreeSet<_> =
            self.config_files().into_iter().chain(self.state_files()).collect();
        paths.into_iter().collect()
    }

    /// The configuration, by each path that leads to it.
    pub(crate) fn config_files(&self) -> Vec<PathBuf> {
        let mut paths = BTreeSet::from(place_and_target(&self.file));
        paths.extend(links_to(vec![self.file.clone()]));
        paths.into_iter().collect()
    }

    /// The store with its journals, and the state folder.
    pub(crate) fn state_files(&self) -> Vec<PathBuf> {
        let mut named = Vec::from_iter(self.state.path().map(Path::to_owned));
        let mut paths = BTreeSet::new();
        if let Storage::File(store) = &self.store {
            named.push(store.clone());
            for store in place_and_target(store) {
                for ending in ["-wal", "-shm", "-journal"] {
                    paths.insert(PathBuf::from(format!("{}{ending}", store.display())));
                }
            }
            if let Some(folder) = store.parent().filter(|folder| folder.ends_with(".sharedos")) {
                paths.insert(real_place(folder));
            }
        }
        paths.extend(named.iter().flat_map(|path| place_and_target(path)));
        // Removing one of these would detach it.
        paths.extend(links_to(named));
        paths.into_iter().collect()
    }

    /// The rule that the operator cannot remove, if any of those files is under the root.
    pub(super) fn own_files_rule(&self) -> Option<DenyRule> {
        let patterns: Vec<_> =
            self.own_files().iter().filter_map(|path| self.pattern_for(path)).collect();
        (!patterns.is_empty()).then(|| DenyRule::new(Self::OWN_FILES_RULE).resources(patterns))
    }

    fn pattern_for(&self, path: &Path) -> Option<String> {
        let root = self.root.as_ref()?;
        let below =
            if root.starts_with(path) { "" } else { path.strip_prefix(root).ok()?.to_str()? };
        let mut pattern = String::from("files:/");
        for character in below.chars() {
            if "*?[]{}".contains(character) {
                pattern.extend(['[', character, ']']);
            } else {
                pattern.push(character);
            }
        }
        Some(pattern)
    }
}

/// Where `path` is, once the links above it are followed. It need not exist.
fn real_place(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => {
            folder.canonicalize().unwrap_or_else(|_| real_place(folder)).join(name)
        }
        _ => path.to_owned(),
    }
}

/// Where `path` is, and where it leads if it is a link.
pub(super) fn place_and_target(path: &Path) -> [PathBuf; 2] {
    [real_place(path), path.canonicalize().unwrap_or_else(|_| real_place(path))]
}

/// Every link that is followed on the way to one of `paths`.
pub(super) fn links_to(mut paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut links = BTreeSet::new();
    while let Some(path) = paths.pop() {
        for link in path.ancestors().map(real_place) {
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
