//! The user's state folder, which is out of reach of a checkout and of `git clean`.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_ports::Digest;

use crate::failure::{Result, usage};

const IN_PROJECT: &str = ".sharedos/state.db";

pub(crate) fn folder() -> Option<PathBuf> {
    let set = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(set.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("sharedos"))
}

fn required_folder() -> Result<PathBuf> {
    folder().ok_or_else(|| usage("set XDG_STATE_HOME to a folder that records what you trust"))
}

/// Replaces the file `name` in one step.
pub(crate) fn write(name: &str, bytes: &[u8]) -> Result {
    let folder = required_folder()?;
    let write = || -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(folder.join(name))?;
        Ok(())
    };
    write().map_err(|error| {
        format!("cannot write to {}: {error}; set XDG_STATE_HOME", folder.display()).into()
    })
}

/// Where the store is when the configuration names none.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum DefaultStore {
    #[default]
    InProject,
    InStateFolder,
}

impl DefaultStore {
    /// For a configuration that is trusted for the first time. A store that the project has, or
    /// names in its `store` key, stays where it is.
    pub(super) fn choose(project: &Path, named: Option<&str>) -> Self {
        if named == Some(IN_PROJECT) || project.join(IN_PROJECT).exists() {
            Self::InProject
        } else {
            Self::InStateFolder
        }
    }

    pub(super) fn path(self, config_file: &Path) -> Result<PathBuf> {
        match self {
            Self::InProject => Ok(config_file.with_file_name(IN_PROJECT)),
            Self::InStateFolder => {
                let digest = Digest::of_bytes(config_file.as_os_str().as_encoded_bytes());
                let project: String = digest.to_string().chars().take(32).collect();
                Ok(required_folder()?.join("stores").join(project).join("state.db"))
            }
        }
    }
}
