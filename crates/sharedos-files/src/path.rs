//! Paths as agents write them.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use sharedos_ports::{HandlerError, Namespace, ResourcePath, ResourceRef, Segment};

use crate::write::is_staging;

const NAMESPACE: Namespace = Namespace::literal("files");

/// A path from the root, such as `docs/a.md`, or `.` for the root; or an array of its segments.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum FilePath {
    Text(String),
    Segments(Vec<String>),
}

impl FilePath {
    /// `roots` are the spellings of the root with which an absolute path may start.
    pub(crate) fn resolve(&self, roots: &[PathBuf]) -> Result<ResourceRef, HandlerError> {
        let path = match self {
            Self::Segments(segments) => ResourcePath::new(segments),
            Self::Text(text) => {
                let segments = relative(text, roots)?.split('/');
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

fn relative<'a>(text: &'a str, roots: &[PathBuf]) -> Result<&'a str, HandlerError> {
    let problem = match text {
        "" => "the path is empty",
        _ if !text.starts_with('/') => return Ok(text),
        _ => {
            match roots.iter().find_map(|root| Path::new(text).strip_prefix(root).ok()?.to_str()) {
                Some(below) => return Ok(below),
                None => "that absolute path is not under the root",
            }
        }
    };
    Err(HandlerError::invalid_arguments(format!(
        "{problem}; write it from the root, such as docs/a.md, or . for the root itself"
    )))
}

/// A path as a caller would write it.
pub(crate) fn shown(path: &[Segment]) -> String {
    match path {
        [] => ".".to_owned(),
        _ => path.iter().map(Segment::as_str).collect::<Vec<_>>().join("/"),
    }
}
