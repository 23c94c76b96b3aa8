//! Tries each thing that a sandbox needs.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, io, process};

use super::channel::{PATIENCE, blocking, no_answer};
use super::launch::{self, Launch};
use super::mount::Mounts;
use super::needs;
use crate::options::{DEFAULT_MAX_PROCESSES, DEFAULT_MAX_TMP_MIB};
use crate::start::Streams;
use crate::{Error, Finding};

/// Tries each need of a sandbox on this machine, with `helper` as the helper program.
///
/// It runs nothing from under the working folder, which is probably a project.
pub async fn diagnose(helper: &Path) -> Vec<Finding> {
    diagnose_outside(helper, &[]).await
}

/// As [`diagnose`], and runs nothing from under the `distrusted` folders either.
pub async fn diagnose_outside(helper: &Path, distrusted: &[PathBuf]) -> Vec<Finding> {
    let mut distrusted = Vec::from_iter(distrusted.iter().cloned().chain(env::current_dir()));
    distrusted.retain(|folder| !Path::new("/usr/bin").starts_with(folder));

    let bubblewrap = try_bubblewrap(&distrusted).await;
    let namespaces = match bubblewrap {
        Ok(()) => try_sandbox(helper, &distrusted).await,
        Err(_) => Err(Error::Unavailable("they cannot be tried until bubblewrap works".into())),
    };
    let targets = if distrusted.is_empty() { vec!["/project".into()] } else { distrusted };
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
    let asked = program.clone();
    let help = match blocking(move || launch::bubblewrap_help(&asked)).await {
        Ok(help) => help,
        Err(error) if needs::is_passing(&error) => return Err(error.into()),
        Err(error) => return Err(Error::Unavailable(format!("{program:?} does not run: {error}"))),
    };
    // The newest option that we need. Distributions have added it to older versions.
    if help.contains("--bind-fd") {
        return Ok(());
    }
    Err(needs::old_bubblewrap(&format!("{program:?} has no --bind-fd")))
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
        snapshot: None,
        read: Vec::new(),
        hidden: distrusted.to_vec(),
        mounts: None,
        git: launch::Git::default(),
        trust: None,
        direct: Vec::new(),
        max_processes: DEFAULT_MAX_PROCESSES,
        max_tmp_mib: DEFAULT_MAX_TMP_MIB,
        io: Streams::Piped,
    };
    let status = match launch::start(launch).await {
        Ok(mut started) => {
            let status = tokio::time::timeout(PATIENCE, started.child.wait()).await;
            status.unwrap_or_else(|_| Err(no_answer())).map_err(Error::from)
        }
        Err(error) => Err(error),
    };
    fs::remove_dir_all(&home)?;
    match status? {
        0 => Ok(()),
        status => Err(io::Error::other(format!("`sh` ended with status {status}")).into()),
    }
}
