//! `files.append`

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{Problem, Result};
use crate::path::FilePath;
use crate::text::TextFormat;
use crate::tree::{Cancellable, Tree};
use crate::write::Written;

/// How much of a file is read before ASCII is added, which suits any encoding that a file without a
/// mark is likely to have. Other text is added only once the whole file has proved to be Unicode.
const SAMPLE: u64 = 64 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Append {
    path: FilePath,
    content: String,
    /// Fail if the file is no longer at this version.
    expected_version: Option<String>,
}

impl Operation for Append {
    type Output = Written;

    const ACTIONS: &[&str] = &["append"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.append", "Add text to the end of an existing file.").destructive(false)
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Written> {
        let expected = self.expected_version.as_deref();
        let location = tree.find(&subject.path)?;
        let locked = tree.lock(location.name())?;
        let file = locked.open(expected)?;

        let format = TextFormat::of(&file)?;
        let most = if self.content.is_ascii() { SAMPLE } else { u64::MAX };
        let Some(line_ends) = format.line_ends(Cancellable(&file, tree), most)? else {
            return Err(Problem::NOT_WRITABLE_TEXT.at(&subject.path));
        };
        let bytes = format.encode(&line_ends.apply(&self.content));
        Ok(locked.append(&file, &bytes)?.after_partial_change(expected))
    }
}
