//! A running sandbox, as the supervisor holds it.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, pidfd_send_signal};
use serde::de::DeserializeOwned;
use sharedos_ports::async_trait;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};

use crate::linux::channel::{Channel, blocking};
use crate::linux::helper::init::{KILLED, Request, SocketMade};
use crate::linux::net::Loopback;
use crate::linux::terminal::{Event, Terminal};

/// How long a sandbox that has been ended gets to deliver its last output.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);
/// How long killed processes get to go. One can be held up in a call to a dead file system.
const KILL_WAIT: Duration = Duration::from_secs(10);
/// How often the helpers are told to continue. A stopped one passes on no signal and no status.
const CONTINUE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_COMPLAINT_BYTES: u64 = 4096;

/// A program and all that it has started. They are killed when this is dropped.
#[derive(Debug)]
pub(crate) struct Child {
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: Option<ChildStdout>,
    pub(crate) stderr: Option<ChildStderr>,
    /// It exits with the program's status, once every process inside is gone.
    bubblewrap: tokio::process::Child,
    /// A pidfd of the first process inside, once that has answered.
    init: Option<OwnedFd>,
    control: Arc<Control>,
    terminal: Option<Terminal>,
}

/// The socket to the sandbox's first process, shared by those who have requests for it.
#[derive(Debug)]
struct Control {
    channel: Arc<Channel>,
    sending: Mutex<()>,
    awaiting_answer: Mutex<()>,
}

impl Control {
    fn send(&self, request: &Request) -> io::Result<()> {
        let _sending = self.sending.lock();
        self.channel.send(request, &[])
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> io::Result<(T, Vec<OwnedFd>)> {
        let _awaiting_answer = self.awaiting_answer.lock();
        self.send(request)?;
        self.channel.receive()
    }
}

impl Child {
    pub(super) fn new(bubblewrap: tokio::process::Child, channel: Channel) -> Self {
        let control = Arc::new(Control {
            channel: Arc::new(channel),
            sending: Mutex::new(()),
            awaiting_answer: Mutex::new(()),
        });
        Self {
            stdin: None,
            stdout: None,
            stderr: None,
            bubblewrap,
            init: None,
            control,
            terminal: None,
        }
    }

    pub(super) fn set_init(&mut self, pidfd: OwnedFd) {
        self.init = Some(pidfd);
    }

    pub(super) fn channel(&self) -> Arc<Channel> {
        Arc::clone(&self.control.channel)
    }

    pub(super) fn loopback(&self) -> SandboxLoopback {
        SandboxLoopback(Arc::clone(&self.control))
    }

    pub(crate) fn brake(&self) -> Brake {
        Brake(Arc::clone(&self.control))
    }

    /// Makes a pipe for each stream, and gives the program's ends.
    pub(super) fn open_pipes(&mut self) -> io::Result<Vec<OwnedFd>> {
        let (program_input, stdin) = io::pipe()?;
        let (stdout, program_output) = io::pipe()?;
        let (stderr, program_error) = io::pipe()?;
        self.stdin = Some(ChildStdin::from_std(OwnedFd::from(stdin).into())?);
        self.stdout = Some(ChildStdout::from_std(OwnedFd::from(stdout).into())?);
        self.stderr = Some(ChildStderr::from_std(OwnedFd::from(stderr).into())?);
        Ok(vec![program_input.into(), program_output.into(), program_error.into()])
    }

    pub(super) fn attach(&mut self, terminal: Terminal) {
        self.terminal = Some(terminal);
    }

    /// What bubblewrap or the helper said, when the sandbox could not be built.
    pub(super) async fn last_words(&mut self) -> String {
        self.control.channel.close();
        let mut complaint = Vec::new();
        if let Some(stderr) = self.bubblewrap.stderr.take() {
            let mut stderr = stderr.take(MAX_COMPLAINT_BYTES);
            let _ = timeout(LAST_OUTPUT_WAIT, stderr.read_to_end(&mut complaint)).await;
        }
        String::from_utf8_lossy(&complaint).into_owned()
    }

    /// Lets the program of a prepared sandbox start.
    pub(crate) fn release(&self) -> io::Result<()> {
        self.control.send(&Request::Start)
    }

    /// Waits for the program's status, which is 128 plus the number of a signal that ended it.
    /// On a terminal, signals and resizes are passed on meanwhile. It is safe to cancel, but
    /// for a suspension that is under way, after which the sandbox can only be killed.
    pub(crate) async fn wait(&mut self) -> io::Result<i32> {
        let status = loop {
            let next_event = async {
                match &mut self.terminal {
                    Some(terminal) => terminal.next_event().await,
                    None => std::future::pending().await,
                }
            };
            let event = tokio::select! {
                status = self.bubblewrap.wait() => break status?,
                event = next_event => event,
                () = sleep(CONTINUE_INTERVAL) => Event::Tick,
            };
            if let Some(terminal) = &mut self.terminal
                && let Some(signal) = terminal.handle(event).await
            {
                // A failure means that the sandbox has just ended.
                let _ = self.control.send(&Request::Signal(signal.as_raw()));
            }
            self.signal_init(Signal::CONT);
            self.signal_bubblewrap(Signal::CONT);
        };
        // Had bubblewrap itself been killed, the program would still be running.
        self.end();
        if let Some(terminal) = &mut self.terminal {
            terminal.finish_output().await;
        }
        self.terminal = None;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(KILLED))
    }

    /// Ends every process inside, and returns when they are gone or `KILL_WAIT` has passed.
    pub(crate) async fn kill(&mut self) {
        self.end();
        if timeout(KILL_WAIT, self.bubblewrap.wait()).await.is_err() {
            tracing::warn!("a sandbox was killed, and some of its processes have yet to go");
            self.signal_bubblewrap(Signal::KILL);
        }
        if let Some(mut terminal) = self.terminal.take() {
            let _ = timeout(LAST_OUTPUT_WAIT, terminal.finish_output()).await;
        }
    }

    /// Ends the sandbox with no help from it. Linux kills all that is inside along with its first process.
    fn end(&self) {
        self.control.channel.close();
        self.signal_init(Signal::KILL);
        // Bubblewrap is spared where it can be, since its exit shows that the rest have gone.
        self.signal_bubblewrap(if self.init.is_some() { Signal::CONT } else { Signal::KILL });
    }

    #[cfg(all(test, feature = "confinement"))]
    pub(super) fn stop_helpers(&self) {
        self.signal_init(Signal::STOP);
        self.signal_bubblewrap(Signal::STOP);
    }

    fn signal_init(&self, signal: Signal) {
        if let Some(init) = &self.init {
            // It fails only if the process has ended.
            let _ = pidfd_send_signal(init, signal);
        }
    }

    fn signal_bubblewrap(&self, signal: Signal) {
        // It has no id once it has been collected, when the number may be another's.
        if let Some(group) = self.bubblewrap.id().and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

/// Stops and continues all that is in a sandbox.
#[derive(Debug)]
pub(crate) struct Brake(Arc<Control>);

impl Brake {
    pub(crate) async fn apply(&self) -> io::Result<()> {
        let control = Arc::clone(&self.0);
        blocking(move || control.ask::<()>(&Request::Suspend).map(drop)).await
    }

    pub(crate) fn release(&self) -> io::Result<()> {
        self.0.send(&Request::Resume)
    }
}

/// The sandbox's own loopback, on which its first process makes sockets for us.
#[derive(Clone, Debug)]
pub(crate) struct SandboxLoopback(Arc<Control>);

impl SandboxLoopback {
    /// The ports that are listened on there. It blocks.
    pub(crate) fn servers(&self) -> BTreeSet<u16> {
        self.0.ask(&Request::Servers).map(|(ports, _)| ports).unwrap_or_default()
    }

    async fn socket(&self, request: Request) -> io::Result<OwnedFd> {
        let control = Arc::clone(&self.0);
        let (answer, mut descriptors) =
            blocking(move || control.ask::<SocketMade>(&request)).await?;
        answer.map_err(io::Error::from_raw_os_error)?;
        descriptors.pop().ok_or(io::ErrorKind::InvalidData.into())
    }

    async fn connect_to(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(Request::Socket { is_ipv6: address.is_ipv6() }).await?;
        let stream = TcpSocket::from_std_stream(socket.into()).connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

#[async_trait]
impl Loopback for SandboxLoopback {
    async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        tcp_listener(Some(self.socket(Request::Listen(port)).await?))
    }

    /// A server that is given the name `localhost` may listen on either address.
    async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        match self.connect_to((Ipv4Addr::LOCALHOST, port).into()).await {
            Err(_) => self.connect_to((Ipv6Addr::LOCALHOST, port).into()).await,
            connected => connected,
        }
    }
}

pub(super) fn tcp_listener(received: Option<OwnedFd>) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::from(received.ok_or(io::ErrorKind::InvalidData)?);
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
