//! A server's process, and all that it starts.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use sharedos_ports::async_trait;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::launcher::{Launched, ServerProcess};

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// How long it gets to leave by itself, and then after `SIGTERM`.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// How much of its standard error is kept. A line may arrive in many pieces.
const TAIL_BYTES: usize = 4096;

pub(super) struct Process {
    running: Box<dyn ServerProcess>,
    error_tail: Arc<Mutex<Vec<u8>>>,
    reading_errors: JoinHandle<()>,
}

impl Process {
    /// Takes charge of a process, and returns the pipes to speak to it on.
    pub(super) fn adopt(launched: Launched) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let input = ChildStdin::from_std(launched.stdin.into())?;
        let output = ChildStdout::from_std(launched.stdout.into())?;
        let errors = ChildStderr::from_std(launched.stderr.into())?;
        let error_tail = Arc::default();
        let reading_errors = tokio::spawn(keep_tail(errors, Arc::clone(&error_tail)));
        Ok((Self { running: launched.process, error_tail, reading_errors }, (output, input)))
    }

    /// Waits for it to end, and says how it did.
    pub(super) async fn wait(&mut self) -> String {
        self.running.wait().await
    }

    /// Call this once its input is closed. Returns what may explain a failure.
    pub(super) async fn end(mut self) -> Vec<String> {
        drop(timeout(EXIT_TIMEOUT, self.running.wait()).await);
        let from_launcher = self.running.end().await;
        // Its last words may still be in the pipe.
        drop(timeout(EXIT_TIMEOUT, &mut self.reading_errors).await);
        let said = last_line(&self.error_tail.lock()).map(|line| format!("it last said {line:?}"));
        said.into_iter().chain(from_launcher).collect()
    }
}

/// Logs a server's standard error, and keeps its end to explain a failure with.
async fn keep_tail(mut errors: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = [0; TAIL_BYTES];
    while let Ok(size @ 1..) = errors.read(&mut buffer).await {
        let bytes = buffer.get(..size).unwrap_or_default();
        tracing::debug!(text = ?String::from_utf8_lossy(bytes), "a server's standard error");
        let mut tail = tail.lock();
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}

fn last_line(tail: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(tail);
    let line = text.lines().rfind(|line| !line.trim().is_empty())?;
    Some(line.chars().take(300).collect())
}

/// Starts a program as it is, in a process group of its own.
pub(super) fn spawn(
    words: &[OsString],
    env: &[(OsString, OsString)],
    folder: &Path,
) -> io::Result<Launched> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let inherited = INHERITED.map(|name| Some((name.into(), std::env::var_os(name)?)));
    let env: BTreeMap<_, _> = inherited.into_iter().flatten().chain(env.iter().cloned()).collect();
    let start = || {
        let file = locate(program, env.get(OsStr::new("PATH")), folder)?;
        let mut command = Command::from(sharedos_exec::command_at(&file)?);
        command.args(arguments).envs(&env).current_dir(folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    let mut child =
        start().map_err(|e| io::Error::other(format!("{program:?} did not start: {e}")))?;

    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (Some(group), Some(input), Some(output), Some(errors)) =
        (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    Ok(Launched {
        process: Box::new(ProcessGroup { leader: child, group }),
        stdin: input.into_owned_fd()?,
        stdout: output.into_owned_fd()?,
        stderr: errors.into_owned_fd()?,
    })
}

/// Finds a program as a shell in `folder` would. The host answers for what is on `search_path`.
fn locate(program: &OsStr, search_path: Option<&OsString>, folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    if program.as_encoded_bytes().contains(&b'/') {
        return Ok(folder.join(program));
    }
    let search_path = search_path.cloned().unwrap_or_else(|| "/usr/bin:/bin".into());
    let folders = std::env::split_paths(&search_path).map(|entry| folder.join(entry));
    Ok(sharedos_exec::find_in(program, folders).next().ok_or(rustix::io::Errno::NOENT)?)
}

struct ProcessGroup {
    leader: Child,
    group: Pid,
}

#[async_trait]
impl ServerProcess for ProcessGroup {
    async fn wait(&mut self) -> String {
        match self.leader.wait().await {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        }
    }

    async fn end(&mut self) -> Option<String> {
        for signal in [Signal::TERM, Signal::KILL] {
            _ = kill_process_group(self.group, signal);
            drop(timeout(EXIT_TIMEOUT, self.leader.wait()).await);
        }
        None
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Once it has been waited for, its number may be another's.
        if self.leader.id().is_some() {
            _ = kill_process_group(self.group, Signal::KILL);
        }
    }
}
