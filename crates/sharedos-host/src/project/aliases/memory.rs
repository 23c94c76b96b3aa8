//! What one survey leaves for the next. An agent can empty git's index and crowd the folders that
//! are searched first, and must not shake a link or a label off that way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_ports::ResourceRef;

use super::folders::Leads;
use crate::config::state::{StateFolder, digest_of_path};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    pub(super) leads: Leads,
    /// For a repository's folder, a file of each label that it has tracked. Its history keeps them.
    pub(super) labelled: BTreeMap<PathBuf, BTreeSet<ResourceRef>>,
}

impl Memory {
    pub(super) fn read(state: &StateFolder, root: &Path) -> Self {
        let bytes = state.file(&file_name(root)).and_then(|file| fs::read(file).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// What has just been found holds even if it cannot be written.
    pub(super) fn write(&self, state: &StateFolder, root: &Path) {
        let bytes = serde_json::to_vec(self).map_err(sharedos_admin::Error::failed);
        if let Err(error) = bytes.and_then(|bytes| state.write(&file_name(root), &bytes)) {
            tracing::debug!("the project's links were not remembered: {error}");
        }
    }
}

fn file_name(root: &Path) -> String {
    format!("{}.aliases", digest_of_path(root))
}
