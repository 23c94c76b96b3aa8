//! Changes to protected files, which a person is asked to apply.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::Digest;

/// The drafts that one session offers in one working tree. An agent chose the paths, so escape them
/// before you show them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DraftOffer {
    /// Stands for every byte that would be written, and for what that would replace.
    pub digest: Digest,
    /// The folder of the working tree.
    pub root: String,
    /// The paths of the new files, from the root.
    pub created: Vec<String>,
    /// Those of the files that would change.
    pub replaced: Vec<String>,
    /// Those of the files that would go.
    pub deleted: Vec<String>,
}

impl DraftOffer {
    /// An offer with no path yet.
    pub fn new(digest: Digest, root: String) -> Self {
        Self { digest, root, created: Vec::new(), replaced: Vec::new(), deleted: Vec::new() }
    }

    /// Each path, after the action that applying its draft would be.
    pub fn changes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("create", &self.created), ("replace", &self.replaced), ("delete", &self.deleted)]
            .into_iter()
            .flat_map(|(action, paths)| paths.iter().map(move |path| (action, path.as_str())))
    }
}
