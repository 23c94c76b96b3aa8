//! `files.delete`

use cap_std::fs::OpenOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, HandlerError, ResourceRef, Segment, Tool, ToolBuilder};

use super::Operation;
use crate::error::{At, Problem, Result};
use crate::journal::Step;
use crate::path::{FilePath, STAGING, shown};
use crate::tree::{Kind, Name, Tree};
use crate::version;
use crate::walk::for_each_below;
use crate::write::sync;

const DELETE: Action = Action::literal("delete");

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Delete {
    path: FilePath,
    /// Delete a folder with all that it holds.
    #[serde(default)]
    recursive: bool,
    /// Fail if the file is no longer at this version.
    expected_version: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Deleted {
    path: String,
    /// How many files and folders are gone.
    deleted: u64,
}

impl Operation for Delete {
    type Output = Deleted;

    const ACTIONS: &[&str] = &["delete"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.delete", "Delete a file or a folder.").destructive(true)
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, if self.recursive { Extent::EachEntry } else { Extent::Exact })
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Deleted> {
        if subject.path.is_empty() {
            return Err(Problem::ROOT.at(&[]));
        }
        let location = tree.find(&subject.path)?;
        let name = location.name();
        let _locked = tree.lock(name)?;
        if let Some(expected) = self.expected_version.as_deref() {
            version::check(&name.open_file(&mut OpenOptions::new())?, Some(expected), name.path)?;
        }

        if name.metadata()?.is_dir() {
            let removed = self.remove_folder(tree, name, subject);
            removed.map_err(|error| with_progress(error, name.path, tree.changes()))?;
        } else {
            name.require_file()?;
            remove(tree, name, Kind::File)?;
        }
        sync(name.parent)?;
        Ok(Deleted { path: shown(name.path), deleted: tree.changes() })
    }
}

impl Delete {
    fn remove_folder(&self, tree: &Tree, name: Name<'_>, subject: &ResourceRef) -> Result<()> {
        if self.recursive {
            let folder = name.open_folder()?;
            let allows = |entry: &ResourceRef| tree.call.allows(&DELETE, entry);
            // A dry run comes first, so that nothing is deleted if any entry is refused.
            for_each_below(tree, &folder, subject, &allows, &|_, _| Ok(()))?;
            for_each_below(tree, &folder, subject, &allows, &|entry, kind| {
                remove(tree, entry, kind)
            })?;
        }
        remove(tree, name, Kind::Folder)
    }
}

/// Once something is gone, the call has failed part of the way, and is no longer a refusal.
fn with_progress(error: HandlerError, path: &[Segment], deleted: u64) -> HandlerError {
    if deleted == 0 {
        return error;
    }
    let cause = match &error {
        HandlerError::Failed(error) => error.message.as_str(),
        HandlerError::EntryRefused => "it holds an entry that you may not delete",
        _ => "the system reported an error",
    };
    let progress = format!("{deleted} of its files and folders went, and then it stopped: {cause}");
    Problem::PARTLY_DELETED.advising(path, &progress)
}

/// Removes an empty folder, or anything else without following it.
fn remove(tree: &Tree, name: Name<'_>, kind: Kind) -> Result<()> {
    if kind != Kind::Folder {
        return tree
            .change(Step::Remove(name.path), || name.parent.remove_file(name.text()))
            .at(name.path);
    }
    drop(name.open_folder()?.remove_file(STAGING));
    tree.change(Step::Remove(name.path), || name.parent.remove_dir(name.text())).at(name.path)
}
