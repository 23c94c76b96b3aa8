//! The stage that runs a program of the owner's with no terminal, and for no longer than its own
//! standard input stays open. So nothing can prompt, and nothing outlives a supervisor that is killed.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use super::during;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=tether";

/// The arguments are the program's whole path, and then its own.
pub(super) fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
    setsid().map_err(during("leave the terminal"))?;
    let program = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = sharedos_exec::command_at(program.as_ref())?;
    command.args(arguments).envs(env::vars_os()).stdin(Stdio::null()).process_group(0);
    let mut child = command.spawn()?;
    let group = Pid::from_child(&child);
    thread::Builder::new().spawn(move || {
        drop(io::stdin().read(&mut [0]));
        kill_process_group(group, Signal::KILL)
    })?;
    Ok(child.wait()?.code().unwrap_or(super::FAILED))
}
