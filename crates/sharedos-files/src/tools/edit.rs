//! `files.edit`

use std::io::Read;

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{Problem, Result};
use crate::path::FilePath;
use crate::text::Form;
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
        let place = tree.find(path)?;
        let locked = tree.lock(place.name())?;
        let file = locked.open(self.expected_version.as_deref())?;

        let mut bytes = Vec::new();
        if (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(Problem::TOO_LARGE.at(path));
        }
        let form = Form::of(&file)?;
        let text = form.decode(&bytes).ok_or_else(|| Problem::NOT_TEXT.at(path))?;
        let edited = self.apply(&text).map_err(|problem| problem.at(path))?;
        locked.put(&form.file(&edited), Some(&file))
    }
}

impl Edit {
    fn apply(self, text: &str) -> std::result::Result<String, Problem> {
        // A model writes LF whatever it has read, and does not mean to change the line ends.
        let all_crlf =
            text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
        let (old, new) = match all_crlf && !self.old.contains('\r') {
            true => (crlf(&self.old), crlf(&self.new)),
            false => (self.old, self.new),
        };
        match (text.find(&old), text.rfind(&old)) {
            (None, _) => Err(Problem::NO_MATCH),
            (first, last) if first != last => Err(Problem::MANY_MATCHES),
            _ => Ok(text.replacen(&old, &new, 1)),
        }
    }
}

fn crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}
