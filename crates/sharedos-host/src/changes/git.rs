//! Asking git about the commits of a repository that an agent has written.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use sharedos_exec::{Programs, output_by};
use sharedos_files::journal::Diff;
use sharedos_ports::Timestamp;

use crate::host::Host;

/// For all the questions about one diff.
const TIME_FOR_GIT: Duration = Duration::from_secs(10);

/// A commit. An agent chooses its subject, so escape that before you show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Commit {
    /// Its whole id.
    pub id: String,
    /// The start of its message.
    pub subject: String,
}

/// Its methods block, and give nothing if git cannot tell or its time is up.
pub(super) struct Git {
    programs: Programs,
    folder: PathBuf,
    /// The root's path from the top of the work tree.
    below_top: PathBuf,
    deadline: Instant,
}

impl Host {
    /// `root` is this project's, or that of another of its worktrees.
    pub(super) fn git_in(&self, root: &Path) -> Git {
        let top = self.settings().git_top().filter(|_| self.root().is_ok_and(|own| own == root));
        let top = top.as_deref().unwrap_or(root);
        Git {
            programs: self.settings().programs(),
            folder: top.join(".git"),
            below_top: root.strip_prefix(top).map(Into::into).unwrap_or_default(),
            deadline: Instant::now() + TIME_FOR_GIT,
        }
    }
}

impl Git {
    /// The commits that `git rev-list` finds with `arguments`, newest first.
    pub(super) fn commits(&self, arguments: &[&str]) -> Option<Vec<Commit>> {
        let command = ["rev-list", "--format=%x00%H %<(200,trunc)%s"];
        let printed = self.run(&[&command, arguments, &["--"]].concat(), "")?;
        let lines = printed.lines().filter_map(|line| line.strip_prefix('\0')?.split_once(' '));
        let commit = |(id, subject): (&str, &str)| Commit {
            id: id.to_owned(),
            subject: subject.trim_end().to_owned(),
        };
        Some(lines.map(commit).collect())
    }

    /// A path of git's as one from the root. One outside the root begins with `..`.
    pub(super) fn path_from_root(&self, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.below_top) {
            Ok(below) => below.to_string_lossy().into_owned(),
            Err(_) => "../".repeat(self.below_top.components().count()) + path,
        }
    }

    /// What git prints.
    pub(super) fn run(&self, arguments: &[&str], input: &str) -> Option<String> {
        if Instant::now() >= self.deadline {
            return None;
        }
        let mut file = tempfile::tempfile().ok()?;
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).ok()?;
        let variables =
            [("GIT_DIR", self.folder.as_os_str()), ("GIT_NO_REPLACE_OBJECTS", OsStr::new("1"))];
        let mut git = self.programs.git_command(Path::new("/")).ok()?;
        git.args(arguments).envs(variables).stdin(file);
        let output = output_by(git, self.deadline).ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

pub(super) fn start_of(diff: &Diff) -> Timestamp {
    diff.entries.iter().map(|entry| entry.at).min().unwrap_or(Timestamp::MIN)
}

/// The option with which `git rev-list` leaves out what claims to be older than `time`.
pub(super) fn made_since(time: Timestamp) -> String {
    format!("--max-age={}", jiff::Timestamp::from(time).as_second())
}
