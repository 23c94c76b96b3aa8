//! A terminal, with the test at its keyboard.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::process::Command;

use nix::poll::{PollFd, PollFlags, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::project::Running;

pub(crate) struct Terminal {
    _shell: Running,
    master: File,
    _slave: File,
}

impl Terminal {
    /// A shell runs `line`, and then prints its status and reads a line itself.
    pub(crate) fn start(mut setsid: Command, line: &str) -> Self {
        let pair = nix::pty::openpty(None, None).unwrap();
        let (master, slave) = (File::from(pair.master), File::from(pair.slave));
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        fcntl_setfd(&slave, FdFlags::CLOEXEC).unwrap();
        resize(&master, 24, 80);

        let script = format!("{line}; echo status $?; read line; echo \"<$line>\"");
        let stream = || slave.try_clone().unwrap();
        // Tests that run as a background job inherit that Ctrl-C is ignored.
        setsid.args(["--ctty", "env", "--default-signal", "sh", "-c", &script]);
        let shell = setsid.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { _shell: Running(shell), master, _slave: slave }
    }

    /// Returns all that was printed up to the end of `text`.
    #[track_caller]
    pub(crate) fn shows(&mut self, text: &str) -> String {
        let mut screen = Vec::new();
        while !screen.ends_with(text.as_bytes()) {
            let ready = poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], 60_000u16);
            assert_eq!(ready, Ok(1), "no {text:?} in {:?}", String::from_utf8_lossy(&screen));
            let mut byte = [0];
            self.master.read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
        String::from_utf8(screen).unwrap()
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    #[allow(dead_code, reason = "only a confined program is resized")]
    pub(crate) fn resize(&self, rows: u16, columns: u16) {
        resize(&self.master, rows, columns);
    }
}

fn resize(master: &File, ws_row: u16, ws_col: u16) {
    tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
