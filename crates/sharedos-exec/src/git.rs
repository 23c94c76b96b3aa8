//! Asking git about a repository that an agent may have written.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::output::output_by;
use crate::programs::Programs;

const RUN_NO_PROGRAM: [&str; 5] =
    ["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"];

const WRITE_AND_FETCH_NOTHING: [(&str, &str); 3] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    // For versions that do not know the one above.
    ("GIT_ALLOW_PROTOCOL", "none"),
];

impl Programs {
    /// What git prints in `folder`, or `None` if it reports a failure. It blocks, within the bounds of
    /// [`output_by`], since an agent can put a FIFO where git expects a file.
    ///
    /// Git runs no hook, monitor or pager, and fetches nothing. A command that shows or compares
    /// the contents of files can still run a repository's filters, unless its `arguments` forbid that.
    pub fn git(
        &self,
        folder: &Path,
        arguments: &[&str],
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        deadline: Instant,
    ) -> io::Result<Option<Vec<u8>>> {
        let mut git = self.git_command(folder)?;
        git.args(arguments).envs(variables).stdin(Stdio::null());
        // Its complaints are dropped, since they can quote a credential.
        let output = output_by(git, deadline)?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// The command that [`git`](Self::git) runs, before its arguments.
    pub fn git_command(&self, folder: &Path) -> io::Result<Command> {
        let mut git = self.command("git")?;
        git.arg("-C").arg(folder).args(RUN_NO_PROGRAM).envs(WRITE_AND_FETCH_NOTHING);
        Ok(git)
    }
}
