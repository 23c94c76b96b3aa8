//! `sharedos run` on a terminal, with the test at its keyboard.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::project::*;
use crate::shell::CODER;

struct Terminal {
    _shell: Running,
    master: File,
    _slave: File,
}

impl Terminal {
    /// The operator's shell runs `command` in the sandbox, and then reads a line itself.
    fn start(project: &Project, command: &str) -> Self {
        let pair = nix::pty::openpty(None, None).unwrap();
        let (master, slave) = (File::from(pair.master), File::from(pair.slave));
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        fcntl_setfd(&slave, FdFlags::CLOEXEC).unwrap();
        resize(&master, 24, 80);

        let script = format!(
            "sharedos run --as agent:a -- {command}; echo status $?; read line; echo \"<$line>\""
        );
        let stream = || slave.try_clone().unwrap();
        let mut shell = project.program("setsid");
        shell.args(["--ctty", "sh", "-c", &script]);
        let shell = shell.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { _shell: Running(shell), master, _slave: slave }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        let mut screen = Vec::new();
        while !screen.ends_with(text.as_bytes()) {
            let ready = poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], 60_000u16);
            assert_eq!(ready, Ok(1), "no {text:?} in {:?}", String::from_utf8_lossy(&screen));
            let mut byte = [0];
            self.master.read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
    }

    fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }
}

fn resize(master: &File, ws_row: u16, ws_col: u16) {
    tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

#[test]
fn typing_resizing_and_ctrl_c_reach_the_program_and_the_terminal_comes_back() {
    let project = Project::new(CODER);
    let program = "stty size; read name; trap 'stty size' WINCH; echo hello $name
        while true; do sleep 0.02; done";
    project.put("program", program);
    let mut terminal = Terminal::start(&project, "sh program");
    terminal.shows("24 80\r\n");
    terminal.press("Ana\r");
    terminal.shows("hello Ana\r\n");
    resize(&terminal.master, 30, 100);
    terminal.shows("30 100\r\n");

    terminal.press("\x03");
    terminal.shows("status 130\r\n");
    terminal.press("next\r");
    terminal.shows("<next>");
}

#[cfg(feature = "peers")]
#[test]
fn a_program_cannot_type_into_the_operators_shell() {
    let project = Project::new(CODER);
    project.put("type.py", include_str!("programs/type.py"));
    let mut terminal = Terminal::start(&project, "python3 type.py");
    terminal.shows("TIOCGWINSZ worked\r\nTIOCSTI gave EPERM\r\nstatus 0\r\n");
    terminal.press("by hand\r");
    terminal.shows("<by hand>");
}
