//! The namespace `shell`, and its tool `shell.run`.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_files::command_without_secrets;
use sharedos_files::journal::Changed;
use sharedos_kernel::Process;
use sharedos_ports::limits::MAX_CAPABILITIES;
use sharedos_ports::{
    CallContext, EscalationStatus, HandlerError, InvalidValue, Need, ReasonCode, Receipt,
    Requirement, ResourcePath, Tool, ToolBuilder,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::confined::Confined;
use crate::draft_report::DraftReport;
use crate::error::Error;
use crate::excerpt::Excerpt;
use crate::options::Program;
use crate::start::Streams;
use crate::supervisor::Supervisor;

/// The namespace of the sandbox's tool, and of the one resource that it acts on.
pub const NAMESPACE: &str = "shell";
/// The one action on `shell:/`.
pub const RUN: &str = "run";
/// The tool that rules see for all that a command does.
pub const TOOL: &str = "shell.run";
/// The tool that rules see for all that a confined server does. Nobody can call it.
pub const SERVER_TOOL: &str = "shell.server";

/// Fails unless `path` is the root, since no other resource exists.
pub fn check_path(path: &ResourcePath) -> Result<(), InvalidValue> {
    if path.is_empty() {
        return Ok(());
    }
    let problem = "nothing lies below shell:/, so write that; \
        a program is bounded by what is granted on files:/ and net:/";
    Err(InvalidValue::text("path", &path.to_string(), problem))
}

const DEFAULT_TIMEOUT_SECONDS: u32 = 120;
const MAX_TIMEOUT_SECONDS: u32 = 3600;
/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;
/// A command that prints more than this on one stream is taken to have run away.
const MAX_OUTPUT_BYTES: usize = 256 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arguments {
    /// What to give to `sh -c`.
    command: String,
    /// The folder to start in, relative to the project's root.
    cwd: Option<String>,
    /// Text for its standard input.
    stdin: Option<String>,
    /// After how many seconds to end it; 120 by default.
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SECONDS))]
    timeout: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Output {
    exit_code: i32,
    stdout: String,
    stderr: String,
    /// Whether the middle of a long output was left out.
    truncated: bool,
    /// What the sandbox turned down. Pass on what you really need to `sharedos.escalate`.
    refused: Vec<Need>,
    /// The requests that were put to a person for some of that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Receipt>,
    /// What to do about those requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<&'static str>,
    /// What the command has changed in the project, outside caches. Check it for damage.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<Changed>,
    /// Your changes to protected files, which only you see so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    drafts: Option<DraftReport>,
    /// The files that it changed through a memory map in vain, as on a full disk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lost_writes: Vec<String>,
    /// Why git cannot read a repository. Only your user can mend that, so pass it on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    git_closed: Vec<String>,
    /// Why the command was ended before it had finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_off: Option<CutOff>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CutOff {
    Timeout,
    TooMuchOutput,
    GrantEnded,
    Outage,
}

pub(crate) fn describe() -> ToolBuilder<'static> {
    let description = "Run a shell command in the project, in a sandbox. It can read, change and \
        connect to only what you have been granted, and a file that you may not see looks absent. \
        /tmp is emptied after each command, and nothing that it starts outlives it.";
    Tool::builder(TOOL, description).declares("shell:/", RUN).destructive(true)
}

pub(crate) fn requirement() -> Result<[Requirement; 1], InvalidValue> {
    Ok([Requirement::parse("shell:/", RUN)?])
}

pub(crate) fn tool(supervisor: Supervisor) -> Result<Tool, InvalidValue> {
    let run = move |arguments, call| run(supervisor.clone(), arguments, call);
    describe().output::<Output>().build(|_: &Arguments| requirement(), run)
}

async fn run(
    supervisor: Supervisor,
    arguments: Arguments,
    call: CallContext,
) -> Result<Output, HandlerError> {
    let Arguments { command, cwd, stdin, timeout } = arguments;
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        let remedy = "give a command of under 128 KiB with no NUL; pass long text as `stdin`";
        return Err(not_started(Error::Invalid(remedy.to_owned())));
    }
    let mut program = Program::new(["/bin/sh", "-c", &command]);
    let root = supervisor.root();
    program.cwd = cwd.map(|cwd| under_root(root, &cwd)).transpose().map_err(not_started)?;

    let process = Process::for_call(&call, &command_without_secrets(&command)).await;
    let process = process.map_err(HandlerError::Unchanged)?;
    let (setup, context) = (supervisor.call_setup(), process.context().clone());
    let set_up = tokio::task::spawn_blocking(move || {
        let kept = setup.map(|setup| setup(&mut program, &context));
        (program, kept)
    });
    let (program, _kept) =
        set_up.await.map_err(|it| not_started(std::io::Error::from(it).into()))?;
    let started = supervisor.start_command(process, program, Streams::Piped).await;
    let timeout = Duration::from_secs(timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into());
    Ok(converse(started.map_err(not_started)?, stdin.unwrap_or_default(), timeout).await)
}

/// Feeds the command its input and gathers its output, until it ends or has to be ended.
async fn converse(mut confined: Confined, input: String, timeout: Duration) -> Output {
    let (mut stdout, mut stderr) = (Excerpt::default(), Excerpt::default());
    let (to_stdin, from_stdout, from_stderr) =
        (confined.stdin.take(), confined.stdout.take(), confined.stderr.take());
    let feed = async {
        if let Some(mut pipe) = to_stdin {
            // A command need not read its input.
            drop(pipe.write_all(input.as_bytes()).await);
        }
        Ok(())
    };
    let until_it_ends = async {
        tokio::try_join!(feed, gather(from_stdout, &mut stdout), gather(from_stderr, &mut stderr))?;
        Ok(confined.wait().await)
    };
    let ended = tokio::time::timeout(timeout, until_it_ends).await.unwrap_or(Err(CutOff::Timeout));
    let (mut finished, cut_off) = match ended {
        Ok(finished) if finished.lost_its_grant => (finished, Some(CutOff::GrantEnded)),
        Ok(finished) if finished.ended_by_outage => (finished, Some(CutOff::Outage)),
        Ok(finished) => (finished, None),
        Err(reason) => (confined.kill().await, Some(reason)),
    };
    // As many as one escalation may ask for.
    finished.refused.truncate(MAX_CAPABILITIES);
    Output {
        exit_code: finished.exit_code,
        truncated: stdout.is_truncated() || stderr.is_truncated(),
        stdout: stdout.into_text(),
        stderr: stderr.into_text(),
        refused: finished.refused.into_iter().map(|refusal| refusal.need).collect(),
        advice: advice_on(&finished.requests),
        requests: finished.requests,
        lost_writes: finished.lost_writes.iter().map(ToString::to_string).collect(),
        changed: finished.changed,
        git_closed: finished.git_closed,
        drafts: DraftReport::new(&finished.drafts, finished.draft_requests),
        cut_off,
    }
}

fn advice_on(requests: &[Receipt]) -> Option<&'static str> {
    let has = |status| requests.iter().any(|request| request.status == status);
    if has(EscalationStatus::Pending) {
        Some(
            "An approval can help. Tell your user of the pending `requests`, and run the command \
            again once they are approved. Do not try another way.",
        )
    } else if has(EscalationStatus::Rejected) {
        Some("A person has rejected what the command was refused. Do not try another way.")
    } else {
        None
    }
}

async fn gather(pipe: Option<impl AsyncRead + Unpin>, into: &mut Excerpt) -> Result<(), CutOff> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut buffer = Vec::with_capacity(64 << 10);
    while pipe.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
        into.push(&buffer);
        buffer.clear();
        if into.total > MAX_OUTPUT_BYTES {
            return Err(CutOff::TooMuchOutput);
        }
    }
    Ok(())
}

/// Nothing is looked up here. The sandbox enters the folder, and so under the actor's grants.
fn under_root(root: Option<&Path>, cwd: &str) -> Result<PathBuf, Error> {
    let root = root.ok_or_else(|| Error::Invalid("there is no project; leave out `cwd`".into()))?;
    let folder = root.join(cwd);
    let climbs = folder.components().any(|part| part == Component::ParentDir);
    if climbs || !folder.starts_with(root) || cwd.contains('\0') {
        return Err(Error::Invalid("give `cwd` as a folder under the root, without `..`".into()));
    }
    Ok(folder)
}

/// Nothing has run, so the caller keeps its use.
pub(crate) fn not_started(error: Error) -> HandlerError {
    match error {
        Error::Refused(refusal) => HandlerError::Unchanged(refusal),
        Error::Invalid(remedy) => HandlerError::unchanged(ReasonCode::InvalidToolArguments, remedy),
        error => {
            HandlerError::unchanged(ReasonCode::custom("sandbox_unavailable"), error.to_string())
        }
    }
}
