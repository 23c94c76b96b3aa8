//! Asks git about the project, outside the sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::needs;

/// A confined process can put a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(5);

/// What git prints, if it succeeds in time. It has no variables but `PATH` and those in `environment`.
pub(super) fn ask(
    project: &Path,
    distrusted: &[PathBuf],
    arguments: &[&str],
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> Option<Vec<u8>> {
    let deadline = Instant::now() + PATIENCE;
    needs::programs(distrusted).git(project, arguments, environment, deadline).ok().flatten()
}

#[cfg(all(test, feature = "confinement"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_git_that_waits_on_a_fifo_is_given_up_on() {
        let project = tempfile::tempdir().unwrap();
        let ask = || ask(project.path(), &[], &["-c", "user.name=Ana", "config", "user.name"], []);
        assert_eq!(ask().unwrap(), b"Ana\n");

        fs::create_dir(project.path().join(".git")).unwrap();
        nix::unistd::mkfifo(&project.path().join(".git/HEAD"), nix::sys::stat::Mode::S_IRWXU)
            .unwrap();
        assert_eq!(ask(), None);
    }
}
