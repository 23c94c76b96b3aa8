//! `files.list`

use std::collections::BinaryHeap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::journal::Draft;
use crate::path::{FilePath, shown};
use crate::skipped::Skipped;
use crate::text::{ENTRY_OVERHEAD, MAX_OUTPUT};
use crate::tree::{Kind, Tree};
use crate::walk::{DirEntry, entries, skip_unnameable};

const LIST: Action = Action::literal("list");

const MAX_ENTRIES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    path: FilePath,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    path: String,
    entries: Vec<Listed>,
    /// Whether the folder holds more. Search it for the rest.
    truncated: bool,
    #[serde(default, skip_serializing_if = "Skipped::is_empty")]
    skipped: Skipped,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    name: String,
    kind: Kind,
}

impl Operation for List {
    type Output = Listing;

    const ACTIONS: &[&str] = &["list"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.list", "List the names in a folder, up to the first 1,000.")
            .read_only()
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Listing> {
        let folder = tree.find(&subject.path)?.name().open_folder()?;
        let mut first = BinaryHeap::new();
        let mut truncated = false;
        let may_name = |entry: &ResourceRef| tree.call.may_name(&LIST, entry);
        // The closest valid path to an entry that is too deep is outside the folder and its guard.
        let may_name_nearest = |entry: &ResourceRef| {
            if entry.path.len() > subject.path.len() {
                may_name(entry)
            } else {
                tree.call.could(&LIST, entry)
            }
        };
        let mut skipped = Skipped::default();
        for entry in entries(tree, &folder, subject)? {
            let (resource, kind) = match entry? {
                DirEntry::Named(resource, kind) => (resource, kind),
                DirEntry::Unnameable(name) => {
                    skip_unnameable(&mut skipped, subject, &name, may_name_nearest);
                    continue;
                }
            };
            if tree.draft_at(&resource.path).is_some_and(Draft::is_own_secret)
                || may_name(&resource)
            {
                first.extend(resource.path.last().map(|name| (name.clone(), kind)));
            }
            if first.len() > MAX_ENTRIES {
                first.pop();
                truncated = true;
            }
        }
        let mut entries = Vec::new();
        let mut bytes = 0;
        for (name, kind) in first.into_sorted_vec() {
            bytes += name.as_str().len() + ENTRY_OVERHEAD;
            if bytes > MAX_OUTPUT {
                truncated = true;
                break;
            }
            entries.push(Listed { name: name.to_string(), kind });
        }
        Ok(Listing { path: shown(&subject.path), entries, truncated, skipped })
    }
}
