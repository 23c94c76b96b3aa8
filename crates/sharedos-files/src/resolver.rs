//! Paths that another program is to use.
//!
//! What a call requires follows from its arguments alone, or a denial would tell what is on disk.
//! The disk is looked at once the call is allowed, and must then fit what was required.

use sharedos_ports::{
    AccessContext, Action, CallContext, Extent, HandlerError, PathResolver, Requirement,
    ResourceRef, async_trait,
};
use unicode_normalization::UnicodeNormalization;

use crate::Files;
use crate::error::{At, Problem, Result};
use crate::path::FilePath;
use crate::tree::{Name, Tree};
use crate::walk::for_each_below;
use crate::work::Refund;

/// A path that is bound to one of these is taken for a folder.
const ACTIONS_ON_FOLDERS: [&str; 3] = ["list", "search", "grep"];
/// These actions never create a name.
const ACTIONS_ON_WHAT_EXISTS: [&str; 6] = ["list", "search", "grep", "stat", "read", "delete"];
/// These can be done to a folder itself, apart from what it holds.
const ACTIONS_ON_A_NAME: [&str; 2] = ["stat", "create"];

#[async_trait]
impl PathResolver for Files {
    async fn requirements(
        &self,
        paths: Vec<(Action, String)>,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>> {
        let mut requirements = Vec::new();
        let mut folders = Vec::new();
        for (action, text) in paths {
            let is_written_as_folder = text.ends_with('/');
            let resource = self.resource(&FilePath::Text(text), context).await?;
            let name = resource.path.last();
            if name.is_some_and(|name| name.as_str().ends_with(char::is_whitespace)) {
                let remedy = "remove the space at the end of the path";
                return Err(HandlerError::invalid_arguments(remedy));
            }
            let is_root = name.is_none();
            if is_written_as_folder || is_root || ACTIONS_ON_FOLDERS.contains(&action.as_str()) {
                folders.push(resource.clone());
            }
            requirements.push(Requirement::new(resource, action));
        }
        for requirement in &mut requirements {
            requirement.extent = extent(requirement, &folders);
        }
        Ok(requirements)
    }

    async fn locate(&self, allowed: Vec<Requirement>, call: &CallContext) -> Result<Vec<String>> {
        let work = move |tree: &Tree| {
            let root = tree.absolute_root()?;
            let mut located = Vec::new();
            for requirement in &allowed {
                inspect(tree, requirement, allowed.len() == 1)?;
                let mut path = root.clone();
                path.extend(requirement.resource.path.iter().map(|segment| segment.as_str()));
                located.push(path.to_str().ok_or("the root's path is not UTF-8")?.to_owned());
            }
            Ok(located)
        };
        self.work(call, Refund::IfUnchanged, work).await
    }
}

/// How much below its path `requirement` may touch, in a call that names `folders`.
fn extent(requirement: &Requirement, folders: &[ResourceRef]) -> Extent {
    let Requirement { resource, action, .. } = requirement;
    let is_beside_a_folder = folders.iter().any(|folder| folder != resource);
    if is_beside_a_folder && !ACTIONS_ON_WHAT_EXISTS.contains(&action.as_str()) {
        // This may be where that folder is moved or copied to, with all that it holds.
        Extent::Subtree
    } else if folders.contains(resource) {
        Extent::EachEntry
    } else {
        Extent::Exact
    }
}

/// Fails unless the other program, given this path, would reach only what was allowed.
fn inspect(tree: &Tree, requirement: &Requirement, is_alone: bool) -> Result<()> {
    let Requirement { resource, action, extent, .. } = requirement;
    let found =
        tree.descend(&resource.path, |folder| require_exact(tree, folder)).and_then(|location| {
            require_exact(tree, location.name())?;
            let is_folder = location.name().metadata()?.is_dir();
            Ok((location, is_folder))
        });
    let (location, is_folder) = match found {
        // The other program may be about to make it.
        Err(HandlerError::Failed(error)) if error.code.as_str() == "not_found" => return Ok(()),
        found => found?,
    };
    let name = location.name();
    if !is_folder {
        // After a move the file could be read under a name with no label.
        let may_be_a_move = !is_alone && *action == "delete";
        if may_be_a_move || *action == "grep" || *action == "search" {
            tree.call.found(action, resource);
        }
        return name.require_file();
    }

    // The other program might follow a link inside, so one of those refuses the call too.
    let inspect_entries = |allows: &dyn Fn(&ResourceRef) -> bool| {
        let allows_and_labels = |entry: &ResourceRef| {
            let is_allowed = allows(entry);
            if is_allowed {
                // Nobody sees which of them the other program reads, so each counts as read.
                tree.call.found(action, entry);
            }
            is_allowed
        };
        let is_no_link = |entry: Name<'_>, _| entry.metadata().map(drop);
        for_each_below(tree, &name.open_folder()?, resource, &allows_and_labels, &is_no_link)
    };
    if *extent != Extent::Exact {
        return inspect_entries(&|entry| tree.call.may_search(action, entry));
    }
    if is_alone && ACTIONS_ON_A_NAME.contains(&action.as_str()) {
        // The folder itself was allowed. In case the program looks inside, nothing there may be
        // beyond the actor's reach.
        match inspect_entries(&|entry| tree.call.could(action, entry)) {
            Err(HandlerError::EntryRefused) => {}
            inspected => return inspected,
        }
    }
    Err(Problem::UNMARKED_FOLDER.at(&resource.path))
}

/// Where a name is missing, the other program may take an entry that is equivalent to it in Unicode,
/// which nobody has inspected.
fn require_exact(tree: &Tree, name: Name<'_>) -> Result<()> {
    if name.parent.symlink_metadata(name.text()).is_ok() {
        return Ok(());
    }
    let wanted: String = name.text().nfc().collect();
    for entry in name.parent.entries().at(name.path)? {
        tree.check_cancelled()?;
        if entry?.file_name().to_string_lossy().nfc().eq(wanted.chars()) {
            return Err(Problem::RESPELLED.at(name.path));
        }
    }
    Ok(())
}
