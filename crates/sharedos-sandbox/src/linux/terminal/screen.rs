//! The terminal that shows a program's output, and the alerts that are put in between.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use rustix::termios;
use tokio::sync::mpsc;

use super::copy;
use super::sequence::Position;

const MAX_WAITING_ALERTS: usize = 16;
const MAX_ALERT_CHARACTERS: usize = 200;
/// How long a terminal gets to take the output so far.
const DRAIN_WAIT: Duration = Duration::from_secs(1);

/// That of the latest program. It stays, since drafts are offered after their program has ended.
static LATEST: Mutex<Option<Arc<Screen>>> = Mutex::new(None);

/// Rings the bell of the terminal on which [`Sandbox::run`](crate::Sandbox::run) shows a program, and
/// has it raise a notification with `text`. Without such a terminal it does nothing. It may block.
pub fn alert(text: &str) {
    let Some(screen) = LATEST.lock().clone() else { return };
    let mut output = screen.output.lock();
    if output.alerts.len() < MAX_WAITING_ALERTS {
        output.alerts.push(notification(text, |name| env::var(name).ok()));
    }
    // It fails only on a terminal that has hung up.
    drop(output.show(&[]));
}

#[derive(Debug)]
pub(super) struct Screen {
    terminal: OwnedFd,
    /// That of the program's own terminal.
    master: File,
    /// It is locked from when bytes are read until they are shown.
    output: Mutex<Output>,
}

#[derive(Debug)]
struct Output {
    terminal: OwnedFd,
    position: Position,
    /// These wait for the end of a character or an escape sequence.
    alerts: Vec<String>,
}

impl Screen {
    /// Copies from `master` until the output ends, and holds `copying` until then.
    pub(super) fn start(
        terminal: OwnedFd,
        master: OwnedFd,
        copying: mpsc::Sender<()>,
    ) -> io::Result<Arc<Self>> {
        let output =
            Output { terminal: terminal.try_clone()?, position: Position::Between, alerts: vec![] };
        let screen = Arc::new(Self { terminal, master: master.into(), output: output.into() });
        screen.copy_size();
        *LATEST.lock() = Some(Arc::clone(&screen));
        let shown = Arc::clone(&screen);
        thread::Builder::new().name("sandbox-screen".into()).spawn(move || {
            drop(shown.copy());
            drop(copying);
        })?;
        Ok(screen)
    }

    fn copy(&self) -> io::Result<()> {
        let mut buffer = vec![0; copy::BUFFER_BYTES];
        while copy::wait_until(self.master.as_fd(), PollFlags::POLLIN, None)? {
            let mut output = self.output.lock();
            let Some(bytes) = copy::read(self.master.as_fd(), &mut buffer)? else { break };
            // A terminal that has hung up takes nothing, and the program must not wait for it.
            drop(output.show(bytes));
        }
        Ok(())
    }

    /// Linux tells the program of the change.
    pub(super) fn copy_size(&self) {
        if let Ok(size) = termios::tcgetwinsize(&self.terminal) {
            let _ = termios::tcsetwinsize(&self.master, size);
        }
    }

    /// Blocks until all that the program has written is shown.
    pub(super) fn drain(&self) {
        let deadline = Instant::now() + DRAIN_WAIT;
        while let Some(output) = self.output.try_lock_until(deadline) {
            let mut master = [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)];
            if poll(&mut master, PollTimeout::ZERO) == Ok(0) || Instant::now() > deadline {
                return;
            }
            drop(output);
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Output {
    fn show(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut gap = (self.position == Position::Between).then_some(0);
        for (index, byte) in bytes.iter().enumerate() {
            self.position = self.position.after(*byte);
            gap = gap.or((self.position == Position::Between).then_some(index + 1));
        }
        let write = |bytes| copy::write(self.terminal.as_fd(), bytes, None);
        let Some(gap) = gap.filter(|_| !self.alerts.is_empty()) else { return write(bytes) };
        let (before, after) = bytes.split_at(gap);
        let alerts = std::mem::take(&mut self.alerts).concat();
        write(&[before, alerts.as_bytes(), after].concat())
    }
}

/// The bell, and a notification in the form that the terminal's variables say it takes.
fn notification(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    // A semicolon would begin another field.
    let plain = text.chars().map(|it| if it.is_control() || it == ';' { ' ' } else { it });
    let text: String = plain.take(MAX_ALERT_CHARACTERS).collect();
    let term = variable("TERM").unwrap_or_default();
    let is = |names: &[&str]| names.iter().any(|name| term.starts_with(name));
    if term.is_empty() || is(&["dumb", "linux", "vt"]) {
        // These would print it.
        "\x07".into()
    } else if is(&["xterm-kitty"]) {
        format!("\x07\x1b]99;;SharedOS: {text}\x1b\\")
    } else if is(&["foot", "rxvt"]) || variable("VTE_VERSION").is_some() {
        format!("\x07\x1b]777;notify;SharedOS;{text}\x1b\\")
    } else {
        format!("\x07\x1b]9;SharedOS: {text}\x1b\\")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notification_fits_the_terminal_and_holds_only_text() {
        let on = |term: &str| {
            notification("a\x1b\\;\u{9c}b\x07", |name| (name == "TERM").then(|| term.into()))
        };
        assert_eq!(on("xterm-256color"), "\x07\x1b]9;SharedOS: a \\  b \x1b\\");
        assert_eq!(on("xterm-kitty"), "\x07\x1b]99;;SharedOS: a \\  b \x1b\\");
        assert_eq!(on("foot"), "\x07\x1b]777;notify;SharedOS;a \\  b \x1b\\");
        assert_eq!(on("linux"), "\x07");
    }
}
