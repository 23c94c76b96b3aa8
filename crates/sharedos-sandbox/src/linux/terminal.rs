//! Joins a confined program to this process's own streams and signals.
//!
//! The program never holds one of our descriptors. Through `/proc/self/fd` it could open a file or a
//! pipe again for writing, and with a terminal it could read what is typed after it has ended. It gets
//! pipes and a terminal of its own, and the bytes are copied.

mod copy;
mod screen;
mod sequence;

use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use rustix::termios::{self, OptionalActions, OutputModes, Termios};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use self::screen::Screen;
pub use self::screen::alert;
use super::suspension::{self, Suspension};

/// How long the rest of a job gets to put the screen in order, once its first process has stopped.
const TIME_TO_TIDY: Duration = Duration::from_millis(100);
/// How long our own `SIGTSTP` may take to come round.
const OWN_SIGNAL_WAIT: Duration = Duration::from_millis(250);

/// How this process's streams will be joined to the program's.
pub(super) struct Plumbing {
    on_terminal: [bool; 3],
    /// Our end of the program's input, if that is a pipe.
    input: Option<OwnedFd>,
    /// Our ends of the program's output pipes, each with where it is copied to.
    outputs: Vec<(OwnedFd, OwnedFd)>,
    /// The terminal that shows the program's, if it has one.
    screen: Option<OwnedFd>,
}

impl Plumbing {
    /// Also gives the program's end of each stream that is not on the terminal.
    pub(super) fn of_this_process() -> io::Result<(Self, Vec<OwnedFd>)> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let in_background = is_in_background(stdin.as_fd());
        // In a pipeline, the keyboard's mode is left to the pager at its end.
        let interactive = stdin.is_terminal() && stdout.is_terminal() && !in_background;
        let on_terminal = [interactive, stdout.is_terminal(), stderr.is_terminal()];
        let mut streams = Self { on_terminal, input: None, outputs: Vec::new(), screen: None };
        let mut program_ends: Vec<OwnedFd> = Vec::new();

        if !interactive {
            let (reader, writer) = io::pipe()?;
            program_ends.push(reader.into());
            streams.input = (!in_background).then(|| writer.into());
        }
        let mut last_pipe: Option<PipeWriter> = None;
        for output in [stdout.as_fd(), stderr.as_fd()] {
            if output.is_terminal() {
                streams.screen.get_or_insert(output.try_clone_to_owned()?);
            } else if let Some(shared) = last_pipe.take()
                && is_same_file(stdout.as_fd(), output)?
            {
                // After `2>&1`, one pipe keeps the two in order.
                program_ends.push(shared.into());
            } else {
                let (reader, writer) = io::pipe()?;
                streams.outputs.push((reader.into(), output.try_clone_to_owned()?));
                last_pipe = Some(writer.try_clone()?);
                program_ends.push(writer.into());
            }
        }
        Ok((streams, program_ends))
    }

    /// Which of the program's standard input, output and error are a terminal.
    pub(super) fn on_terminal(&self) -> [bool; 3] {
        self.on_terminal
    }

    /// Starts copying, given the pipe that tells when the program stops, and the master of its
    /// terminal if it has one.
    pub(super) fn connect(
        mut self,
        stops: OwnedFd,
        master: Option<OwnedFd>,
    ) -> io::Result<Terminal> {
        let (copying, output_copied) = mpsc::channel(1);
        let (input_stopped, stop_input) = io::pipe()?;
        let [interactive, ..] = self.on_terminal;
        // The handlers come before raw mode, so that no signal can leave the terminal raw.
        let mut terminal = Terminal {
            signals: Signals::listen()?,
            stops: interactive.then(|| pipe::Receiver::from_owned_fd(stops)).transpose()?,
            screen: None,
            wants_keyboard: interactive,
            mode_to_restore: None,
            output_copied,
            stop_input: Some(stop_input),
        };

        if let Some((screen, master)) = self.screen.zip(master) {
            if interactive {
                let mode = termios::tcgetattr(io::stdin())?;
                termios::tcsetattr(&master, OptionalActions::Now, &mode)?;
                terminal.take_keyboard()?;
                self.input = Some(master.try_clone()?);
            } else {
                // Our terminal still turns each line feed into two characters.
                let mut mode = termios::tcgetattr(&master)?;
                mode.output_modes.remove(OutputModes::OPOST);
                termios::tcsetattr(&master, OptionalActions::Now, &mode)?;
            }
            terminal.screen = Some(Screen::start(screen, master, copying.clone())?);
        }

        if let Some(input) = self.input {
            copy::input(io::stdin().as_fd().try_clone_to_owned()?, input, input_stopped)?;
        }
        for (from, to) in self.outputs {
            copy::output(from, to, copying.clone())?;
        }
        Ok(terminal)
    }
}

/// A job in the background is stopped if it reads its terminal, or changes its mode.
fn is_in_background(stream: BorrowedFd<'_>) -> bool {
    termios::tcgetpgrp(stream).is_ok_and(|group| group != rustix::process::getpgrp())
}

fn is_same_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> io::Result<bool> {
    let one = rustix::fs::fstat(one)?;
    let other = rustix::fs::fstat(other)?;
    Ok(one.st_dev == other.st_dev && one.st_ino == other.st_ino)
}

/// What a [`Terminal`] has to handle.
pub(super) enum Event {
    Signal(Signal),
    ProgramStopped,
    /// Some time has passed. Nothing tells a running job that it has come to the foreground.
    Tick,
}

/// Streams that are being copied. Dropping it puts the terminal back as it was.
#[derive(Debug)]
pub(super) struct Terminal {
    signals: Signals,
    /// Present if the program has the keyboard, and so gets Ctrl-Z in our place.
    stops: Option<pipe::Receiver>,
    screen: Option<Arc<Screen>>,
    wants_keyboard: bool,
    /// Present while we have the keyboard.
    mode_to_restore: Option<Termios>,
    /// Closes when all output has been copied.
    output_copied: mpsc::Receiver<()>,
    /// Closing it stops the reading of our input.
    stop_input: Option<PipeWriter>,
}

impl Terminal {
    /// It is safe to cancel.
    pub(super) async fn next_event(&mut self) -> Event {
        let stop = async { self.stops.as_mut()?.read_u8().await.ok() };
        tokio::select! {
            signal = self.signals.next() => Event::Signal(signal),
            Some(_) = stop => Event::ProgramStopped,
        }
    }

    /// Gives the signal to pass on to the program, if there is one.
    pub(super) async fn handle(&mut self, event: Event) -> Option<Signal> {
        match event {
            Event::ProgramStopped if !suspension::is_a_job() => return Some(Signal::CONT),
            Event::ProgramStopped => self.suspend().await,
            Event::Signal(Signal::TSTP) if suspension::is_a_job() => self.suspend().await,
            Event::Signal(Signal::TSTP | Signal::WINCH) | Event::Tick => self.catch_up(),
            Event::Signal(signal) => return Some(signal),
        }
        None
    }

    /// Gives the terminal back to the shell, and returns once that continues us.
    async fn suspend(&mut self) {
        if self.wants_keyboard {
            sleep(TIME_TO_TIDY).await;
        }
        let suspension = Suspension::begin().await;
        if let Some(screen) = self.screen.clone() {
            drop(tokio::task::spawn_blocking(move || screen.drain()).await);
        }
        self.give_keyboard_back();
        suspension::stop_this_job();
        self.catch_up();
        drop(timeout(OWN_SIGNAL_WAIT, self.signals.skip(Signal::TSTP)).await);
        // Whatever stopped meanwhile is about to be continued.
        while let Some(Ok(1..)) = self.stops.as_ref().map(|it| it.try_read(&mut [0; 64])) {}
        suspension.end();
    }

    /// Takes in what may have changed while we were stopped or in the background.
    fn catch_up(&mut self) {
        // It fails only on a terminal that has hung up.
        drop(self.take_keyboard());
        self.screen.iter().for_each(|screen| screen.copy_size());
    }

    fn take_keyboard(&mut self) -> io::Result<()> {
        let stdin = io::stdin();
        if self.wants_keyboard && self.mode_to_restore.is_none() && !is_in_background(stdin.as_fd())
        {
            let mut raw = self.mode_to_restore.insert(termios::tcgetattr(&stdin)?).clone();
            raw.make_raw();
            termios::tcsetattr(&stdin, OptionalActions::Now, &raw)?;
        }
        Ok(())
    }

    fn give_keyboard_back(&mut self) {
        if let Some(mode) = self.mode_to_restore.take() {
            // The program can make a terminal answer as if typed. That must not reach the next shell.
            // These fail only on a terminal that has hung up.
            let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &mode);
        }
    }

    /// Waits for the last output of a program that has ended, or for a signal to give up on it.
    pub(super) async fn finish_output(&mut self) {
        self.stop_input = None;
        loop {
            tokio::select! {
                _ = self.output_copied.recv() => return,
                signal = self.signals.next() => if signal != Signal::WINCH { return },
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_keyboard_back();
    }
}

#[derive(Debug)]
struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    fn listen() -> io::Result<Self> {
        let mut listeners = Vec::new();
        for signal in
            [Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::TSTP, Signal::WINCH]
        {
            listeners.push((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        }
        Ok(Self(listeners))
    }

    async fn skip(&mut self, skipped: Signal) {
        if let Some((_, listener)) = self.0.iter_mut().find(|(signal, _)| *signal == skipped) {
            listener.recv().await;
        }
    }

    async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            for (signal, listener) in &mut self.0 {
                if listener.poll_recv(context).is_ready() {
                    return std::task::Poll::Ready(*signal);
                }
            }
            std::task::Poll::Pending
        })
        .await
    }
}
