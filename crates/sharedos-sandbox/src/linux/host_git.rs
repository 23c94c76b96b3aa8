//! Asks git about the project, outside the sandbox.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::needs::find_program;

/// A confined process can put a FIFO where git expects a file.
const PATIENCE: Duration = Duration::from_secs(5);

/// What git prints, if it succeeds in time. It has no variables but those in `environment`.
///
/// It runs unconfined, so it is kept from running anything that the project could supply.
pub(super) fn ask(
    project: &Path,
    distrusted: &[PathBuf],
    arguments: &[&str],
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> Option<Vec<u8>> {
    let mut git = Command::new(find_program("git", distrusted)?)
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .args(arguments)
        .current_dir(project)
        .env_clear()
        .envs(environment)
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;

    let mut output = git.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    let reading = thread::Builder::new().name("git".into()).spawn(move || {
        let mut printed = Vec::new();
        if output.read_to_end(&mut printed).is_ok() {
            let _ = sender.send(printed);
        }
    });
    let printed = reading.ok().and_then(|_| receiver.recv_timeout(PATIENCE).ok());
    if printed.is_none() {
        let _ = git.kill();
    }
    let has_succeeded = git.wait().ok()?.success();
    printed.filter(|_| has_succeeded)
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
