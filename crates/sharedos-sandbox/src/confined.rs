//! A process that is running, as its host holds it.

use sharedos_files::journal::Settled;
use sharedos_kernel::{Process, Refusal};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::options::Finished;

/// The status of a process that was ended with `SIGKILL`.
pub(crate) const KILLED: i32 = 128 + 9;

/// A confined process. Dropping it ends the process, and all that this has started.
#[derive(Debug)]
pub struct Confined {
    /// Its standard input, until it is taken.
    pub stdin: Option<ChildStdin>,
    /// Its standard output, until it is taken.
    pub stdout: Option<ChildStdout>,
    /// Its standard error, until it is taken.
    pub stderr: Option<ChildStderr>,
    pub(crate) process: Process,
    pub(crate) kill_when_dropped: Option<DropGuard>,
    pub(crate) finished: watch::Receiver<Option<Finished>>,
}

impl Confined {
    /// Waits until it has ended and its record is written. It is safe to cancel and call again.
    pub async fn wait(&mut self) -> Finished {
        let told = self.finished.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        // Nobody tells if the runtime is shutting down, which kills the process.
        told.unwrap_or_else(|| Finished {
            exit_code: KILLED,
            refused: self.refusals(),
            requests: self.process.requests(),
            lost_its_grant: false,
            ended_by_outage: false,
            lost_writes: Vec::new(),
            git_closed: Vec::new(),
            changed: None,
            drafts: Settled::default(),
            draft_requests: Vec::new(),
        })
    }

    /// Ends it at once, and waits as [`wait`](Self::wait) does.
    pub async fn kill(&mut self) -> Finished {
        self.kill_when_dropped = None;
        self.wait().await
    }

    /// What the sandbox has turned down so far.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.process.refusals()
    }
}
