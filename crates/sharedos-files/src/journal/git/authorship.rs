//! Which of git's object files an agent has written.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use sharedos_ports::Timestamp;

use crate::journal::Journal;
use crate::journal::entry::Entry;
use crate::journal::state::State;

impl Journal {
    /// The loose objects and the packs that agents have made `since` then, in any repository of `root`.
    ///
    /// A pack is left out if its maker also removed an object that was there before, since a repack
    /// holds what others wrote.
    pub fn git_objects_made(&self, root: &Path, since: Timestamp) -> io::Result<HashSet<PathBuf>> {
        let entries = self.entries_since(root, since)?;
        Ok(entries.iter().filter(|it| it.header.undoes.is_none()).flat_map(objects_made).collect())
    }
}

fn objects_made(entry: &Entry) -> Vec<PathBuf> {
    let (mut made, mut has_removed) = (Vec::new(), false);
    for (key, before, after) in entry.net_changes().filter(|(key, ..)| key.git_folder().is_some()) {
        let Some(path) = key.as_path().filter(|path| path.contains("/objects/")) else { continue };
        match (&before.state, &after.state) {
            (State::Absent, State::File(_) | State::Unknown) => made.push(path),
            (State::File(_), State::Absent) => has_removed = true,
            _ => {}
        }
    }
    made.retain(|path| !has_removed || !path.contains("/objects/pack/"));
    made.into_iter().map(|path| entry.header.disk.on_host(path)).collect()
}
