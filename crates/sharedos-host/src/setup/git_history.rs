//! What a command could learn from git although the rules refuse it: history, and credentials.

mod credentials;
mod repository;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sharedos_admin::{Error, Result};
use sharedos_kernel::objection_if_granted;
use sharedos_policy::{DenyCeiling, DenyRules};
use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Namespace, Phase, ResourcePath, ResourceRef,
    ToolName, ToolRef,
};
use sharedos_sandbox::shell;

use self::repository::{Git, Repository};
use crate::config::Settings;
use crate::host::Host;

/// For all the repositories of a project together.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// What rules call a command and a confined server.
const PROCESS_TOOLS: [ToolName; 2] =
    [ToolName::literal(shell::TOOL), ToolName::literal(shell::SERVER_TOOL)];

/// A reason to keep commands out of `.git`. Paths start at the file root.
///
/// Its text can quote a file's name. Pass it through [`safe`](crate::text::safe) for a terminal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GitFinding {
    /// A repository could not be examined, so it may hold anything.
    Unchecked {
        /// The repository.
        repository: PathBuf,
        /// What went wrong.
        problem: String,
    },
    /// A setting of a repository holds a credential.
    Credential {
        /// The repository.
        repository: PathBuf,
        /// The setting's name, without any part that could be the credential.
        setting: String,
    },
    /// A commit, a stash or the index has a file that the rules refuse to read.
    RefusedPath(PathBuf),
}

impl fmt::Display for GitFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchecked { repository, problem } => {
                write!(f, "{} could not be checked: {problem}", repository.display())
            }
            Self::Credential { repository, setting } => {
                write!(f, "{} has a credential in its setting {setting}", repository.display())
            }
            Self::RefusedPath(path) => {
                write!(f, "git has a copy of {}, which the rules refuse", path.display())
            }
        }
    }
}

impl Host {
    /// What commands could learn from the git repositories under the root, although the rules
    /// refuse it. A repository that the rules keep commands out of is passed over.
    ///
    /// It takes at most 20 seconds, and runs no program that a repository names.
    pub async fn git_findings(&self) -> Result<Vec<GitFinding>> {
        findings(self.settings(), &self.rules.current()?).await
    }
}

pub(crate) async fn findings(settings: &Settings, rules: &DenyRules) -> Result<Vec<GitFinding>> {
    let Some(root) = settings.root.clone() else { return Ok(Vec::new()) };
    let deadline = Instant::now() + TIME_LIMIT;
    let reader = Reader::new(settings, rules)?;
    let mut findings = BTreeSet::new();

    let searched_root = root.clone();
    let searching = tokio::task::spawn_blocking(move || repository::find(&searched_root, deadline));
    let Some(repositories) = searching.await.map_err(Error::failed)? else {
        let problem = "there are too many folders to search for repositories".to_owned();
        return Ok(vec![GitFinding::Unchecked { repository: ".".into(), problem }]);
    };
    let git = Git { programs: settings.programs(), root: root.clone(), deadline };
    for repository in repositories {
        if !reader.may_read(&repository.git_folder) {
            continue;
        }
        match examine(&git, &repository, &reader).await {
            Ok(found) => findings.extend(found),
            Err(problem) => {
                let repository = repository.git_folder;
                findings.insert(GitFinding::Unchecked { repository, problem: problem.to_string() });
            }
        }
    }
    // A configuration that git tracks is there for commands to see anyway.
    if let Ok(configuration) = settings.file.strip_prefix(&root) {
        findings.remove(&GitFinding::RefusedPath(configuration.to_owned()));
    }
    Ok(findings.into_iter().collect())
}

async fn examine(
    git: &Git,
    repository: &Repository,
    reader: &Reader<'_>,
) -> Result<Vec<GitFinding>> {
    let mut findings = Vec::new();
    for entry in git.settings(repository).await? {
        if let Some(setting) = credentials::setting_with_credential(&entry) {
            let repository = repository.git_folder.clone();
            findings.push(GitFinding::Credential { repository, setting });
        }
    }
    for name in git.stored_paths(repository).await? {
        let path = repository.work_tree.join(name);
        if !reader.may_read(&path) {
            findings.push(GitFinding::RefusedPath(path));
        }
    }
    Ok(findings)
}

/// A process with a grant to read everything, whose actor no rule names.
struct Reader<'a> {
    rules: &'a DenyRules,
    context: AccessContext,
}

impl<'a> Reader<'a> {
    fn new(settings: &Settings, rules: &'a DenyRules) -> Result<Self> {
        let context = AccessContext::new(
            settings.tenant.clone(),
            "agent:sharedos-git-check".parse()?,
            settings.owner.clone(),
            "general".parse()?,
        );
        Ok(Self { rules, context })
    }

    fn may_read(&self, path: &Path) -> bool {
        // No resource has these characters, but the rest of such a name can still fit a rule.
        let text = path.to_string_lossy().replace(|c: char| c == '\\' || c.is_control(), "_");
        let Ok(path) = ResourcePath::new(text.split('/')) else { return false };
        let resource = ResourceRef::new(Namespace::literal(sharedos_files::NAMESPACE), path);
        PROCESS_TOOLS.iter().any(|tool| self.may_read_through(tool, &resource))
    }

    fn may_read_through(&self, tool: &ToolName, resource: &ResourceRef) -> bool {
        let read = Action::literal("read");
        let namespace = Namespace::literal(shell::NAMESPACE);
        let mut request = AuthorizationRequest::new(resource, &read, Phase::Discovery);
        request.tool = Some(ToolRef { name: tool, namespace: &namespace });
        let objection =
            objection_if_granted(&DenyCeiling, Some(self.rules), &request, &self.context);
        matches!(objection, Ok(None))
    }
}
