//! `files.replace`

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::path::FilePath;
use crate::text::Form;
use crate::tree::Tree;
use crate::write::Written;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Replace {
    path: FilePath,
    content: String,
    /// Fail if the file is no longer at this version.
    expected_version: Option<String>,
}

impl Operation for Replace {
    type Output = Written;

    const ACTIONS: &[&str] = &["replace"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.replace", "Replace all the text of an existing file.")
            .destructive(true)
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Written> {
        let place = tree.find(&subject.path)?;
        let locked = tree.lock(place.name())?;
        let old = locked.open(self.expected_version.as_deref())?;
        let form = Form::of(&old)?;
        locked.put(&form.file(form.unmarked(&self.content)), Some(&old))
    }
}
