//! Job control inside a sandbox, as its first process does it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal::SIGSTOP, kill};
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use crate::linux::processes::{self, Stat};

/// The stage that does nothing but found a process group.
pub(super) const STAGE: &str = "--sharedos-sandbox-stage=group";

const MILLISECONDS_BETWEEN_LOOKS: u16 = 250;
/// At how many looks something may be found awake. A busy machine takes a while to stop it.
const MAX_TIMES_AWAKE: usize = 8;

/// Makes a process group for the program, and gives it the terminal.
///
/// Linux does not let Ctrl-Z stop our own group, which has no parent in its session. The new group
/// must be in the foreground before the program runs, so another process founds it. The group lasts
/// until that is collected.
pub(super) fn foreground_group(terminal: BorrowedFd<'_>) -> io::Result<Pid> {
    let helper = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let mut command = sharedos_exec::command_at(&helper)?;
    let founder = command.arg(STAGE).process_group(0).stdin(Stdio::null()).spawn()?;
    let group = Pid::from_child(&founder);
    rustix::termios::tcsetpgrp(terminal, group)?;
    Ok(group)
}

/// The program, once it runs.
pub(super) struct Job {
    program: Pid,
    /// A byte tells the supervisor that the program has stopped.
    stops: File,
    /// Present while the sandbox is suspended.
    suspension: Option<Suspension>,
}

struct Suspension {
    /// The jobs that a shell inside had stopped, which are that shell's to continue.
    stopped_before: Vec<Pid>,
    times_awake: usize,
}

impl Job {
    pub(super) fn new(program: Pid, stops: OwnedFd) -> Self {
        Self { program, stops: stops.into(), suspension: None }
    }

    pub(super) fn pass_on(&self, number: i32) {
        // A failure means that the program has just ended.
        let _ = match Signal::from_named_raw(number) {
            // A keyboard or a shell sends these to the whole group.
            Some(signal @ (Signal::INT | Signal::QUIT | Signal::CONT)) => {
                match getpgid(Some(self.program)) {
                    // To `kill`, the group with our number would mean every process.
                    Ok(Pid::INIT) => rustix::process::kill_current_process_group(signal),
                    group => group.and_then(|group| kill_process_group(group, signal)),
                }
            }
            Some(signal) => kill_process(self.program, signal),
            None => Ok(()),
        };
    }

    /// Tells the supervisor, unless the stop was its own doing.
    pub(super) fn report_stop(&mut self) {
        let is_stopped = Stat::of(self.program.as_raw_pid()).is_some_and(|it| it.is_stopped());
        if is_stopped && self.suspension.is_none() {
            // Only a supervisor that has a keyboard listens.
            let _ = self.stops.write(&[0]);
        }
    }

    /// Stops every process, whatever its group or session.
    pub(super) fn suspend(&mut self) {
        let group = Stat::of(self.program.as_raw_pid()).map(|it| it.group);
        let mut stopped_before = processes::others();
        stopped_before.retain(|pid| {
            Stat::of(pid.as_raw_pid()).is_some_and(|it| it.is_stopped() && Some(it.group) != group)
        });
        self.suspension.get_or_insert(Suspension { stopped_before, times_awake: 0 });
        stop_all();
    }

    /// Keeps a suspended sandbox stopped until the supervisor speaks. It fails if something keeps
    /// waking up, as a timer can make it do.
    pub(super) fn hold(&mut self) -> io::Result<()> {
        let Some(suspension) = &mut self.suspension else { return Ok(()) };
        let supervisor = io::stdin();
        let mut sources = [PollFd::new(supervisor.as_fd(), PollFlags::POLLIN)];
        while poll(&mut sources, MILLISECONDS_BETWEEN_LOOKS) != Ok(1) {
            if processes::others().into_iter().any(processes::is_awake) {
                stop_all();
                suspension.times_awake += 1;
            }
            if suspension.times_awake == MAX_TIMES_AWAKE {
                return Err(io::Error::other("a process does not stay suspended"));
            }
        }
        Ok(())
    }

    pub(super) fn resume(&mut self) {
        let Some(Suspension { stopped_before, .. }) = self.suspension.take() else { return };
        // Children go first, or a shell would see that its job had stopped.
        for pid in processes::others().into_iter().rev().filter(|it| !stopped_before.contains(it)) {
            let _ = kill_process(pid, Signal::CONT);
        }
    }
}

/// It reaches all of the sandbox but ourselves, and fails only if there is nobody else.
fn stop_all() {
    let _ = kill(nix::unistd::Pid::from_raw(-1), SIGSTOP);
}
