//! The first process inside a sandbox. It starts the program, and ends when the program does or the
//! supervisor's socket closes. Linux then kills every other process inside.
//!
//! The socket is a surer sign than a parent-death signal, which follows the thread that spawned.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use parking_lot::Mutex;
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, WaitOptions};
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use super::job::{self, Job};
use super::{during, remote};
use crate::RELAY_SOCKET;
use crate::linux::channel::Channel;
use crate::linux::net::listening_ports;
use crate::linux::seccomp;

pub(in crate::linux) const STAGE: &str = "--sharedos-sandbox-stage=init";

/// The proxy's port on the sandbox's loopback. It is below those that Linux hands out.
pub(in crate::linux) const PROXY_PORT: u16 = 31280;

/// The status of a process that was killed.
pub(in crate::linux) const KILLED: i32 = 128 + 9;

/// How long a signal waits for a program that is being started.
const START_WAIT: Duration = Duration::from_secs(2);

/// The supervisor's first message. It carries a descriptor for each stream that is not on the terminal.
#[derive(Serialize, Deserialize)]
pub(in crate::linux) struct Plan {
    pub(in crate::linux) words: Vec<OsString>,
    pub(in crate::linux) cwd: OsString,
    pub(in crate::linux) env: Vec<(OsString, OsString)>,
    /// Files to write first, by path.
    pub(in crate::linux) files: Vec<(String, Vec<u8>)>,
    /// Folders to make, and links with their targets, unless the program has put something there.
    pub(in crate::linux) folders: Vec<OsString>,
    pub(in crate::linux) links: Vec<(OsString, OsString)>,
    /// Which of standard input, output and error are to be a terminal.
    pub(in crate::linux) on_terminal: [bool; 3],
    pub(in crate::linux) max_processes: u32,
}

/// The answer to a plan: why the working folder cannot be entered, or else a pidfd of this
/// process, the listeners of the proxy, the relay and the remotes, a pipe that tells when the program stops
/// and, if there is a terminal, its master.
pub(in crate::linux) type Prepared = Result<(), String>;

/// The supervisor's later messages.
#[derive(Serialize, Deserialize)]
pub(in crate::linux) enum Request {
    /// Start the program.
    Start,
    /// Pass on the signal with this number.
    Signal(i32),
    /// Listen on this port of the loopback. The answer is a [`SocketMade`].
    Listen(u16),
    /// Make a TCP socket that does not block. The answer is the same.
    Socket { is_ipv6: bool },
    /// Name the ports that are listened on.
    Servers,
    /// Stop every process. The answer is empty.
    Suspend,
    /// Let them go on.
    Resume,
}

/// Comes with a socket, or holds the number of the error.
pub(in crate::linux) type SocketMade = Result<(), i32>;

pub(super) fn run() -> io::Result<i32> {
    close_inherited_descriptors()?;
    // The program runs as the same user. This keeps it from our memory and our descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    seccomp::install().map_err(during("install the seccomp filter"))?;

    let channel = Channel::from_stdin()?;
    let (plan, pipes) = channel.receive::<Plan>()?;
    if let Err(error) = env::set_current_dir(&plan.cwd) {
        channel.send(&Prepared::Err(error.to_string()), &[])?;
        return Ok(super::FAILED);
    }
    let (heard_stops, stops) = io::pipe()?;
    let streams = prepare(&channel, &plan, pipes, heard_stops.into())?;
    let ([has_keyboard, ..], [input, ..]) = (plan.on_terminal, &streams);
    let group = has_keyboard.then(|| job::foreground_group(input.as_fd())).transpose();
    let group = group.map_err(during("make a process group"))?;

    let program = Arc::new(Mutex::new(None));
    while !matches!(serve_one(&channel, &program)?, Request::Start) {}

    // A program runs before we learn its number. The lock keeps a signal waiting meanwhile.
    let mut starting = program.lock();
    // The socket is watched from before the start, which can wait on the view.
    let watched = Arc::clone(&program);
    thread::Builder::new().spawn(move || {
        while serve_one(&channel, &watched).is_ok() {}
        process::exit(KILLED);
    })?;
    limit_processes(plan.max_processes).map_err(during("limit the number of processes"))?;
    let started = start(plan, streams, group)?;
    *starting = started.ok().map(|pid| Job::new(pid, stops.into()));
    drop(starting);

    match started {
        Ok(pid) => reap_until(pid, &program),
        Err(status) => Ok(status),
    }
}

/// Whatever the supervisor itself inherited has come this far, and could lead out of the sandbox.
fn close_inherited_descriptors() -> io::Result<()> {
    let mut inherited = Vec::new();
    for entry in fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|name| name.parse::<RawFd>().ok());
        inherited.extend(number.filter(|number| *number > 2));
    }
    for number in inherited {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(number);
    }
    Ok(())
}

/// Since Linux 5.14 the count is kept for each user namespace, so it takes in this sandbox alone.
/// No process inside can raise the hard limit again.
fn limit_processes(most: u32) -> rustix::io::Result<()> {
    let inherited = rustix::process::getrlimit(Resource::Nproc);
    let lowered = |limit: Option<u64>| Some(limit.unwrap_or(u64::MAX).min(most.into()));
    let limit = Rlimit { current: lowered(inherited.current), maximum: lowered(inherited.maximum) };
    rustix::process::setrlimit(Resource::Nproc, limit)
}

/// Makes what the supervisor needs from inside, and sends it. Returns the program's three streams.
fn prepare(
    channel: &Channel,
    plan: &Plan,
    pipes: Vec<OwnedFd>,
    stops: OwnedFd,
) -> io::Result<[OwnedFd; 3]> {
    for (path, contents) in &plan.files {
        fs::write(path, contents)?;
    }
    for folder in &plan.folders {
        drop(fs::create_dir_all(folder));
    }
    for (link, target) in &plan.links {
        drop(Path::new(link).parent().map(fs::create_dir_all));
        drop(std::os::unix::fs::symlink(target, link));
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))
        .map_err(during("listen for the proxy"))?;
    let relay = UnixListener::bind(RELAY_SOCKET).map_err(during("listen for the relay"))?;
    let remotes = UnixListener::bind(remote::SOCKET).map_err(during("listen for git"))?;
    let this_process = rustix::process::pidfd_open(rustix::process::getpid(), PidfdFlags::empty())
        .map_err(during("open a pidfd"))?;
    let mut outgoing =
        vec![this_process.as_fd(), proxy.as_fd(), relay.as_fd(), remotes.as_fd(), stops.as_fd()];

    let mut terminal = None;
    if plan.on_terminal.contains(&true) {
        terminal = Some(nix::pty::openpty(None, None).map_err(during("open a terminal"))?);
    }
    let [input, output, error] = plan.on_terminal;
    if let Some(terminal) = &terminal {
        outgoing.push(terminal.master.as_fd());
        for side in [&terminal.master, &terminal.slave] {
            rustix::io::fcntl_setfd(side, rustix::io::FdFlags::CLOEXEC)?;
        }
        if input {
            rustix::process::ioctl_tiocsctty(&terminal.slave)
                .map_err(during("take the terminal"))?;
        }
    }

    let mut pipes = pipes.into_iter();
    let mut stream = |on_terminal: bool| match &terminal {
        Some(terminal) if on_terminal => terminal.slave.try_clone(),
        _ => pipes.next().ok_or(io::ErrorKind::InvalidData.into()),
    };
    let streams = [stream(input)?, stream(output)?, stream(error)?];
    channel.send(&Prepared::Ok(()), &outgoing)?;
    Ok(streams)
}

/// Starts the program. If it cannot, says so as a shell would, and gives a shell's status.
fn start(
    plan: Plan,
    [input, output, error]: [OwnedFd; 3],
    group: Option<Pid>,
) -> io::Result<Result<Pid, i32>> {
    let (name, arguments) = plan.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut complaints = File::from(error.try_clone()?);
    #[expect(clippy::disallowed_methods, reason = "this is the program that is confined")]
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(plan.env).stdin(input).stdout(output).stderr(error);
    if let Some(group) = group {
        command.process_group(group.as_raw_pid());
    }
    match command.spawn() {
        Ok(child) => Ok(Ok(Pid::from_child(&child))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let remedy = "If it is installed, add its folder to the sandbox's `read` list";
            writeln!(complaints, "sharedos: {name:?} was not found in the sandbox. {remedy}.")?;
            Ok(Err(127))
        }
        Err(error) => {
            writeln!(complaints, "sharedos: {name:?} cannot be run in the sandbox: {error}")?;
            Ok(Err(126))
        }
    }
}

/// Waits for a request, and does what it asks, unless that is to start.
fn serve_one(channel: &Channel, program: &Mutex<Option<Job>>) -> io::Result<Request> {
    let (request, _) = channel.receive()?;
    match request {
        Request::Start => {}
        Request::Suspend => {
            // A program that is still starting is not ours to stop yet, and must not run on.
            let mut job = program.try_lock_for(START_WAIT).ok_or(io::ErrorKind::TimedOut)?;
            job.iter_mut().for_each(Job::suspend);
            channel.send(&(), &[])?;
        }
        Request::Resume => program.lock().iter_mut().for_each(Job::resume),
        Request::Signal(number) => match program.try_lock_for(START_WAIT).as_deref() {
            Some(Some(job)) => job.pass_on(number),
            // It has not started, and would have died of the signal.
            _ => process::exit(128 + number),
        },
        Request::Listen(port) => {
            send_socket(channel, TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?
        }
        Request::Socket { is_ipv6 } => {
            let domain = if is_ipv6 { Domain::IPV6 } else { Domain::IPV4 };
            send_socket(channel, Socket::new(domain, Type::STREAM.nonblocking(), None))?;
        }
        Request::Servers => channel.send(&listening_ports(), &[])?,
    }
    if let Some(Some(job)) = program.try_lock_for(Duration::from_millis(100)).as_deref_mut() {
        job.hold()?;
    }
    Ok(request)
}

fn send_socket(channel: &Channel, socket: io::Result<impl AsFd>) -> io::Result<()> {
    match socket {
        Ok(socket) => channel.send(&SocketMade::Ok(()), &[socket.as_fd()]),
        Err(error) => {
            let number = error.raw_os_error().unwrap_or(Errno::IO.raw_os_error());
            channel.send(&SocketMade::Err(number), &[])
        }
    }
}

/// Collects orphans until the program itself ends, and gives its status.
fn reap_until(program: Pid, job: &Mutex<Option<Job>>) -> io::Result<i32> {
    loop {
        if let Some((pid, status)) = retry_on_intr(|| rustix::process::wait(WaitOptions::UNTRACED))?
            && pid == program
        {
            if status.stopped() {
                job.lock().iter_mut().for_each(Job::report_stop);
                continue;
            }
            let signalled = status.terminating_signal().map(|signal| 128 + signal);
            return Ok(status.exit_status().or(signalled).unwrap_or(KILLED));
        }
    }
}
