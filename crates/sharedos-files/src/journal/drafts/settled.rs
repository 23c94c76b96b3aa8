//! What became of a session's drafts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::DraftKind;

/// What [settling](super::Drafts::settle) did, and what it left. It tells nothing that the actor may
/// not know. Agents choose the paths, so escape them before you show them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Settled {
    /// The paths that were written to the host at once.
    pub applied: BTreeSet<String>,
    /// The paths that were written at once for another `HEAD`, and have not been put back.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub out_of_step: BTreeSet<String>,
    /// The drafts whose files someone else had changed.
    pub set_aside: Vec<SetAside>,
    /// The drafts that are left, in the order of their paths.
    pub remaining: Vec<Remaining>,
    /// The git folders, such as `.git`, in which only the session sees that a rebase is under way.
    pub unfinished_rebases: Vec<String>,
}

/// Drafts that were set aside together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetAside {
    /// What names them to `sharedos diff` and `sharedos undo`.
    pub id: String,
    /// Their paths.
    pub paths: Vec<String>,
}

/// A draft that is left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remaining {
    /// From the root.
    pub path: String,
    /// What the session sees there.
    pub kind: DraftKind,
    /// What is to be done about it.
    pub standing: Standing,
}

/// What is to be done about a draft that is left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// It stays the agent's, as its git settings and hooks do, and no one is told.
    Private,
    /// It is at an untracked name that is hidden or ignored. A person is told, and not asked.
    Listed,
    /// A person is asked about it.
    Offered,
    /// A command is writing it, or git is at work, so it is settled later.
    InUse,
}

impl Settled {
    /// Whether there is nothing to tell.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The drafts that are left with this `standing`.
    pub fn with(&self, standing: Standing) -> impl Iterator<Item = &Remaining> {
        self.remaining.iter().filter(move |draft| draft.standing == standing)
    }

    /// Takes in a `later` settling of the same drafts.
    pub fn extend(&mut self, later: Self) {
        let Self { applied, out_of_step, set_aside, remaining, unfinished_rebases } = later;
        self.applied.extend(applied);
        self.out_of_step.extend(out_of_step);
        self.set_aside.extend(set_aside);
        (self.remaining, self.unfinished_rebases) = (remaining, unfinished_rebases);
    }
}
