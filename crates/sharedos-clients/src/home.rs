//! Where clients keep a user's files.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

/// A variable, a name in the home that it moves, and where that is then, below the variable's value.
const MOVES: [(&str, &str, &str); 5] = [
    ("CLAUDE_CONFIG_DIR", ".claude", ""),
    ("CLAUDE_CONFIG_DIR", ".claude.json", ".claude.json"),
    ("CODEX_HOME", ".codex", ""),
    ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    ("XDG_CONFIG_HOME", ".config", ""),
];

/// A home folder as clients see it: variables such as `CODEX_HOME` can move parts of it elsewhere.
#[derive(Debug, Clone)]
pub struct ClientHome {
    folder: PathBuf,
    moved: Vec<(&'static str, PathBuf)>,
}

impl ClientHome {
    /// A home with all in its usual place, as the sandbox's is.
    pub fn plain(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), moved: Vec::new() }
    }

    /// The home of a user whose environment `variable` reads. An empty variable counts as unset.
    pub fn of_user(
        folder: impl Into<PathBuf>,
        variable: impl Fn(&'static str) -> Option<OsString>,
    ) -> Self {
        let moved = MOVES.into_iter().filter_map(|(name, usual, below)| {
            Some((usual, path::absolute(variable(name)?).ok()?.join(below)))
        });
        Self { folder: folder.into(), moved: moved.collect() }
    }

    /// The folder itself, which `~` stands for.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the file is that would usually be at `~/usual`, such as `.codex/config.toml`.
    pub fn join(&self, usual: impl AsRef<Path>) -> PathBuf {
        let usual = usual.as_ref();
        let moved = self.moved.iter().find_map(|(name, place)| {
            Some(place.components().chain(usual.strip_prefix(name).ok()?.components()).collect())
        });
        moved.unwrap_or_else(|| self.folder.join(usual))
    }
}
