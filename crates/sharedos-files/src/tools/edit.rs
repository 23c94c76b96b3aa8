//! `files.edit`

use std::io::Read;

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{Problem, Result};
use crate::path::FilePath;
use crate::text::{LineEnds, TextFormat};
use crate::tree::Tree;
use crate::write::Written;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Edit {
    path: FilePath,
    /// Text that occurs exactly once in the file.
    #[schemars(length(min = 1))]
    old: String,
    /// What to put in its place.
    new: String,
    /// Fail if the file is no longer at this version.
    expected_version: Option<String>,
}

impl Operation for Edit {
    type Output = Written;

    const ACTIONS: &[&str] = &["replace", "read"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.edit", "Replace one passage of a text file, and keep all the rest.")
            .destructive(true)
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Written> {
        let path = &subject.path;
        let expected = self.expected_version.as_deref();
        let location = tree.find(path)?;
        let locked = tree.lock(location.name())?;
        let file = locked.open(expected)?;

        let mut bytes = Vec::new();
        if (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(Problem::TOO_LARGE.at(path));
        }
        let format = TextFormat::of(&file)?;
        let text = format.decode(&bytes).ok_or_else(|| Problem::NOT_WRITABLE_TEXT.at(path))?;
        let edited = self.apply(&text).map_err(|problem| problem.at(path))?;
        let written = locked.put(format.file(&edited).as_slice(), Some(&file))?;
        Ok(written.after_partial_change(expected))
    }
}

impl Edit {
    fn apply(&self, text: &str) -> std::result::Result<String, Problem> {
        let line_ends = LineEnds::of(text);
        let old = line_ends.apply(&self.old);
        let (before, after) = text.split_once(&*old).ok_or(Problem::NO_MATCH)?;
        if text.rfind(&*old) != Some(before.len()) {
            return Err(Problem::MANY_MATCHES);
        }

        // In a file of mixed line ends, the lines that hold the passage decide.
        let rest_of_line = if old.ends_with('\n') {
            ""
        } else {
            after.split_inclusive('\n').next().unwrap_or_default()
        };
        let nearby_line_ends = LineEnds::of(&format!("{old}{rest_of_line}"));
        let new = line_ends.apply(&self.new);
        let new = nearby_line_ends.apply(&new);
        Ok(format!("{before}{new}{after}"))
    }
}
