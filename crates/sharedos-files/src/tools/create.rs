//! `files.create`

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::path::FilePath;
use crate::tree::Tree;
use crate::write::Written;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Create {
    path: FilePath,
    content: String,
}

impl Operation for Create {
    type Output = Written;

    const ACTIONS: &[&str] = &["create"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.create", "Create a file and any missing folders. Never overwrites.")
            .destructive(false)
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Written> {
        let location = tree.create_parents(&subject.path)?;
        location.name().require_free()?;
        tree.lock(location.name())?.put(self.content.as_bytes(), None)
    }
}
