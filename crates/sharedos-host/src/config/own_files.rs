//! The files that decide what agents may do, and that no agent may therefore touch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sharedos_policy::DenyRule;

use super::paths::{links_to, path_and_target, real_path};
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
        let mut paths = BTreeSet::from(path_and_target(&self.file));
        paths.extend(links_to(vec![self.file.clone()]));
        paths.into_iter().collect()
    }

    /// The store with its journals, the state folder, and the journal of changes.
    pub(crate) fn state_files(&self) -> Vec<PathBuf> {
        let mut named = Vec::from_iter(self.state.path().map(Path::to_owned));
        named.extend(self.undo.folder.clone());
        let mut paths = BTreeSet::new();
        if let Storage::File(store) = &self.store {
            named.push(store.clone());
            for store in path_and_target(store) {
                for ending in ["-wal", "-shm", "-journal", ".reserve"] {
                    paths.insert(PathBuf::from(format!("{}{ending}", store.display())));
                }
            }
            if let Some(folder) = store.parent().filter(|folder| folder.ends_with(".sharedos")) {
                paths.insert(real_path(folder));
            }
        }
        paths.extend(named.iter().flat_map(|path| path_and_target(path)));
        // Removing one of these would detach it.
        paths.extend(links_to(named));
        paths.into_iter().collect()
    }

    /// The rule that the operator cannot remove, if any of those files is under the root.
    pub(super) fn own_files_rule(&self) -> Option<DenyRule> {
        let patterns: Vec<_> =
            self.own_files().iter().filter_map(|path| self.pattern_for(path)).collect();
        // Git must be able to check out the configuration. The sandbox hides the rest, draft or not.
        let rule = DenyRule::new(Self::OWN_FILES_RULE).draft(true);
        (!patterns.is_empty()).then(|| rule.resources(patterns))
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
