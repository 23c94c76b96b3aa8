//! Launches of real processes.
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod isolation;
mod lifetime;
mod mounts;
mod terminal;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::{Launch, Mounts, Streams, start};

/// Cargo builds it beside this program's folder, along with the crate's integration tests.
pub(in crate::linux) static HELPER: LazyLock<PathBuf> = LazyLock::new(|| {
    let helper = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let helper = helper.join("sharedos-sandbox-helper");
    assert!(helper.is_file(), "build {helper:?} first, or run the tests without `--lib`");
    helper
});

/// A folder of the test's own, with a `home` in it.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        fs::create_dir(scratch.at("home")).unwrap();
        scratch
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn shell(&self, script: &str) -> Launch<'static> {
        shell_in(self.0.path(), script)
    }

    /// This program again, as a supervisor with streams and an environment of its own. The words
    /// of `through` name a program that starts it.
    fn supervisor(&self, through: &[&str], script: &str) -> Command {
        let mut words: Vec<OsString> = through.iter().map(Into::into).collect();
        words.push(env::current_exe().unwrap().into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(["--exact", "--ignored", "--nocapture", "--quiet"]);
        command.arg("linux::launch::tests::act_as_a_supervisor");
        command.env("TEST_PLACE", self.at("")).env("TEST_SCRIPT", script);
        command
    }
}

/// The script has the scratch as `$PLACE`.
fn shell_in(scratch: &Path, script: &str) -> Launch<'static> {
    Launch {
        helper: &HELPER,
        words: ["sh", "-c", script].map(Into::into).into(),
        cwd: None,
        env: vec![("PLACE".into(), scratch.canonicalize().unwrap().into())],
        home: scratch.join("home"),
        snapshot: None,
        read: Vec::new(),
        hidden: Vec::new(),
        mounts: None,
        git: super::Git::default(),
        trust: None,
        direct: Vec::new(),
        max_processes: crate::options::DEFAULT_MAX_PROCESSES,
        max_tmp_mib: crate::options::DEFAULT_MAX_TMP_MIB,
        io: Streams::Piped,
    }
}

#[tokio::test]
#[ignore = "a part of other tests, which start it"]
async fn act_as_a_supervisor() {
    let (Some(scratch), Ok(script)) = (env::var_os("TEST_PLACE"), env::var("TEST_SCRIPT")) else {
        return;
    };
    let scratch = PathBuf::from(scratch);
    let mut view = None;
    if let Some(helper) = env::var_os("TEST_MOUNT_WITH") {
        view = Some(mounts::mount(Path::new(&helper), scratch.join("project")).await);
    }
    let mounts = view.as_ref().map(|(mounts, _session)| mounts);
    let launch = Launch { io: Streams::Terminal, mounts, ..shell_in(&scratch, &script) };
    let status = start(launch).await.unwrap().child.wait().await.unwrap();
    drop(view);
    std::process::exit(status);
}

/// The status, and standard output followed by standard error.
async fn run(launch: Launch<'_>) -> (i32, String) {
    let mut child = start(launch).await.unwrap().child;
    child.stdin = None;
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
    child.stderr.take().unwrap().read_to_string(&mut output).await.unwrap();
    (child.wait().await.unwrap(), output)
}

/// The output of a script that must succeed.
async fn output_of(launch: Launch<'_>) -> String {
    let (status, output) = run(launch).await;
    assert_eq!(status, 0, "{output}");
    output
}
