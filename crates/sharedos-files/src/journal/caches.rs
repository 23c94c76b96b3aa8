//! Which paths lie in a cache.

use std::collections::HashMap;

use super::Journal;
use crate::path::{file_at, folders_above};

/// Remembers the host's answer about each folder.
#[derive(Default)]
pub(super) struct Caches(HashMap<String, bool>);

impl Caches {
    /// The length of the path of the outermost cache that holds `path`. A branch may have any name,
    /// so nothing in `.git` is a cache. Nor is a folder that git `tracks` something in.
    pub(super) fn above(
        &mut self,
        journal: &Journal,
        path: &str,
        tracks: &mut dyn FnMut(&str) -> bool,
    ) -> Option<usize> {
        let mut folders =
            folders_above(path).take_while(|folder| folder.rsplit('/').next() != Some(".git"));
        folders.find(|folder| self.is_cache(journal, folder, tracks)).map(str::len)
    }

    fn is_cache(
        &mut self,
        journal: &Journal,
        folder: &str,
        tracks: &mut dyn FnMut(&str) -> bool,
    ) -> bool {
        if let Some(is_cache) = self.0.get(folder) {
            return *is_cache;
        }
        let is_cache = file_at(folder).is_some_and(|it| (journal.is_cache)(&it)) && !tracks(folder);
        self.0.insert(folder.to_owned(), is_cache);
        is_cache
    }
}
