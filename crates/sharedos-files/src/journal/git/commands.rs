//! Running git, unconfined, on a repository that an agent has written.

use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use sharedos_exec::{Programs, output_by};

use super::Repository;
use crate::journal::Journal;
use crate::journal::disk::Disk;
use crate::journal::shelves::make_private_folder;

/// Long enough to check a pack of some gigabytes.
const PATIENCE: Duration = Duration::from_mins(10);

pub(in crate::journal) struct Git {
    programs: Programs,
    git_folder: PathBuf,
    /// With nothing in its work tree, git has no file to run a filter on.
    empty_folder: PathBuf,
}

impl Git {
    pub(in crate::journal) fn new(journal: &Journal, disk: &Disk) -> io::Result<Self> {
        let own = Repository::new(disk).own;
        // It fails if a link is on the way.
        disk.reach(&own)?.open_folder()?;
        let empty_folder = journal.folder.join("empty");
        make_private_folder(&empty_folder)?;
        let distrusted: Vec<_> =
            [disk.root.clone()].into_iter().chain(disk.git_folder.clone()).collect();
        Ok(Self {
            programs: Programs::outside(&distrusted),
            git_folder: disk.on_host(&own),
            empty_folder,
        })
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
        let output = output_by(git, Instant::now() + PATIENCE)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        Err(io::Error::other(format!("git says: {}", complaint.lines().next().unwrap_or_default())))
    }
}
