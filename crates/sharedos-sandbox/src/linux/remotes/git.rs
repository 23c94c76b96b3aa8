//! Running git in a mirror, with no settings but ours.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use sharedos_exec::Programs;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::failure::{Failure, Result};

const TIME_LIMIT: Duration = Duration::from_mins(15);
/// A few small trees can stand for billions of paths.
const MAX_OUTPUT_BYTES: usize = 128 << 20;
const MAX_COMPLAINT_BYTES: u64 = 2 << 10;

#[derive(Clone)]
pub(super) struct Git {
    pub(super) programs: Programs,
    pub(super) folder: PathBuf,
    /// Where the objects of a push are, beside the mirror's own.
    pub(super) quarantine: Option<PathBuf>,
}

impl Git {
    /// The variables that hold git to the mirror.
    pub(super) fn variables(&self) -> Vec<(&'static str, &OsStr)> {
        let mut variables = vec![
            ("GIT_DIR", self.folder.as_os_str()),
            ("GIT_CONFIG_NOSYSTEM", "1".as_ref()),
            ("GIT_CONFIG_GLOBAL", "/dev/null".as_ref()),
            ("LC_ALL", "C".as_ref()),
        ];
        if let Some(quarantine) = &self.quarantine {
            // A small delta can claim to make an object of any size.
            variables.push(("GIT_ALLOC_LIMIT", "1g".as_ref()));
            variables.push(("GIT_OBJECT_DIRECTORY", quarantine.as_os_str()));
        }
        variables
    }

    pub(super) fn command(&self, arguments: &[impl AsRef<OsStr>]) -> io::Result<Command> {
        let mut git = Command::from(self.programs.git_command(Path::new("/"))?);
        git.args(arguments).envs(self.variables()).kill_on_drop(true);
        Ok(git)
    }

    /// What git prints, without the last line break.
    pub(super) async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments, b"").await?).trim_end().to_owned())
    }

    pub(super) async fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        match self.output_up_to(MAX_OUTPUT_BYTES, arguments, input).await? {
            (output, false) => Ok(output),
            (_, true) => Err(Failure::new("that has too many files or objects to be judged")),
        }
    }

    /// Up to `limit` bytes of what git prints, and whether there was more.
    pub(super) async fn output_up_to(
        &self,
        limit: usize,
        arguments: &[impl AsRef<OsStr>],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<(Vec<u8>, bool)> {
        let mut git = self.command(arguments)?;
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else {
            return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
        };
        let (mut output, mut complaint) = (Vec::new(), Vec::new());
        // Git decides when it has read enough, and its status says whether it has.
        let feeding = async move {
            drop(tokio::io::copy(&mut input, &mut stdin).await);
            drop((stdin.flush().await, stdin));
            tokio::time::sleep(TIME_LIMIT).await;
        };
        let running = async {
            let reading = async {
                let is_cut = stdout.take(limit as u64 + 1).read_to_end(&mut output).await? > limit;
                if is_cut {
                    child.kill().await.map(|()| None)
                } else {
                    child.wait().await.map(Some)
                }
            };
            let listening = async {
                (&mut stderr).take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint).await?;
                tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
            };
            tokio::try_join!(reading, listening)
        };
        let (status, _) = tokio::select! {
            ended = running => ended?,
            () = feeding => return Err(Failure::new("git has taken too long in the mirror")),
        };
        if status.is_some_and(|status| !status.success()) {
            let complaint = String::from_utf8_lossy(&complaint);
            return Err(Failure::new(format!(
                "git has failed in the mirror: {}",
                complaint.trim()
            )));
        }
        output.truncate(limit);
        Ok((output, status.is_none()))
    }
}
