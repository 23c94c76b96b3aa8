//! Paths as agents write them.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::limits::MAX_PATH_SEGMENTS;
use sharedos_ports::{HandlerError, Namespace, ResourcePath, ResourceRef, Segment};

pub(crate) const NAMESPACE: Namespace = Namespace::literal(crate::NAMESPACE);

/// Where a file is written before it takes its name. No tool can name it, so its content is never
/// seen under rules meant for another file. The folder's next write removes one left by a crash.
pub(crate) const STAGING: &str = ".sharedos-draft";

pub(crate) fn is_staging(name: &str) -> bool {
    // Upper case, because some file systems take `ſ` for `s`.
    name.starts_with('.') && name.to_uppercase().eq_ignore_ascii_case(STAGING)
}

/// The resource of a path as the journal and the record write it, such as `src/main.rs`.
pub fn file_at(path: &str) -> Option<ResourceRef> {
    Some(ResourceRef::new(NAMESPACE, ResourcePath::new(path.split('/')).ok()?))
}

/// The folders on the way to such a path, outermost first.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').filter_map(|(length, _)| path.get(..length))
}

/// Whether such a path is a `.git`, or in one.
pub(crate) fn is_in_git(path: &str) -> bool {
    path.split('/').any(|name| name == ".git")
}

/// A path from the root, such as `docs/a.md`, or `.` for the root; or an array of its segments.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum FilePath {
    Text(String),
    Segments(Vec<String>),
}

impl FilePath {
    pub(crate) fn as_absolute(&self) -> Option<&Path> {
        match self {
            Self::Text(text) if text.starts_with('/') => Some(Path::new(text)),
            _ => None,
        }
    }

    /// `root` is the start of an absolute path that stands for the root, if any does.
    pub(crate) fn resolve(&self, root: Option<&Path>) -> Result<ResourceRef, HandlerError> {
        let path = match self {
            Self::Segments(segments) => ResourcePath::new(segments),
            Self::Text(text) => {
                let segments = relative(text, root)?.split('/');
                ResourcePath::new(segments.filter(|segment| !matches!(*segment, "" | ".")))
            }
        };
        let path = path.map_err(|error| HandlerError::invalid_arguments(error.to_string()))?;
        if path.iter().any(|segment| is_staging(segment.as_str())) {
            return Err(HandlerError::invalid_arguments("that name is reserved; choose another"));
        }
        Ok(ResourceRef::new(NAMESPACE, path))
    }
}

fn relative<'a>(text: &'a str, root: Option<&Path>) -> Result<&'a str, HandlerError> {
    let problem = match text {
        "" => "the path is empty",
        _ if !text.starts_with('/') => return Ok(text),
        _ => match root.and_then(|root| Path::new(text).strip_prefix(root).ok()?.to_str()) {
            Some(below) => return Ok(below),
            None => "that absolute path is not under the root",
        },
    };
    Err(HandlerError::invalid_arguments(format!(
        "{problem}; write it from the root, such as docs/a.md, or . for the root itself"
    )))
}

/// The start of the absolute `path` that leads to `real_root`, through whatever links lie above it.
/// It looks at nothing below the root.
pub(crate) fn root_as_spelled(real_root: &Path, path: &Path) -> Option<PathBuf> {
    let mut start = PathBuf::new();
    for component in path.components().take(MAX_PATH_SEGMENTS) {
        // A way in and out again would tell whether a folder outside the root exists.
        if component == Component::ParentDir {
            return None;
        }
        start.push(component);
        let real_start = start.canonicalize().ok()?;
        if real_start.starts_with(real_root) {
            return (real_start == real_root).then_some(start);
        }
    }
    None
}

/// A path as a caller would write it.
pub(crate) fn shown(path: &[Segment]) -> String {
    match path {
        [] => ".".to_owned(),
        _ => path.iter().map(Segment::as_str).collect::<Vec<_>>().join("/"),
    }
}
