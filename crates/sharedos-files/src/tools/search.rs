//! `files.search`

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, ResourcePath, ResourceRef, Segment, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::path::{FilePath, shown};
use crate::skipped::{Reason, Skipped};
use crate::text::{ENTRY_OVERHEAD, MAX_OUTPUT};
use crate::tree::{Kind, Tree};
use crate::walk::Selection;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    path: FilePath,
    /// Text that a name must hold, in any letter case. Empty text finds every name.
    #[schemars(length(max = 1024))]
    query: String,
    #[serde(flatten)]
    selection: Selection,
}

/// The results of a search of names or of text.
#[derive(Serialize, JsonSchema)]
pub(super) struct Found<T> {
    matches: Vec<T>,
    /// Whether there are more. Narrow the search, or raise `limit`.
    truncated: bool,
    /// How many files or folders could not be read.
    unreadable: u64,
    #[serde(default, skip_serializing_if = "Skipped::is_empty")]
    skipped: Skipped,
}

impl<T> Found<T> {
    /// The result of doing `action` to what lies below `top`.
    pub(super) fn new(
        matches: Vec<T>,
        truncated: bool,
        skipped: Skipped,
        (tree, action, top): (&Tree, &Action, &ResourceRef),
    ) -> Result<Self> {
        // Naming a skipped entry reveals part of its folder's listing.
        for folder in skipped.folders().filter(|folder| folder.starts_with(&top.path)) {
            let path = ResourcePath::new(folder.iter().map(Segment::as_str))?;
            tree.call.found(action, &ResourceRef { path, ..top.clone() });
        }
        Ok(Self { matches, truncated, unreadable: skipped.count(Reason::Unreadable), skipped })
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Named {
    path: String,
    kind: Kind,
}

impl Operation for Search {
    type Output = Found<Named>;

    const ACTIONS: &[&str] = &["search"];
    const EXTENT: Extent = Extent::EachEntry;

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.search", "Find files and folders by name, at any depth below a path.")
            .read_only()
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::EachEntry)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Found<Named>> {
        let query = self.query.to_lowercase();
        let action = Action::literal("search");
        let mut matches = Vec::new();
        let mut bytes = 0;
        let mut truncated = false;
        let skipped = self.selection.walk(tree, subject, &action, |entry, _| {
            let name = entry.name(tree);
            if !name.text().to_lowercase().contains(&query) {
                return ControlFlow::Continue(());
            }
            // `truncated` reveals a match that did not fit, so that one counts as found too.
            tree.call.found(&action, &entry.resource);
            let path = shown(name.path);
            bytes += path.len() + ENTRY_OVERHEAD;
            truncated = matches.len() == self.selection.limit() || bytes > MAX_OUTPUT;
            if truncated {
                return ControlFlow::Break(());
            }
            matches.push(Named { path, kind: entry.kind });
            ControlFlow::Continue(())
        })?;
        Found::new(matches, truncated, skipped, (tree, &action, subject))
    }
}
