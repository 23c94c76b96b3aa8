//! The steps of a launch that need a process of their own.
//!
//! Namespaces can be made and entered only by a process with one thread, and safe Rust runs no code
//! between `fork` and `exec`. So the program is started again, with a first argument that names a stage.

pub(super) mod echo;
pub(super) mod enter;
pub(super) mod init;
mod job;
pub(super) mod mount;
pub(super) mod notify;
pub(super) mod remote;
pub(super) mod tether;

use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;
use std::{env, fs, io, process};

use nix::sched::{CloneFlags, unshare};
use rustix::process::{getegid, geteuid};

use super::channel::{PATIENCE, no_answer};

/// The exit status of a stage that failed. It has said why on standard error.
const FAILED: i32 = 125;

/// Does a helper's work and exits, if this process was started as one. Otherwise it returns at once.
///
/// Call it on the first line of `main`, before any thread is started.
pub fn run_helper_if_asked() {
    let mut arguments = env::args_os();
    let program = arguments.next().unwrap_or_default();
    let first = arguments.next().unwrap_or_default();
    let outcome = match first.to_str() {
        _ if Path::new(&program).ends_with(remote::PROGRAM) => remote::run(&first, arguments),
        Some(mount::STAGE) => mount::run(arguments),
        Some(enter::STAGE) => enter::run(arguments),
        Some(init::STAGE) => init::run(),
        Some(echo::STAGE) => echo::run(),
        Some(job::STAGE) => Ok(0),
        Some(notify::STAGE) => notify::run(),
        Some(tether::STAGE) => tether::run(arguments),
        _ => return,
    };
    match outcome {
        Ok(status) => process::exit(status),
        Err(error) => {
            eprintln!("{error}");
            process::exit(FAILED)
        }
    }
}

/// The command that starts a stage, with nothing of the supervisor's environment.
pub(super) fn command(helper: &Path, stage: &str) -> io::Result<Command> {
    use std::os::unix::process::CommandExt;

    let mut command = sharedos_exec::command_at(&fs::canonicalize(helper)?)?;
    // In a group of its own, Ctrl-C reaches it only through the supervisor.
    command.arg(stage).process_group(0);
    Ok(command)
}

/// Runs a stage, or another program that should end at once. It blocks.
pub(super) fn output(command: Command) -> io::Result<Output> {
    let output = sharedos_exec::output_by(command, Instant::now() + PATIENCE);
    output
        .map_err(|error| if error.kind() == io::ErrorKind::TimedOut { no_answer() } else { error })
}

/// Moves this process to new user and mount namespaces, where it keeps its ids and may mount.
fn unshare_user_and_mounts() -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Says which step an error came from.
fn during<E: Into<io::Error>>(step: &str) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {step}: {error}"))
    }
}
