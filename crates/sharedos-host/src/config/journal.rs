//! The project's journal.

use std::sync::LazyLock;

use sharedos_files::Journal;
use sharedos_policy::ResourceSet;

use super::settings::Settings;

impl Settings {
    /// There is none without a state folder. Worktrees share it, as they share the store.
    pub(crate) fn journal(&self) -> Option<Journal> {
        // Most commands change nothing, and need not compile the list.
        let caches = LazyLock::new(|| ResourceSet::new(&["@caches".to_owned()]));
        let journal = Journal::at(self.state.journal(&self.main_file)?);
        Some(journal.skipping(move |folder| caches.as_ref().is_ok_and(|it| it.contains(folder))))
    }
}
