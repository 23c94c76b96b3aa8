//! `files.replace`

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{Problem, Result};
use crate::path::FilePath;
use crate::text::TextFormat;
use crate::tree::{Cancellable, Tree};
use crate::version;
use crate::write::Written;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Replace {
    path: FilePath,
    content: String,
    /// Fail if the file is no longer at this version. That of a partial read is refused.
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
        let expected = self.expected_version.as_deref();
        let location = tree.find(&subject.path)?;
        let locked = tree.lock(location.name())?;
        let old = locked.open(expected)?;
        if expected.is_some_and(version::is_partial) {
            return Err(Problem::PARTLY_READ.at(&subject.path));
        }

        let format = TextFormat::of(&old)?;
        let Some(line_ends) = format.line_ends(Cancellable(&old, tree), u64::MAX)? else {
            return Err(Problem::NOT_WRITABLE_TEXT.at(&subject.path));
        };
        let text = line_ends.apply(format.unmarked(&self.content));
        locked.put(format.file(&text).as_slice(), Some(&old))
    }
}
