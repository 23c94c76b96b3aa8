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
    /// The segments of each of `paths`.
    #[serde(skip)]
    named: Vec<Vec<Segment>>,
}

impl Skipped {
    pub(crate) fn add(&mut self, reason: Reason, path: &[Segment]) {
        self.add_many(reason, 1, &[path]);
    }

    pub(crate) fn append(&mut self, later: Self) {
        later.0.iter().for_each(|group| self.add_many(group.reason, group.count, &group.named));
    }

    fn add_many(&mut self, reason: Reason, count: u64, paths: &[impl AsRef<[Segment]>]) {
        let group = match self.0.iter_mut().find(|group| group.reason == reason) {
            Some(group) => group,
            None => {
                let notice = reason.notice();
                self.0.push_mut(Group {
                    reason,
                    count: 0,
                    paths: Vec::new(),
                    notice,
                    named: Vec::new(),
                })
            }
        };
        group.count += count;
        for path in paths.iter().map(AsRef::as_ref) {
            if group.named.len() < MAX_PATHS && !group.named.iter().any(|known| known == path) {
                group.paths.push(shown(path));
                group.named.push(path.to_vec());
            }
        }
    }

    /// The folders of the entries that are named.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &[Segment]> {
        let named = self.0.iter().flat_map(|group| &group.named);
        named.filter_map(|path| path.split_last().map(|(_, folder)| folder))
    }

    pub(crate) fn count(&self, reason: Reason) -> u64 {
        self.0.iter().find(|group| group.reason == reason).map_or(0, |group| group.count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
