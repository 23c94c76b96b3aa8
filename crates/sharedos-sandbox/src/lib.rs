//! Runs a process under an actor's grants.
//!
//! Each file of the project that the process opens, and each connection that it makes, is decided at
//! that moment by the kernel, with the same grants and rules as a tool call. A [`Sandbox`] has three
//! ways in:
//!
//! - [`Sandbox::tool`] gives the tool `shell.run`, to register with a kernel.
//! - [`Sandbox::run`] runs a command, or a whole agent client, on this process's terminal.
//! - [`Sandbox::spawn`] starts a server, with pipes for its standard streams.
//!
//! It needs Linux, bubblewrap, user namespaces and FUSE, and [`diagnose`] tries each of them. Without
//! them the crate still builds, and every start fails with [`Error::Unavailable`].
//!
//! The sandbox starts your own program again as its helper, so call [`run_helper_if_asked`] first in
//! `main`.

mod confined;
mod draft_report;
mod error;
mod excerpt;
mod finding;
mod home;
mod installation;
#[cfg(target_os = "linux")]
mod linux;
mod options;
mod remote;
mod sandbox;
mod secret;
pub mod shell;
mod start;
mod supervisor;
#[cfg(not(target_os = "linux"))]
mod unsupported;
mod worktree;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(not(target_os = "linux"))]
use unsupported as platform;

pub use confined::Confined;
pub use error::Error;
pub use finding::Finding;
pub use home::{Home, HomeLock};
pub use options::{
    CallSetup, DEFAULT_MAX_PROCESSES, DEFAULT_MAX_TMP_MIB, Finished, GitCheck, Program,
    SandboxOptions,
};
pub use platform::{alert, describe_machine, diagnose, diagnose_outside, run_helper_if_asked};
pub use remote::{FetchCheck, Push, PushedRef, Remote};
pub use sandbox::Sandbox;
pub use secret::{Secret, SecretSource, SecretTerms};
pub use worktree::{borrowed_objects, common_git_folder, outer_repository};

/// The socket inside a sandbox that leads to its supervisor.
pub const RELAY_SOCKET: &str = "/run/sharedos/mcp";

/// The file inside a sandbox that gives git the owner's settings, as its system settings.
pub const GIT_SETTINGS: &str = "/run/sharedos/gitconfig";

/// Where a sandbox shows its program's [`snapshot`](Program::snapshot).
pub const SNAPSHOT_FOLDER: &str = "/run/sharedos/user";

/// A small, empty folder that each sandbox has for itself, and that is gone when it ends.
pub const PRIVATE_FOLDER: &str = "/run/sharedos/private";

/// The reason with which a read is refused in a repository that a [`GitCheck`] has closed.
pub const GIT_CLOSED: &str = "git_closed";

/// The reason with which a request is refused that brings a credential of its own to a secret's host.
pub const FOREIGN_CREDENTIAL: &str = "foreign_credential";

/// The reason with which a write is refused to a file that has a hard link elsewhere.
pub const HARD_LINK: &str = "hard_link";

/// The reason with which it is refused to remove what makes the root a git repository.
pub const UNMAKES_REPOSITORY: &str = "unmakes_repository";

/// The reason with which it is refused to make a folder a bare git repository.
pub const PLANTS_REPOSITORY: &str = "plants_repository";

/// The reason with which git is refused an index or a commit that differs outside the root.
pub const OUTSIDE_THE_ROOT: &str = "outside_the_root";

/// The variables whose values the sandbox works out itself. A program's own variable can refer to
/// one, as in `/opt/tool/bin:${PATH}`.
pub const OWN_VARIABLES: [&str; 2] = ["PATH", "HOME"];
