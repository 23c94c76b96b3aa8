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
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// How long it gets to leave by itself, and then after `SIGTERM`.
const NOTICE: Duration = Duration::from_millis(500);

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
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (group, (pipes, mut errors)) = group.zip(pipes).ok_or(io::ErrorKind::BrokenPipe)?;
        let last_words = Arc::new(Mutex::new(String::new()));
        let heard = Arc::clone(&last_words);
        tokio::spawn(async move {
            let mut buffer = [0; 4096];
            while let Ok(size @ 1..) = errors.read(&mut buffer).await {
                let text = String::from_utf8_lossy(buffer.get(..size).unwrap_or_default());
                tracing::debug!(?text, "a server's standard error");
                if let Some(line) = text.lines().rfind(|line| !line.trim().is_empty()) {
                    *heard.lock() = line.chars().take(200).collect();
                }
            }
        });
        Ok((Self { child, group, last_words }, pipes))
    }

    /// Call this once its input is closed. Returns the last line of its standard error.
    pub(super) async fn end(mut self) -> String {
        drop(timeout(NOTICE, self.child.wait()).await);
        for signal in [Signal::TERM, Signal::KILL] {
            _ = kill_process_group(self.group, signal);
            drop(timeout(NOTICE, self.child.wait()).await);
        }
        self.last_words.lock().clone()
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
