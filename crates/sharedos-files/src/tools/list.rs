//! `files.list`

use std::collections::BinaryHeap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::path::{FilePath, shown};
use crate::tree::{Kind, Tree};
use crate::walk::{Entry, entries};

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
        let (mut first, mut truncated) = (BinaryHeap::new(), false);
        for entry in entries(tree, &folder, subject)? {
            let Entry { resource: Some(resource), kind } = entry? else { continue };
            if tree.call.may_name(&Action::literal("list"), &resource) {
                first.extend(resource.path.last().map(|name| (name.clone(), kind)));
            }
            if first.len() > MAX_ENTRIES {
                first.pop();
                truncated = true;
            }
        }
        let sorted = first.into_sorted_vec().into_iter();
        let entries = sorted.map(|(name, kind)| Listed { name: name.to_string(), kind }).collect();
        Ok(Listing { path: shown(&subject.path), entries, truncated })
    }
}
