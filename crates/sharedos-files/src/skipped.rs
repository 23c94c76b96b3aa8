//! What a search or listing left out, so that an empty result is not taken for "there is none".

use schemars::JsonSchema;
use serde::Serialize;
use sharedos_ports::Segment;

use crate::path::shown;

/// How many paths are given for each reason.
const MAX_PATHS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    Ignored,
    Link,
    Binary,
    Unreadable,
    Unnameable,
    TooDeep,
}

impl Reason {
    fn notice(self) -> &'static str {
        match self {
            Self::Ignored => "Git ignores these. Set includeIgnored to search them.",
            Self::Link => "Links are not followed. Search one by its path to learn its target.",
            Self::Binary => "These are not text, so the search stopped in each.",
            Self::Unreadable => "These could not be read.",
            Self::Unnameable => "These folders hold names that no path can spell.",
            Self::TooDeep => "What these folders hold is past the 64 segments of a path.",
        }
    }
}

/// The entries that were left out, by reason. Nothing that policy hides may be added.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(description = "What was left out, by reason.")]
pub(crate) struct Skipped(Vec<Group>);

#[derive(Serialize, JsonSchema)]
struct Group {
    reason: Reason,
    /// A folder counts once, whatever it holds.
    count: u64,
    /// The first few.
    paths: Vec<String>,
    notice: &'static str,
    /// The folder that each of `paths` lies in.
    #[serde(skip)]
    folders: Vec<Vec<Segment>>,
}

impl Skipped {
    pub(crate) fn add(&mut self, reason: Reason, path: &[Segment]) {
        let folder = || path.split_last().map(|(_, folder)| folder.to_vec());
        let Some(group) = self.0.iter_mut().find(|group| group.reason == reason) else {
            let paths = vec![shown(path)];
            let folders = Vec::from_iter(folder());
            self.0.push(Group { reason, count: 1, paths, notice: reason.notice(), folders });
            return;
        };
        group.count += 1;
        if group.paths.len() < MAX_PATHS && !group.paths.contains(&shown(path)) {
            group.paths.push(shown(path));
            group.folders.extend(folder());
        }
    }

    /// The folders of the entries that are named.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &[Segment]> {
        self.0.iter().flat_map(|group| &group.folders).map(Vec::as_slice)
    }

    pub(crate) fn count(&self, reason: Reason) -> u64 {
        self.0.iter().find(|group| group.reason == reason).map_or(0, |group| group.count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
