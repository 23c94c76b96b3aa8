//! Joins a confined program to this process's own streams and signals.
//!
//! The program never holds one of our descriptors. Through `/proc/self/fd` it could open a file or a
//! pipe again for writing, and with a terminal it could read what is typed after it has ended. It gets
//! pipes and a terminal of its own, and the bytes are copied.

mod copy;

use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::process::Signal;
use rustix::termios::{self, OptionalActions, OutputModes, Termios};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;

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
        // A job in the background is stopped if it reads its terminal.
        let in_background =
            termios::tcgetpgrp(&stdin).is_ok_and(|group| group != rustix::process::getpgrp());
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

    /// Starts copying, given the master of the program's terminal if it has one.
    pub(super) fn connect(mut self, master: Option<OwnedFd>) -> io::Result<Terminal> {
        let (copying, output_copied) = mpsc::channel(1);
        let (input_stopped, stop_input) = io::pipe()?;
        // The handlers come before raw mode, so that no signal can leave the terminal raw.
        let mut terminal = Terminal {
            signals: Signals::listen()?,
            window: None,
            mode_to_restore: None,
            output_copied,
            stop_input: Some(stop_input),
        };

        if let Some((screen, master)) = self.screen.zip(master) {
            let [interactive, ..] = self.on_terminal;
            if interactive {
                let mode = termios::tcgetattr(io::stdin())?;
                termios::tcsetattr(&master, OptionalActions::Now, &mode)?;
                let mut raw = mode.clone();
                raw.make_raw();
                terminal.mode_to_restore = Some(mode);
                termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
                self.input = Some(master.try_clone()?);
            } else {
                // Our terminal still turns each line feed into two characters.
                let mut mode = termios::tcgetattr(&master)?;
                mode.output_modes.remove(OutputModes::OPOST);
                termios::tcsetattr(&master, OptionalActions::Now, &mode)?;
            }
            self.outputs.push((master.try_clone()?, screen.try_clone()?));
            let window = Window { screen, master };
            window.copy_size();
            terminal.window = Some(window);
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

fn is_same_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> io::Result<bool> {
    let one = rustix::fs::fstat(one)?;
    let other = rustix::fs::fstat(other)?;
    Ok(one.st_dev == other.st_dev && one.st_ino == other.st_ino)
}

/// Streams that are being copied. Dropping it puts the terminal back as it was.
#[derive(Debug)]
pub(super) struct Terminal {
    signals: Signals,
    window: Option<Window>,
    mode_to_restore: Option<Termios>,
    /// Closes when all output has been copied.
    output_copied: mpsc::Receiver<()>,
    /// Closing it stops the reading of our input.
    stop_input: Option<PipeWriter>,
}

impl Terminal {
    /// Waits for a signal to pass on, and follows resizes meanwhile. It is safe to cancel.
    pub(super) async fn next_signal(&mut self) -> i32 {
        loop {
            match self.signals.next().await {
                Signal::WINCH => self.window.iter().for_each(Window::copy_size),
                signal => return signal.as_raw(),
            }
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
        if let Some(mode) = &self.mode_to_restore {
            // The program can make a terminal answer as if typed. That must not reach the next shell.
            // These fail only on a terminal that has hung up.
            let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, mode);
        }
    }
}

#[derive(Debug)]
struct Window {
    screen: OwnedFd,
    master: OwnedFd,
}

impl Window {
    /// Linux tells the program of the change.
    fn copy_size(&self) {
        if let Ok(size) = termios::tcgetwinsize(&self.screen) {
            let _ = termios::tcsetwinsize(&self.master, size);
        }
    }
}

#[derive(Debug)]
struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    fn listen() -> io::Result<Self> {
        let mut listeners = Vec::new();
        for signal in [Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::WINCH] {
            listeners.push((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        }
        Ok(Self(listeners))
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
