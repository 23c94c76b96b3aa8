//! What a host says about its sandbox and about each program.

use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sharedos_files::Files;
use sharedos_files::journal::{Changed, OuterRepository, Settled};
use sharedos_kernel::Refusal;
use sharedos_ports::{AccessContext, Receipt, ResourcePath, ResourceRef, Segment};

use crate::remote::Remote;
use crate::secret::Secret;

/// The default of [`SandboxOptions::max_processes`].
pub const DEFAULT_MAX_PROCESSES: NonZeroU32 = NonZeroU32::new(8192).unwrap();
/// The default of [`SandboxOptions::max_tmp_mib`].
pub const DEFAULT_MAX_TMP_MIB: NonZeroU32 = NonZeroU32::new(8192).unwrap();

/// Given the path of a `.git`, says why a process may not read the objects in it, if it may not. It is
/// asked once for each process and repository, and may block.
pub type GitCheck = Arc<dyn Fn(&[Segment]) -> Option<String> + Send + Sync>;

/// Adds to the program of a call of `shell.run`, and may block. What it returns is kept until the
/// program has ended.
pub type CallSetup = Arc<dyn Fn(&mut Program, &AccessContext) -> Box<dyn Send> + Send + Sync>;

/// What all the processes of one project share.
#[derive(Clone)]
#[non_exhaustive]
pub struct SandboxOptions {
    /// A private folder, in which each actor's session gets a `HOME` that lasts.
    pub homes: PathBuf,
    /// A program whose `main` starts with [`run_helper_if_asked`](crate::run_helper_if_asked). By
    /// default it is the one that is running.
    pub helper: PathBuf,
    /// The root of `files:/`, with no link in its path, and the file tools that serve it.
    pub project: Option<(PathBuf, Files)>,
    /// The top of a git work tree that has the root as a subfolder, with no link in its path. Its
    /// repository is then judged as `files:/.git`, so all of its history can be read.
    pub repository: Option<PathBuf>,
    /// More of the machine for every process to read.
    pub read: Vec<PathBuf>,
    /// Variables for commands. A server has only those of its own [`Program`].
    pub env: Vec<(OsString, OsString)>,
    /// Folders of the project that are bound as they are, for an actor whose unbounded grants let it
    /// read and write all of one. Rules and the record do not see inside. One that holds a file with
    /// a hard link outside it is served like the rest of the project.
    pub direct: Vec<ResourcePath>,
    /// Files and folders of the host's that no process may see, wherever they lie.
    pub never_visible: Vec<PathBuf>,
    /// Files of the project that no process may change, and that it sees only as git tracks them.
    pub read_only: Vec<PathBuf>,
    /// What can close git to a process, whatever is granted.
    pub git_check: Option<GitCheck>,
    /// What a command gets beyond all this when it comes as a call of the tool.
    pub call_setup: Option<CallSetup>,
    /// Hosts and ports that no process may connect to, whatever is granted.
    pub never_dial: Vec<(String, u16)>,
    /// The keys that the proxy adds to requests.
    pub secrets: Vec<Arc<Secret>>,
    /// The git remotes that a process fetches from and pushes to, with the owner's credentials.
    pub remotes: Vec<Remote>,
    /// For how long a request or a push that waits for an approval is held. By default it is not.
    pub approval_wait: Duration,
    /// How many processes and threads one sandbox may have at a time; 8,192 by default. Linux does not
    /// hold the machine's root to it.
    pub max_processes: NonZeroU32,
    /// How many MiB each of `/tmp`, `/var/tmp` and `/dev/shm` may hold; 8,192 by default. None gets
    /// more than half of the machine's memory.
    pub max_tmp_mib: NonZeroU32,
}

impl SandboxOptions {
    /// A sandbox with no project, in which a process sees only the system and its own `HOME`.
    pub fn new(homes: impl Into<PathBuf>) -> Self {
        Self {
            homes: homes.into(),
            helper: std::env::current_exe().unwrap_or_default(),
            project: None,
            repository: None,
            read: Vec::new(),
            env: Vec::new(),
            direct: Vec::new(),
            never_visible: Vec::new(),
            read_only: Vec::new(),
            git_check: None,
            call_setup: None,
            never_dial: Vec::new(),
            secrets: Vec::new(),
            remotes: Vec::new(),
            approval_wait: Duration::ZERO,
            max_processes: DEFAULT_MAX_PROCESSES,
            max_tmp_mib: DEFAULT_MAX_TMP_MIB,
        }
    }

    /// The root's repository, if that lies outside it.
    pub fn outer_repository(&self) -> Option<OuterRepository> {
        crate::worktree::outer_repository(&self.project.as_ref()?.0, self.repository.as_deref())
    }

    /// Where the root's repository is, if it has one.
    #[cfg(target_os = "linux")]
    pub(crate) fn git_folder(&self) -> Option<PathBuf> {
        let in_root = || Some(self.project.as_ref()?.0.join(".git")).filter(|it| it.is_dir());
        self.outer_repository().map(|it| it.folder).or_else(in_root)
    }
}

/// Leaves out the variables, which may hold secrets.
impl fmt::Debug for SandboxOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("SandboxOptions");
        shown.field("homes", &self.homes).field("project", &self.project).finish_non_exhaustive()
    }
}

/// A program to confine.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// The program, and then its arguments.
    pub words: Vec<OsString>,
    /// Where it starts, if that is under the root. Otherwise it starts in the root. A server that
    /// may see nothing of the project starts in its `HOME`. A relative script is looked for here.
    pub cwd: Option<PathBuf>,
    /// Variables for it alone.
    pub env: Vec<(OsString, OsString)>,
    /// More of the machine for it alone to read.
    pub read: Vec<PathBuf>,
    /// Those of its words that hold a secret. The record and the rules get `…` for them.
    pub secret_words: Vec<OsString>,
    /// A folder that the host has made for it, which is shown read-only at
    /// [`SNAPSHOT_FOLDER`](crate::SNAPSHOT_FOLDER). Nothing in it is hidden.
    pub snapshot: Option<PathBuf>,
    /// Hosts that it tries once at its start, and can do without. That refusal files no request.
    pub optional_hosts: Vec<String>,
}

impl Program {
    /// A program with no variables or folders of its own.
    pub fn new(words: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self {
            words,
            cwd: None,
            env: Vec::new(),
            read: Vec::new(),
            secret_words: Vec::new(),
            snapshot: None,
            optional_hosts: Vec::new(),
        }
    }

    /// The arguments of the call of `shell.run` that [runs](crate::Sandbox::run) it.
    pub fn arguments(&self) -> serde_json::Value {
        serde_json::json!({ "command": self.command_line() })
    }

    /// An audit trail is kept for long, and nothing can be taken out of it.
    pub(crate) fn for_the_record(&self) -> String {
        sharedos_files::command_without_secrets(&self.command_line())
    }

    /// Its words as a shell would take them.
    fn command_line(&self) -> String {
        let words: Vec<_> = self
            .words
            .iter()
            .map(|word| match self.secret_words.contains(word) {
                true => "…".into(),
                false => word.to_string_lossy(),
            })
            .collect();
        let quoter = shlex::Quoter::new().allow_nul(true);
        quoter.join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    }
}

/// Shows only its name, since its arguments and variables may hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.words.first()).finish_non_exhaustive()
    }
}

/// How a confined process ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finished {
    /// Its exit status, or 128 plus the number of the signal that ended it.
    pub exit_code: i32,
    /// What the sandbox turned down, in order.
    pub refused: Vec<Refusal>,
    /// What was put to a person on its behalf.
    pub requests: Vec<Receipt>,
    /// Whether it was ended because a grant that it ran under had ended.
    pub lost_its_grant: bool,
    /// Whether it was ended because it had a `direct` folder, and an outage lasted too long.
    #[serde(default)]
    pub ended_by_outage: bool,
    /// The files that it changed through a memory map, where the change could not be written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_writes: Vec<ResourceRef>,
    /// Why git was closed to it, and the remedy, for each repository that was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git_closed: Vec<String>,
    /// What it has changed, if there is a journal that can undo that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<Changed>,
    /// What became of its session's drafts, from just before it started until it ended.
    #[serde(default, skip_serializing_if = "Settled::is_empty")]
    pub drafts: Settled,
    /// The request for earlier drafts, if it has just been rejected, and the one that offers these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub draft_requests: Vec<Receipt>,
}
