//! The host's own files, which no grant opens.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use sharedos_files::Files;
use sharedos_ports::{ResourcePath, ResourceRef, Segment};

use crate::linux::view::spec::ViewSpec;

pub(super) struct OwnFiles {
    files: Files,
    never_visible: Vec<ResourcePath>,
    read_only: Vec<ResourcePath>,
}

impl OwnFiles {
    /// `folder` is that of the view, with no link on the way.
    pub(super) fn new(folder: &Path, spec: &ViewSpec) -> Self {
        Self {
            never_visible: paths_within(folder, &spec.base, &spec.never_visible),
            read_only: paths_within(folder, &spec.base, &spec.read_only),
            files: spec.files.clone().protecting(spec.never_visible.clone()),
        }
    }

    pub(super) fn is_never_visible(&self, resource: &ResourceRef) -> bool {
        covers(&self.never_visible, resource)
    }

    pub(super) fn is_read_only(&self, resource: &ResourceRef) -> bool {
        covers(&self.read_only, resource)
    }

    /// Whether `file` is one of them, under whatever name.
    pub(super) fn protects(&self, file: &Metadata) -> bool {
        self.files.protects(file)
    }
}

/// Case is ignored, since some file systems ignore it.
fn covers(paths: &[ResourcePath], resource: &ResourceRef) -> bool {
    let is_same = |(a, b): (&Segment, &Segment)| a.as_str().eq_ignore_ascii_case(b.as_str());
    paths.iter().any(|path| {
        path.len() <= resource.path.len() && path.iter().zip(resource.path.iter()).all(is_same)
    })
}

/// The paths that `files` have in the view of `folder`: a link's own, and that of its target. The
/// files need not exist.
fn paths_within(folder: &Path, base: &ResourcePath, files: &[PathBuf]) -> Vec<ResourcePath> {
    let in_view = |real: PathBuf| {
        let mut below = real.strip_prefix(folder).ok()?.iter();
        below.try_fold(base.clone(), |path, name| path.join(name.to_str()?).ok())
    };
    let mut paths = Vec::new();
    for file in files.iter().flat_map(std::path::absolute) {
        // Its nearest folder that exists, with the links on the way there resolved.
        let own_name = file.ancestors().skip(1).find_map(|above| {
            Some(above.canonicalize().ok()?.join(file.strip_prefix(above).ok()?))
        });
        paths.extend(own_name.and_then(in_view));
        paths.extend(file.canonicalize().ok().and_then(in_view));
    }
    paths.dedup();
    paths
}
