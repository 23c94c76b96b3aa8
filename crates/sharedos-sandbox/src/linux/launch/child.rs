//! A running sandbox, as the supervisor holds it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

use crate::linux::channel::{Channel, blocking};
use crate::linux::helper::init::{KILLED, Listening, Request};
use crate::linux::terminal::Terminal;

/// How long a sandbox that has been ended gets to deliver its last output.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);
const MAX_COMPLAINT_BYTES: u64 = 4096;

/// A program and all that it has started. They are killed when this is dropped.
#[derive(Debug)]
pub(crate) struct Child {
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: Option<ChildStdout>,
    pub(crate) stderr: Option<ChildStderr>,
    /// It exits with the program's status, once every process inside is gone.
    bubblewrap: tokio::process::Child,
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
}

impl Child {
    pub(super) fn new(bubblewrap: tokio::process::Child, channel: Channel) -> Self {
        let control = Arc::new(Control {
            channel: Arc::new(channel),
            sending: Mutex::new(()),
            awaiting_answer: Mutex::new(()),
        });
        Self { stdin: None, stdout: None, stderr: None, bubblewrap, control, terminal: None }
    }

    pub(super) fn channel(&self) -> Arc<Channel> {
        Arc::clone(&self.control.channel)
    }

    pub(super) fn loopback(&self) -> Loopback {
        Loopback(Arc::clone(&self.control))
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
    /// On a terminal, signals and resizes are passed on meanwhile. It is safe to cancel.
    pub(crate) async fn wait(&mut self) -> io::Result<i32> {
        let status = loop {
            let Some(terminal) = &mut self.terminal else {
                break self.bubblewrap.wait().await?;
            };
            tokio::select! {
                status = self.bubblewrap.wait() => break status?,
                signal = terminal.next_signal() => {
                    // A failure means that the sandbox has just ended.
                    let _ = self.control.send(&Request::Signal(signal));
                }
            }
        };
        // Had bubblewrap itself been killed, the program would still be running.
        self.control.channel.close();
        if let Some(terminal) = &mut self.terminal {
            terminal.finish_output().await;
        }
        self.terminal = None;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(KILLED))
    }

    /// Ends every process inside, and returns when they are gone.
    pub(crate) async fn kill(&mut self) {
        self.control.channel.close();
        // It fails only if something else has collected the process, which has then ended.
        let _ = self.bubblewrap.wait().await;
        if let Some(mut terminal) = self.terminal.take() {
            let _ = timeout(LAST_OUTPUT_WAIT, terminal.finish_output()).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.control.channel.close();
    }
}

/// The sandbox's own `127.0.0.1`.
#[derive(Clone, Debug)]
pub(crate) struct Loopback(Arc<Control>);

impl Loopback {
    pub(crate) async fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let control = Arc::clone(&self.0);
        let (answer, mut descriptors) = blocking(move || {
            let _awaiting_answer = control.awaiting_answer.lock();
            control.send(&Request::Listen(port))?;
            control.channel.receive::<Listening>()
        })
        .await?;
        answer.map_err(io::Error::from_raw_os_error)?;
        tcp_listener(descriptors.pop())
    }
}

pub(super) fn tcp_listener(received: Option<OwnedFd>) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::from(received.ok_or(io::ErrorKind::InvalidData)?);
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
