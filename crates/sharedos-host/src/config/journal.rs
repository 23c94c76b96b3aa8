//! The `[undo]` table, and the project's journal.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use sharedos_admin::input::length_of_time;
use sharedos_admin::{Error, Result};
use sharedos_files::Journal;
use sharedos_policy::{ResourceSet, Words};

use super::paths::join_plainly;
use super::settings::Settings;

/// Less would refuse the first change to a file of ordinary size, so it is most likely a missing unit.
const MIN_SPACE: ByteSize = ByteSize::mib(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UndoTable {
    keep: Option<String>,
    space: Option<String>,
    #[serde(default, deserialize_with = "Words::optional")]
    skip: Option<Vec<String>>,
    folder: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct UndoSettings {
    keep: Duration,
    space: u64,
    /// Patterns and built-in lists, as in a rule's `resources`.
    skip: Vec<String>,
    /// Where the journal is, if not in the state folder.
    pub(crate) folder: Option<PathBuf>,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self {
            keep: Journal::DEFAULT_KEEP,
            space: Journal::DEFAULT_SPACE,
            skip: vec!["@caches".to_owned()],
            folder: None,
        }
    }
}

impl UndoTable {
    /// `base` is the folder of the configuration.
    pub(super) fn resolve(self, base: &Path) -> Result<UndoSettings> {
        let mut undo = UndoSettings::default();
        if let Some(keep) = self.keep {
            let remedy = "write `keep` as a length of time, such as 14d, or 0s to turn undo off";
            undo.keep = length_of_time(&keep).ok_or_else(|| Error::invalid(remedy))?;
        }
        if let Some(space) = self.space {
            let remedy = "write `space` as a size of at least 1MiB, such as 500MiB or 2GiB";
            let space = space.trim().parse::<ByteSize>().ok().filter(|it| *it >= MIN_SPACE);
            undo.space = space.ok_or_else(|| Error::invalid(remedy))?.as_u64();
        }
        if let Some(skip) = self.skip {
            let in_skip = |problem| Error::invalid(format!("in `skip`, {problem}"));
            ResourceSet::new(&skip).map_err(|error| in_skip(error.to_string()))?;
            if let Some(other) = skip.iter().find(|it| !it.starts_with('@') && !is_of_files(it)) {
                return Err(in_skip(format!("write {other:?} as a pattern such as files:/build")));
            }
            undo.skip = skip;
        }
        if let Some(folder) = self.folder.as_deref().map(str::trim) {
            if folder.is_empty() || folder.starts_with('~') {
                return Err(Error::invalid("write the whole path of the journal's `folder`"));
            }
            undo.folder = Some(join_plainly(base, Path::new(folder)));
        }
        Ok(undo)
    }
}

fn is_of_files(pattern: &str) -> bool {
    pattern.split_once(':').is_some_and(|(it, _)| it == sharedos_files::NAMESPACE)
}

impl UndoSettings {
    /// Whether a process that keeps changes by `self` keeps all that `new` would, and in the same place.
    pub(super) fn keeps_all_of(&self, new: &Self) -> bool {
        self.folder == new.folder
            && (!self.keep.is_zero() || new.keep.is_zero())
            && self.skip.iter().all(|pattern| new.skip.contains(pattern))
    }
}

impl Settings {
    /// There is none without a folder for it. Worktrees share it, as they share the store.
    pub(crate) fn journal(&self) -> Option<Journal> {
        let UndoSettings { keep, space, skip, folder } = self.undo.clone();
        let branches = self.state.branches().filter(|_| folder.is_none());
        let folder = folder.or_else(|| self.state.journal(&self.main_file))?;
        // Most commands change nothing, and need not compile the list.
        let caches = LazyLock::new(move || ResourceSet::new(&skip));
        let journal = Journal::at(folder).keeping_for(keep).within(space);
        let journal = journal.with_direct_folders(&self.sandbox.direct);
        let journal = match branches {
            Some(branches) => journal.noting_branches_in(branches),
            None => journal,
        };
        Some(journal.skipping(move |folder| caches.as_ref().is_ok_and(|it| it.contains(folder))))
    }
}
