//! The user's state folder, which is out of reach of a checkout and of `git clean`.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharedos_admin::{Error, Result};
use sharedos_files::AtomicFile;
use sharedos_ports::Digest;

const STORE_IN_PROJECT: &str = ".sharedos/state.db";

/// A user without a home folder has none, and can only use what needs no trust.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StateFolder(Option<PathBuf>);

impl StateFolder {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn at(folder: PathBuf) -> Self {
        Self(Some(folder))
    }

    pub(crate) fn from_environment() -> Self {
        let base = match std::env::var_os("XDG_STATE_HOME").map(PathBuf::from) {
            Some(named) if named.is_absolute() => Some(named),
            _ => std::env::home_dir().map(|home| home.join(".local/state")),
        };
        Self(base.map(|base| base.join("sharedos")))
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.0.as_deref()
    }

    pub(crate) fn file(&self, name: &str) -> Option<PathBuf> {
        self.path().map(|folder| folder.join(name))
    }

    fn required_path(&self) -> Result<&Path> {
        let remedy = "set XDG_STATE_HOME to a folder that records what you trust";
        self.path().ok_or_else(|| Error::invalid(remedy))
    }

    /// Where the home folders of a project's confined programs are.
    pub(crate) fn homes(&self, config_file: &Path) -> Result<PathBuf> {
        Ok(self.required_path()?.join("homes").join(project_folder_name(config_file)))
    }

    /// Where it is remembered which of git's objects have been examined.
    pub(crate) fn git_memory(&self, config_file: &Path) -> Result<PathBuf> {
        Ok(self.required_path()?.join("git").join(project_folder_name(config_file)))
    }

    /// Where the tokens for a project's servers are.
    pub(crate) fn logins(&self, config_file: &Path) -> Result<PathBuf> {
        Ok(self.required_path()?.join("logins").join(project_folder_name(config_file)))
    }

    /// Where the mirror of a remote is. With another URL it gets a new one.
    pub(crate) fn mirror(&self, config_file: &Path, name: &str, url: &str) -> Result<PathBuf> {
        let all = self.required_path()?.join("mirrors").join(project_folder_name(config_file));
        Ok(all.join(format!("{name}-{:.12}", Digest::of_bytes(url).to_string())))
    }

    pub(crate) fn personal_layer(&self, config_file: &Path) -> Option<PathBuf> {
        let project = project_folder_name(config_file);
        Some(self.path()?.join("personal").join(project).join("personal.toml"))
    }

    /// The copy of that file which was last trusted.
    pub(crate) fn trusted_personal_layer(&self, config_file: &Path) -> Option<PathBuf> {
        Some(self.personal_layer(config_file)?.with_file_name(".trusted"))
    }

    /// A folder that does not exist yet, for copies of the files that `connect` is about to change.
    pub(crate) fn new_copies(&self, config_file: &Path) -> Result<PathBuf> {
        let folder = self.required_path()?.join("copies").join(project_folder_name(config_file));
        let mut numbered = (1..u32::MAX).map(|number| folder.join(number.to_string()));
        Ok(numbered.find(|it| !it.exists()).unwrap_or_else(|| folder.clone()))
    }

    pub(crate) fn journal(&self, config_file: &Path) -> Option<PathBuf> {
        Some(self.path()?.join("journals").join(project_folder_name(config_file)))
    }

    /// Where each run notes the grant that publishes its ports.
    pub(crate) fn published(&self, config_file: &Path) -> Result<PathBuf> {
        Ok(self.required_path()?.join("published").join(project_folder_name(config_file)))
    }

    /// Where the journals of all projects note branches, since two projects can share a repository.
    pub(crate) fn branches(&self) -> Option<PathBuf> {
        Some(self.path()?.join("branches"))
    }

    /// Replaces the file `name` in one step.
    pub(crate) fn write(&self, name: &str, bytes: &[u8]) -> Result {
        let folder = self.required_path()?;
        replace_file(folder, name, bytes).map_err(|error| {
            let folder = folder.display();
            Error::failed(format!("cannot write to {folder}: {error}; set XDG_STATE_HOME"))
        })
    }
}

pub(crate) fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    AtomicFile::at(&folder.join(name))?.replace_with(bytes)
}

/// Whether a read failed only because there is no such file.
pub(crate) fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(crate) fn digest_of_path(path: &Path) -> Digest {
    Digest::of_bytes(path.as_os_str().as_encoded_bytes())
}

fn project_folder_name(config_file: &Path) -> String {
    digest_of_path(config_file).to_string().chars().take(32).collect()
}

/// Where the store is when the configuration names none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum DefaultStore {
    #[default]
    InProject,
    InStateFolder,
}

impl DefaultStore {
    /// For a configuration that is trusted for the first time. A store that the project has, or
    /// names in its `store` key, stays where it is.
    pub(crate) fn choose(project: &Path, named: Option<&str>) -> Self {
        if named == Some(STORE_IN_PROJECT) || project.join(STORE_IN_PROJECT).exists() {
            Self::InProject
        } else {
            Self::InStateFolder
        }
    }

    pub(crate) fn path(self, config_file: &Path, state: &StateFolder) -> Result<PathBuf> {
        match self {
            Self::InProject => Ok(config_file.with_file_name(STORE_IN_PROJECT)),
            Self::InStateFolder => {
                let project = project_folder_name(config_file);
                Ok(state.required_path()?.join("stores").join(project).join("state.db"))
            }
        }
    }
}
