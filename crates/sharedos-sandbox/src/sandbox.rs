//! The three ways in: a tool, a command on a terminal, and a server.

use std::fmt;

use futures_util::future::BoxFuture;
use serde_json::Value;
use sharedos_files::journal::Drafts;
use sharedos_kernel::{Kernel, Process, Turn};
use sharedos_ports::{
    AccessContext, CallContext, HandlerError, InvalidValue, OperationError, Outcome, PortError,
    ReasonCode, Receipt, Tool,
};
use tokio::net::UnixStream;

use crate::confined::Confined;
use crate::error::Error;
use crate::options::{Finished, Program, SandboxOptions};
use crate::shell;
use crate::start::Streams;
use crate::supervisor::Supervisor;

/// Confines processes to what a kernel allows them. Clones are cheap, and share the views of the
/// project that are kept warm between commands.
#[derive(Clone)]
pub struct Sandbox(Supervisor);

impl Sandbox {
    /// Nothing is tried until a process is started; see [`diagnose`](crate::diagnose).
    pub fn new(options: SandboxOptions) -> Self {
        Self(Supervisor::new(options))
    }

    /// The tool `shell.run`, which needs `run` on `shell:/`.
    pub fn tool(&self) -> Result<Tool, InvalidValue> {
        shell::tool(self.0.clone())
    }

    /// Has `serve` answer each connection that a command makes to
    /// [`RELAY_SOCKET`](crate::RELAY_SOCKET), in that command's context. Its future is dropped when
    /// the command ends. A server has no relay. What `serve` writes reaches the command only once all
    /// that this has open is decided under the labels that its session has by then.
    pub fn on_relay(
        &self,
        serve: impl Fn(UnixStream, AccessContext) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) {
        self.0.set_relay(std::sync::Arc::new(serve));
    }

    /// Has `offer` put a session's drafts to a person when a command ends, and after a minute in which
    /// none has changed. It gets the paths of those that need an approval, which may be none, and gives
    /// the request. It is not called for a command that was ended with its grant.
    pub fn on_drafts(
        &self,
        offer: impl Fn(Drafts, Vec<String>, AccessContext) -> BoxFuture<'static, Option<Receipt>>
        + Send
        + Sync
        + 'static,
    ) {
        self.0.set_on_drafts(std::sync::Arc::new(offer));
    }

    /// Runs `program` on this process's terminal or standard streams, until it ends.
    ///
    /// To the kernel it is a call of `shell.run`, with the program's words as its `command`.
    pub async fn run(&self, turn: &Turn, program: Program) -> Outcome<Finished> {
        match self.call_on_terminal(turn, program).await {
            Ok(outcome) => outcome,
            Err(error) => Outcome::Failed {
                error: OperationError::new(ReasonCode::ToolExecutionFailed, error.to_string()),
            },
        }
    }

    async fn call_on_terminal(
        &self,
        turn: &Turn,
        program: Program,
    ) -> Result<Outcome<Finished>, PortError> {
        self.0.warm_up();
        let arguments = program.arguments();
        let supervisor = self.0.clone();
        let run = move |_, call| on_terminal(supervisor.clone(), program.clone(), call);
        let tool = shell::describe().build(|_: &Value| shell::requirement(), run)?;
        Ok(match turn.call_unlisted(tool, arguments).await?.outcome {
            Outcome::Succeeded { output } => {
                Outcome::Succeeded { output: serde_json::from_value(output)? }
            }
            Outcome::Denied { error } => Outcome::Denied { error },
            Outcome::Failed { error } => Outcome::Failed { error },
        })
    }

    /// Starts a server as the context's actor, with pipes for its standard streams.
    ///
    /// It needs no grant to start, and can read its own [installation](Program::installation).
    /// All else is as granted to it.
    pub async fn spawn(
        &self,
        kernel: &Kernel,
        context: AccessContext,
        program: Program,
    ) -> Result<Confined, Error> {
        let process = kernel.start_process(context, &program.for_the_record()).await?;
        let root = self.0.root();
        self.0.start_server(process, program.with_its_script(root).with_its_executable(root)).await
    }
}

async fn on_terminal(
    supervisor: Supervisor,
    program: Program,
    call: CallContext,
) -> Result<Finished, HandlerError> {
    let process = Process::for_call(&call, &program.for_the_record()).await;
    let process = process.map_err(HandlerError::Unchanged)?;
    let program = program.with_its_executable(supervisor.root());
    let started = supervisor.start_command(process, program, Streams::Terminal).await;
    Ok(started.map_err(shell::not_started)?.wait().await)
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}
