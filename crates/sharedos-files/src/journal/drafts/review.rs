//! Drafts as a diff.

use std::io::{self, Read};
use std::sync::Arc;

use super::{Draft, Drafts};
use crate::journal::diff::{FileDiff, Version};
use crate::journal::history::{Location, Source};
use crate::journal::state::State;

/// A review shows a text up to this size.
const MAX_TEXT_BYTES: u64 = 8 << 20;
/// The same for a file with a NUL, which a shell runs all the same.
const MAX_BINARY_BYTES: u64 = 64 << 10;
/// As git does, this looks for a NUL only among so many bytes.
const SNIFFED_BYTES: u64 = 8000;

impl FileDiff {
    /// Whether a person can be shown this draft line by line. If not, it is applied only by name.
    pub fn is_fit_for_review(&self) -> bool {
        is_fit_for_review(&self.before) && is_fit_for_review(&self.after)
    }
}

fn is_fit_for_review(version: &Version) -> bool {
    if !version.exists() || version.link_target().is_some() {
        return true;
    }
    let (Ok(Some(content)), Some(size)) = (version.content(), version.size()) else { return false };
    let mut start = Vec::new();
    content.take(SNIFFED_BYTES).read_to_end(&mut start).is_ok()
        && size <= if start.contains(&0) { MAX_BINARY_BYTES } else { MAX_TEXT_BYTES }
}

impl Drafts {
    /// From what the actor saw at each path to its draft. It tells nothing of a hidden file's content.
    pub fn diff(&self) -> io::Result<Vec<FileDiff>> {
        let mut files = Vec::new();
        for draft in self.list()? {
            let file = self.diff_of(&draft)?;
            if file.before.exists() || file.after.exists() {
                files.push(file);
            }
        }
        Ok(files)
    }

    pub(super) fn diff_of(&self, draft: &Draft) -> io::Result<FileDiff> {
        let (before, after) = (self.seen_before(draft), self.version_of(draft)?);
        Ok(FileDiff { path: draft.path.clone(), before, after, has_other_authors: false })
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
