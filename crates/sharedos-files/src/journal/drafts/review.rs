//! Drafts as a diff.

use std::io;
use std::sync::Arc;

use super::{Draft, Drafts};
use crate::journal::diff::{FileDiff, Version};
use crate::journal::history::{Location, Source};
use crate::journal::state::State;

impl Drafts {
    /// From what the actor saw at each path to its draft. It tells nothing of a hidden file's content.
    pub fn diff(&self) -> io::Result<Vec<FileDiff>> {
        let mut files = Vec::new();
        for draft in self.list()? {
            let (before, after) = (self.seen_before(&draft), self.version_of(&draft)?);
            if before.exists() || after.exists() {
                files.push(FileDiff { path: draft.path, before, after, has_other_authors: false });
            }
        }
        Ok(files)
    }

    pub(super) fn version_of(&self, draft: &Draft) -> io::Result<Version> {
        Ok(self.version(self.state_of(draft)?, draft, ""))
    }

    pub(super) fn seen_before(&self, draft: &Draft) -> Version {
        let copy = rustix::fs::lstat(self.file(&draft.path, ".base"));
        let state = match (copy.map(|copy| State::of(&copy, || None)), &draft.base) {
            (Ok(State::File(mut copy)), base) => {
                copy.mode = base.as_file().map_or(0o644, |base| base.mode);
                State::File(copy)
            }
            _ if draft.is_hidden => State::Absent,
            (_, base) => base.clone(),
        };
        self.version(state, draft, ".base")
    }

    fn version(&self, state: State, draft: &Draft, ending: &str) -> Version {
        let location = Location::Kept(self.file(&draft.path, ending));
        let source = state.as_file().map(|file| Source { location, size: file.size });
        Version { state, source, disk: Arc::new(self.owner.disk.clone()) }
    }
}
