//! A server's process, and all that it starts.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// How long it gets to leave by itself, and then after `SIGTERM`.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Process {
    pub(super) child: Child,
    group: Pid,
    last_words: Arc<Mutex<String>>,
}

impl Process {
    pub(super) fn spawn(
        words: &[OsString],
        env: &[(OsString, OsString)],
        folder: &Path,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let inherited =
            INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env_clear()
            .envs(inherited)
            .envs(env.iter().cloned())
            .current_dir(folder);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let mut child = command
            .spawn()
            .map_err(|e| io::Error::other(format!("{program:?} did not start: {e}")))?;

        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(group), Some(input), Some(output), Some(errors)) =
            (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let last_words = Arc::default();
        tokio::spawn(keep_last_line(errors, Arc::clone(&last_words)));
        Ok((Self { child, group, last_words }, (output, input)))
    }

    /// Call this once its input is closed. Returns the last line of its standard error.
    pub(super) async fn end(mut self) -> String {
        drop(timeout(EXIT_TIMEOUT, self.child.wait()).await);
        for signal in [Signal::TERM, Signal::KILL] {
            _ = kill_process_group(self.group, signal);
            drop(timeout(EXIT_TIMEOUT, self.child.wait()).await);
        }
        self.last_words.lock().clone()
    }
}

/// Logs a server's standard error, and keeps the last line to explain a failure with.
async fn keep_last_line(mut errors: ChildStderr, last_line: Arc<Mutex<String>>) {
    let mut buffer = [0; 4096];
    while let Ok(size @ 1..) = errors.read(&mut buffer).await {
        let text = String::from_utf8_lossy(buffer.get(..size).unwrap_or_default());
        tracing::debug!(?text, "a server's standard error");
        if let Some(line) = text.lines().rfind(|line| !line.trim().is_empty()) {
            *last_line.lock() = line.chars().take(200).collect();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once it has been waited for, its number may be another's.
        if self.child.id().is_some() {
            _ = kill_process_group(self.group, Signal::KILL);
        }
    }
}
