//! `files.move`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{At, Result};
use crate::journal::Step;
use crate::path::{FilePath, shown};
use crate::rename::rename_new;
use crate::tree::Tree;
use crate::write::sync;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    path: FilePath,
    to: FilePath,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Moved {
    path: String,
    to: String,
}

impl Operation for Move {
    type Output = Moved;

    /// Without `read`, a file could be moved to where the caller may read it.
    const ACTIONS: &[&str] = &["delete", "read", "create"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.move", "Move or rename one file. Never overwrites.").destructive(true)
    }

    fn needs(&self, action: &str) -> (&FilePath, Extent) {
        (if action == "create" { &self.to } else { &self.path }, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Moved> {
        let created = tree.call.requirements().iter().find(|allowed| allowed.action == "create");
        let target = &created.ok_or("the move has no target")?.resource.path;

        let source = tree.find(&subject.path)?;
        let from = source.name();
        let _locked = tree.lock(from)?;
        from.require_file()?;
        from.require_no_secrets()?;
        let destination = tree.create_parents(target)?;
        let to = destination.name();
        to.require_free()?;
        let rename = || rename_new(from.parent, from.text(), to.parent, to.text());
        tree.change(Step::Move(from.path, to.path), rename).at(to.path)?;
        sync(to.parent)?;
        sync(from.parent)?;
        Ok(Moved { path: shown(from.path), to: shown(to.path) })
    }
}
