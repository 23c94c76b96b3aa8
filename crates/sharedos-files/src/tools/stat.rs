//! `files.stat`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Extent, ResourceRef, Timestamp, Tool, ToolBuilder};

use super::Operation;
use crate::error::Result;
use crate::path::{FilePath, shown};
use crate::tree::{Kind, Tree};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Stat {
    path: FilePath,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts {
    path: String,
    kind: Kind,
    /// In bytes, for a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// For a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    modified_at: Option<Timestamp>,
}

impl Operation for Stat {
    type Output = Facts;

    const ACTIONS: &[&str] = &["stat"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.stat", "Tell what a path is, and a file's size and last change.")
            .read_only()
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Facts> {
        let metadata = tree.find(&subject.path)?.name().metadata()?;
        // A folder's size and time would tell of entries that the caller may not see.
        let file = metadata.is_file().then_some(&metadata);
        let modified = file.and_then(|file| file.modified().ok()?.into_std().try_into().ok());
        Ok(Facts {
            path: shown(&subject.path),
            kind: metadata.file_type().into(),
            size: file.map(|file| file.len()),
            modified_at: modified.map(|at: jiff::Timestamp| at.into()),
        })
    }
}
