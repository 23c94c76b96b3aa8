//! What a caller is told about a symbolic link that is in its way.

use std::path::{Component, Path};

use sharedos_ports::{HandlerError, Requirement, ResourcePath, ResourceRef, Segment};

use super::{Name, Tree};
use crate::error::Problem;
use crate::path::{root_as_spelled, shown};

/// The refusal of `link`. It names the path to use instead, if the actor could use that one.
pub(crate) fn refusal(tree: &Tree, link: Name<'_>) -> HandlerError {
    // Advice to use the target would have the caller delete the real thing.
    let is_removed =
        |asked: &Requirement| asked.action == "delete" && *asked.resource.path == *link.path;
    if tree.allowed().any(is_removed) {
        let advice = "the file tools cannot move or remove one, so leave it and its target alone";
        return Problem::LINK.advising(link.path, advice);
    }
    match path_via_target(tree, link) {
        Some(path) => Problem::LINK.advising(link.path, &format!("use {}", shown(&path))),
        // The same words whether the target is outside the root or refused.
        None => Problem::LINK.advising(link.path, "this one leads to nothing that you may use"),
    }
}

/// The path of the call that met `link`, with the link's target in its place.
fn path_via_target(tree: &Tree, link: Name<'_>) -> Option<ResourcePath> {
    let (requirement, rest) = tree.allowed().find_map(|requirement| {
        let asked: &[Segment] = &requirement.resource.path;
        let is_above_link = link.path.starts_with(asked);
        let rest = asked.strip_prefix(link.path).or(is_above_link.then_some(&[]))?;
        Some((requirement, rest))
    })?;
    let mut segments = target(tree, link)?;
    segments.extend_from_slice(rest);

    let path = ResourcePath::new(segments.iter().map(Segment::as_str)).ok()?;
    let resource = ResourceRef { path, ..requirement.resource.clone() };
    tree.call.could(&requirement.action, &resource).then_some(resource.path)
}

/// Where `link` points, if that is under the root. Nothing is looked up there.
fn target(tree: &Tree, link: Name<'_>) -> Option<Vec<Segment>> {
    let (folder, name) = link.source().ok()?;
    let written = folder.read_link_contents(&*name).ok()?;
    if written.is_relative() {
        let (_, folder) = link.path.split_last()?;
        return follow(folder, &written);
    }
    let root = root_as_spelled(&tree.absolute_root().ok()?, &written)?;
    follow(&[], written.strip_prefix(root).ok()?)
}

fn follow(folder: &[Segment], relative: &Path) -> Option<Vec<Segment>> {
    let mut segments = folder.to_vec();
    let mut has_descended = false;
    for component in relative.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if !has_descended => {
                segments.pop()?;
            }
            Component::Normal(name) => {
                segments.push(Segment::new(name.to_str()?).ok()?);
                has_descended = true;
            }
            // After a name, which may be another link, only the disk knows where `..` leads.
            _ => return None,
        }
    }
    Some(segments)
}
