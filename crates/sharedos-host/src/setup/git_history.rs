//! What a command could learn from git's objects although the rules hide it.

mod examination;
mod git;
mod memory;
mod mirror;
mod news;
mod object_files;
mod reader;
mod reflogs;
mod repository;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sharedos_admin::{Error, Result};
use sharedos_files::Secret;
use sharedos_policy::DenyRules;

use self::git::Git;
use self::reader::Reader;
use self::reflogs::Wanted;
use self::repository::Repository;
use crate::config::Settings;
use crate::host::Host;
use crate::project::aliases::survey_fully;

/// For all that is examined at one time.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// A reason to keep commands out of `.git`. Paths start at the file root.
///
/// Its text can quote a file's name. Pass it through [`safe`](crate::text::safe) for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum GitFinding {
    /// Something could not be examined, so it may hold anything.
    Unchecked {
        /// A repository, or a file of which git has a copy.
        path: PathBuf,
        /// What went wrong.
        problem: String,
    },
    /// A commit, a stash or the index has a secret in a file that the rules hide.
    Hidden {
        /// The file.
        path: PathBuf,
        /// What it holds.
        secret: Secret,
    },
    /// A reflog has a URL with a credential, as after a `git pull` from such a URL.
    Reflog {
        /// The reflog.
        path: PathBuf,
        /// What the URL holds.
        secret: Secret,
    },
    /// An object that has no name any more holds a secret, as after `git add` and `git reset`.
    Unnamed {
        /// The repository.
        repository: PathBuf,
        /// The object's id.
        object: String,
        /// What it holds.
        secret: Secret,
    },
}

impl fmt::Display for GitFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchecked { path, problem } => {
                write!(f, "{} could not be checked: {problem}", path.display())
            }
            Self::Hidden { path, secret } => {
                write!(f, "git has a copy of {} with {secret} in it", path.display())
            }
            Self::Reflog { path, secret } => {
                write!(f, "the reflog {} has a URL with {secret} in it", path.display())
            }
            Self::Unnamed { repository, object, secret } => {
                write!(
                    f,
                    "{} has {secret} in the unreferenced object {object}",
                    repository.display()
                )
            }
        }
    }
}

impl Host {
    /// The secrets that commands could read in the git repositories under the root, although the rules
    /// hide them. It includes those that have been accepted, and passes over a repository that the
    /// rules keep commands out of.
    ///
    /// It takes at most 20 seconds, and runs no program that a repository names.
    pub async fn git_findings(&self) -> Result<Vec<GitFinding>> {
        findings(self.settings(), &self.rules.current()?).await
    }

    /// Accepts all that the repositories under the root hold now, so that none of it closes git.
    pub async fn accept_git_findings(&self) -> Result {
        accept(self.settings(), &self.rules.current()?).await
    }
}

pub(crate) async fn accept(settings: &Settings, rules: &DenyRules) -> Result {
    let Some(examiner) = Examiner::new(settings, rules)? else { return Ok(()) };
    tokio::task::spawn_blocking(move || examiner.accept_all()).await.map_err(Error::failed)?
}

pub(crate) async fn findings(settings: &Settings, rules: &DenyRules) -> Result<Vec<GitFinding>> {
    let rules = survey_fully(settings, rules).await?;
    let Some(examiner) = Examiner::new(settings, &rules)? else { return Ok(Vec::new()) };
    tokio::task::spawn_blocking(move || examiner.examine_all()).await.map_err(Error::failed)
}

/// Examines a project's repositories, until a deadline. Its methods block.
struct Examiner {
    settings: Settings,
    root: PathBuf,
    reader: Reader,
    deadline: Instant,
}

impl Examiner {
    /// There is none for a project that has no files.
    fn new(settings: &Settings, rules: &DenyRules) -> Result<Option<Self>> {
        let Some(root) = settings.root.clone() else { return Ok(None) };
        let reader = Reader::new(settings, rules.clone())?;
        let deadline = Instant::now() + TIME_LIMIT;
        Ok(Some(Self { settings: settings.clone(), root, reader, deadline }))
    }

    fn examine_all(&self) -> Vec<GitFinding> {
        let (repositories, is_complete) = self.open_repositories();
        let mut findings = BTreeSet::new();
        if !is_complete {
            findings.insert(unchecked(Path::new("."), "it has too many folders to search"));
        }
        for repository in &repositories {
            let found = object_files::all_ids(repository)
                .map_err(Error::from)
                .and_then(|ids| self.examine(repository, &ids))
                .and_then(|found| Ok((found, self.examine_reflogs(repository, Wanted::All)?)));
            match found {
                Ok((found, in_reflogs)) => findings.extend(found.into_values().chain(in_reflogs)),
                Err(problem) => findings.extend([unchecked(&repository.git_folder, problem)]),
            }
        }
        findings.into_iter().collect()
    }

    /// The repositories that commands may read, and whether there was time to find them all.
    fn open_repositories(&self) -> (Vec<Repository>, bool) {
        let (mut repositories, is_complete) = self.find_repositories();
        repositories.retain(|repository| self.reader.may_read(&repository.git_folder));
        (repositories, is_complete)
    }

    fn git(&self, repository: &Repository) -> Git {
        Git::new(self.settings.programs(), repository.on_host.clone(), self.deadline)
    }
}

fn unchecked(path: &Path, problem: impl ToString) -> GitFinding {
    GitFinding::Unchecked { path: path.to_owned(), problem: problem.to_string() }
}
