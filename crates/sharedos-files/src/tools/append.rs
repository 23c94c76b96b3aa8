//! `files.append`

use std::io::{Read, Write};

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{At, Problem, Result};
use crate::path::FilePath;
use crate::text::{self, Form};
use crate::tree::Tree;
use crate::write::Written;

/// How much of a file is read to see that it is text.
const SAMPLE: u64 = 8 << 10;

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

    /// Writes in place, so that it costs only what it adds and loses nothing that another program
    /// appends meanwhile.
    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Written> {
        let place = tree.find(&subject.path)?;
        let locked = tree.lock(place.name())?;
        let mut file = locked.open(self.expected_version.as_deref())?;

        let mut sample = Vec::new();
        let cut = text::reader(&file).take(SAMPLE).read_to_end(&mut sample)? as u64 == SAMPLE;
        text::checked(&sample, cut).ok_or_else(|| Problem::NOT_TEXT.at(&subject.path))?;

        let (bytes, size) = (Form::of(&file)?.encode(&self.content), file.metadata()?.len());
        let appended = file.write_all(&bytes).and_then(|()| file.sync_data());
        appended.inspect_err(|_| drop(file.set_len(size))).at(&subject.path)?;
        Ok(Written::new(&file, &subject.path)?)
    }
}
