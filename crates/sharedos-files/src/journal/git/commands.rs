//! Running git, unconfined, on a repository that an agent has written.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use sharedos_exec::{Programs, output_by};

use super::Repository;
use crate::journal::Journal;
use crate::journal::disk::Disk;
use crate::journal::shelves::make_private_folder;

/// Long enough to check a pack of some gigabytes.
const PATIENCE: Duration = Duration::from_mins(10);

/// For a question on which a program waits. An agent can put a FIFO where git expects a file.
const SHORT_PATIENCE: Duration = Duration::from_secs(5);

/// What git prints about the repository at the path `git_folder`, or `None` if it reports a failure.
pub(super) fn ask(disk: &Disk, git_folder: &str, words: &[&str]) -> io::Result<Option<Vec<u8>>> {
    let (git_folder, top) = (disk.git_folder_on_host(git_folder)?, Path::new("/"));
    let arguments = [&["--no-replace-objects"], words].concat();
    let variables = [("GIT_DIR", git_folder.as_path()), ("GIT_WORK_TREE", top)];
    programs(disk).git(top, &arguments, variables, Instant::now() + SHORT_PATIENCE)
}

fn programs(disk: &Disk) -> Programs {
    Programs::outside(&Vec::from_iter(
        [disk.root.clone()].into_iter().chain(disk.git_folder.clone()),
    ))
}

pub(in crate::journal) struct Git {
    programs: Programs,
    git_folder: PathBuf,
    /// With nothing in its work tree, git has no file to run a filter on.
    empty_folder: PathBuf,
    patience: Duration,
}

impl Git {
    pub(in crate::journal) fn new(journal: &Journal, disk: &Disk) -> io::Result<Self> {
        let own = Repository::new(disk).own;
        let empty_folder = journal.folder.join("empty");
        make_private_folder(&empty_folder)?;
        Ok(Self {
            programs: programs(disk),
            git_folder: disk.git_folder_on_host(&own)?,
            empty_folder,
            patience: PATIENCE,
        })
    }

    /// For questions to the repository at the path `git_folder`, on which a command waits.
    pub(in crate::journal) fn in_haste(
        journal: &Journal,
        disk: &Disk,
        git_folder: &str,
    ) -> io::Result<Self> {
        let git_folder = disk.git_folder_on_host(git_folder)?;
        Ok(Self { git_folder, patience: SHORT_PATIENCE, ..Self::new(journal, disk)? })
    }

    /// What git prints. The input is in a file, so git gets all of it even if this program is killed.
    pub(in crate::journal) fn run(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut file = tempfile::tempfile_in(&self.empty_folder)?;
        file.write_all(input)?;
        file.rewind()?;
        self.run_on(arguments, file.into())
    }

    pub(super) fn run_on(&self, arguments: &[&str], input: Stdio) -> io::Result<Vec<u8>> {
        let mut git = self.programs.git_command(&self.empty_folder)?;
        git.args(arguments)
            .env("GIT_DIR", &self.git_folder)
            .env("GIT_WORK_TREE", &self.empty_folder);
        git.stdin(input);
        let output = output_by(git, Instant::now() + self.patience)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        Err(io::Error::other(format!("git says: {}", complaint.lines().next().unwrap_or_default())))
    }
}
