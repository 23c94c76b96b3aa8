//! Tries each thing that a sandbox needs.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, io, process};

use super::launch::{self, Launch};
use super::mount::Mounts;
use super::needs;
use crate::start::Io;
use crate::{Error, Finding};

/// Tries each need of a sandbox on this machine, with `helper` as the helper program.
pub async fn diagnose(helper: &Path) -> Vec<Finding> {
    // This is probably a project, and nothing that an agent has left in it may run.
    let here = env::current_dir().ok().filter(|folder| !Path::new("/usr/bin").starts_with(folder));
    let distrusted = Vec::from_iter(here);

    let bubblewrap = try_bubblewrap(&distrusted).await;
    let namespaces = match bubblewrap {
        Ok(()) => try_sandbox(helper, &distrusted).await,
        Err(_) => {
            Err(Error::Unavailable("they cannot be tried until bubblewrap is installed".into()))
        }
    };
    let targets = vec![distrusted.first().cloned().unwrap_or_else(|| "/project".into())];
    let fuse = Mounts::new(helper, targets).await.map(drop);
    vec![
        finding("Linux", Ok(())),
        finding("bubblewrap", bubblewrap),
        finding("user namespaces", namespaces),
        finding("FUSE", fuse),
    ]
}

fn finding(need: &'static str, outcome: Result<(), Error>) -> Finding {
    let problem = outcome.err().map(|error| match error {
        Error::Unavailable(problem) => problem,
        other => other.to_string(),
    });
    Finding { need, problem }
}

async fn try_bubblewrap(distrusted: &[PathBuf]) -> Result<(), Error> {
    let program = needs::bubblewrap(distrusted)?;
    let help = tokio::process::Command::new(&program).arg("--help").output().await;
    // The newest option that we use. Distributions have added it to older versions.
    if help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--bind-fd")) {
        return Ok(());
    }
    let remedy = "Install bubblewrap 0.10 or later";
    Err(Error::Unavailable(format!("{program:?} is too old, or does not run. {remedy}")))
}

/// Runs a shell that does nothing, in a real sandbox.
async fn try_sandbox(helper: &Path, distrusted: &[PathBuf]) -> Result<(), Error> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let name = format!("sharedos-doctor-{}-{}", process::id(), now.as_nanos());
    let home = env::temp_dir().join(name);
    DirBuilder::new().mode(0o700).create(&home)?;
    let launch = Launch {
        helper,
        words: ["/bin/sh", "-c", ":"].map(Into::into).into(),
        cwd: None,
        env: Vec::new(),
        home: home.clone(),
        read: Vec::new(),
        hidden: distrusted.to_vec(),
        mounts: None,
        direct: Vec::new(),
        io: Io::Piped,
    };
    let status = match launch::start(launch).await {
        Ok(mut started) => started.child.wait().await.map_err(Error::from),
        Err(error) => Err(error),
    };
    fs::remove_dir(&home)?;
    match status? {
        0 => Ok(()),
        status => Err(io::Error::other(format!("`sh` ended with status {status}")).into()),
    }
}
