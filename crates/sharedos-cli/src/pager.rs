//! The user's pager, which is chosen as git chooses it.

use std::env;
use std::ffi::OsStr;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Command, Stdio};

use sharedos_host::Programs;
use tokio::signal::unix::{SignalKind, signal};

/// A shell's statuses for a program that it could not start.
const NOT_STARTED: [i32; 2] = [126, 127];

/// Has `write` write to the pager, or to standard output if that is no terminal. It blocks.
pub(crate) fn page(
    programs: &Programs,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write_to = |stream: &mut dyn Write| {
        let mut stream = BufWriter::new(stream);
        write(&mut stream).and_then(|()| stream.flush())
    };
    let Some(mut command) = io::stdout().is_terminal().then(|| command(programs)).flatten() else {
        return write_to(&mut io::stdout().lock());
    };
    // Ctrl-C is meant for the pager, which would be left fighting the shell for the terminal.
    let _interruptions = signal(SignalKind::interrupt())?;
    let mut pager = command.stdin(Stdio::piped()).spawn()?;
    let written = pager.stdin.take().map_or(Ok(()), |mut input| write_to(&mut input));
    if pager.wait()?.code().is_some_and(|code| NOT_STARTED.contains(&code)) {
        return Err(io::Error::other(
            "the pager did not start; set GIT_PAGER to one outside the project, or to `cat`",
        ));
    }
    written
}

fn command(programs: &Programs) -> Option<Command> {
    let mut shell = programs.command_with_variables("sh").ok()?;
    // The shell does not get a value that names a path under the root, and nor is that run.
    let chosen = ["GIT_PAGER", "PAGER"].into_iter().find_map(|name| {
        let value = env::var_os(name)?;
        shell.get_envs().any(|it| it == (OsStr::new(name), Some(&*value))).then_some(value)
    });
    let pager = chosen.or_else(|| programs.find("less").map(|_| "less".into()))?;
    if pager.is_empty() || pager == "cat" {
        return None;
    }
    if env::var_os("LESS").is_none() {
        shell.env("LESS", "FRX");
    }
    shell.arg("-c").arg(pager);
    Some(shell)
}
