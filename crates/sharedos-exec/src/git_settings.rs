//! Asking git for the settings that it has in a folder.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::programs::Programs;

/// A confined process can put a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(5);

/// No others, since one such as `LD_LIBRARY_PATH` can make git load a file of the project.
const VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

/// A value that git has. It can be a credential.
#[expect(missing_debug_implementations, reason = "it must not reach a log")]
#[non_exhaustive]
pub struct GitSetting {
    /// Whether it is the system's or the user's, and not the repository's.
    pub is_owners: bool,
    /// Where it is written.
    pub file: PathBuf,
    /// Its section and its name are in lower case.
    pub key: String,
    /// It is `true` for a key that stands alone.
    pub value: String,
}

impl Programs {
    /// Git's settings in `folder`, in order, or `None` if git cannot list them. The folder matters,
    /// since users choose their settings by it with `includeIf`. It blocks.
    pub fn git_settings(&self, folder: &Path) -> Option<Vec<GitSetting>> {
        // A machine without git has no settings to miss.
        if self.find("git").is_none() {
            return Some(Vec::new());
        }
        let arguments =
            ["config", "--list", "--includes", "--null", "--show-scope", "--show-origin"];
        let printed = self.git_as_owner(folder, &arguments)?;
        let printed = String::from_utf8_lossy(&printed);
        let fields: Vec<_> = printed.split('\0').collect();
        let settings = fields.as_chunks().0.iter().filter_map(|[scope, origin, setting]| {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            Some(GitSetting {
                is_owners: matches!(*scope, "system" | "global"),
                file: origin.strip_prefix("file:")?.into(),
                key: key.to_owned(),
                value: value.to_owned(),
            })
        });
        Some(settings.collect())
    }

    /// What [`git`](Self::git) prints with the user's own settings, if it succeeds soon. It blocks.
    pub fn git_as_owner(&self, folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
        let variables =
            env::vars_os().filter(|(name, _)| VARIABLES.iter().any(|kept| name == kept));
        self.git(folder, arguments, variables, Instant::now() + PATIENCE).ok().flatten()
    }
}
