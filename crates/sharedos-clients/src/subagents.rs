//! Subagents, which a client reads from Markdown files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The settings at the top of such a file.
pub(crate) fn header(text: &str) -> &str {
    let rest = text.trim_start().strip_prefix("---").unwrap_or_default();
    rest.split("\n---").next().unwrap_or_default()
}

/// The Markdown files below `folder`, also through links.
pub(crate) fn files_below(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if let Ok(entries) = path.read_dir() {
            if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                pending.extend(entries.flatten().map(|entry| entry.path()));
            }
        } else if path.is_file() && path.extension().is_some_and(|it| it == "md") {
            files.push(path);
        }
    }
    files
}
