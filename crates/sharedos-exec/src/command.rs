//! The one place where a `Command` is made, and the limit on descriptors that it starts with.
//!
//! Old programs break under a high limit, as when they use `select`. Safe Rust runs no code between
//! `fork` and `exec`, so a process that has raised its own limit starts each program through a copy
//! of itself, which lowers the limit again.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::OnceLock;
use std::{env, io};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The running program, even if its file has been replaced.
const THIS_PROGRAM: &str = "/proc/self/exe";

/// The first argument of the copy. The limit, the program and its arguments follow.
const LOWER_LIMIT: &str = "--sharedos-exec-with-descriptors";

/// The soft limit that this process started with, if it has been raised.
static USUAL_LIMIT: OnceLock<u64> = OnceLock::new();

/// A command for the program at a whole path, which the caller vouches for. It starts in `/`, with no
/// variables.
#[expect(clippy::disallowed_methods, reason = "every other command is made through this one")]
pub fn command_at(program: &Path) -> io::Result<Command> {
    if !program.is_absolute() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "its path is not a whole one"));
    }
    // The copy would start in any case, and could only report this by its status.
    rustix::fs::access(program, rustix::fs::Access::EXEC_OK)?;
    let mut command = match USUAL_LIMIT.get() {
        Some(limit) => {
            let mut copy = Command::new(THIS_PROGRAM);
            copy.arg(LOWER_LIMIT).arg(limit.to_string()).arg(program);
            copy
        }
        None => Command::new(program),
    };
    command.env_clear().current_dir("/");
    Ok(command)
}

/// Raises this process's soft limit on open descriptors to its hard limit, on Linux. The programs that
/// SharedOS starts, confined or not, keep the limit that it had before.
///
/// Call it at the start of `main`, since this program is started again to lower the limit for them.
pub fn raise_descriptor_limit() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == LOWER_LIMIT) {
        eprintln!("{}", lower_limit_and_exec(arguments));
        // A shell's status for a program that cannot be run.
        process::exit(126);
    }
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if let Some(usual) = current
        && current != maximum
        && Path::new(THIS_PROGRAM).exists()
        && setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).is_ok()
    {
        USUAL_LIMIT.get_or_init(|| usual);
    }
}

/// Returns only if it fails, with the reason.
#[expect(clippy::disallowed_methods, reason = "`command_at` has prepared this process")]
fn lower_limit_and_exec(mut arguments: impl Iterator<Item = OsString>) -> String {
    let limit = arguments.next().and_then(|limit| limit.to_str()?.parse().ok());
    let (Some(limit), Some(program)) = (limit, arguments.next()) else {
        return format!("{LOWER_LIMIT} takes a number and a program");
    };
    let lowered = Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) };
    let error = match setrlimit(Resource::Nofile, lowered) {
        Ok(()) => Command::new(&program).args(arguments).exec(),
        Err(errno) => errno.into(),
    };
    format!("{program:?} did not start: {error}")
}
