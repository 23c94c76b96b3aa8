//! Searching a project's folders for links and repositories, nearest the root first.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sharedos_files::journal::file_at;
use sharedos_policy::{ResourceSet, RuleError};

const SHALLOW_FOLDERS: usize = 1_000;
const SHALLOW_NAMES: usize = 50_000;

static CACHES: LazyLock<Result<ResourceSet, RuleError>> =
    LazyLock::new(|| ResourceSet::new(&["@caches".to_owned()]));

#[derive(Clone, Copy)]
pub(super) enum Depth {
    /// As far as takes a few milliseconds.
    Shallow,
    /// All folders, and git's history.
    Full,
}

impl Depth {
    /// How long one part of a survey may take. An agent can put a FIFO where git expects a file.
    pub(super) fn patience(self) -> Duration {
        Duration::from_secs(match self {
            Self::Shallow => 5,
            Self::Full => 20,
        })
    }
}

/// The paths that may lead elsewhere. They start at the root.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Leads {
    pub(super) links: BTreeSet<PathBuf>,
    /// Each is a bare repository, or is named `.git`.
    pub(super) repositories: BTreeSet<PathBuf>,
}

impl Leads {
    /// Adds those under `root`, outside caches and repositories. Returns whether that was all of them.
    pub(super) fn search(&mut self, root: &Path, depth: Depth) -> bool {
        let began = Instant::now();
        let (mut folders_read, mut names_read) = (0, 0);
        let mut folders = VecDeque::from([PathBuf::new()]);
        while let Some(folder) = folders.pop_front() {
            if is_cache(&folder) {
                continue;
            }
            folders_read += 1;
            // What this user cannot list, an agent cannot list either.
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                names_read += 1;
                let is_spent = match depth {
                    Depth::Shallow => folders_read > SHALLOW_FOLDERS || names_read > SHALLOW_NAMES,
                    Depth::Full => began.elapsed() > depth.patience(),
                };
                if is_spent {
                    return false;
                }
                let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
                if kind.is_symlink() {
                    self.links.insert(folder.join(&name));
                }
                if name == ".git" {
                    self.repositories.insert(folder.join(name));
                } else if name == "objects" && root.join(&folder).join("HEAD").is_file() {
                    self.repositories.insert(folder.clone());
                } else if kind.is_dir() {
                    folders.push_back(folder.join(name));
                }
            }
        }
        true
    }
}

fn is_cache(folder: &Path) -> bool {
    let resource = folder.to_str().and_then(file_at);
    resource.is_some_and(|it| CACHES.as_ref().is_ok_and(|caches| caches.contains(&it)))
}
