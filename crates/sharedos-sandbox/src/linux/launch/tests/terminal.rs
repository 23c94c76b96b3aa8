//! A program on the supervisor's own streams.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use nix::poll::{PollFd, PollFlags, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{self, LocalModes, Winsize};

use super::*;

/// A supervisor on a terminal, with the test at its keyboard.
struct Operator {
    supervisor: Child,
    master: File,
    _slave: File,
}

impl Operator {
    fn start(scratch: &Scratch, script: &str) -> Self {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let (master, slave) = (File::from(terminal.master), File::from(terminal.slave));
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        fcntl_setfd(&slave, FdFlags::CLOEXEC).unwrap();
        resize(&master, 24, 80);
        let stream = || slave.try_clone().unwrap();
        // Tests that run as a background job inherit that Ctrl-C is ignored.
        let mut command =
            scratch.supervisor(&["setsid", "--ctty", "env", "--default-signal"], script);
        let supervisor = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { supervisor, master, _slave: slave }
    }

    fn sees(&mut self, text: &str) {
        use std::os::fd::AsFd;

        let mut screen = Vec::new();
        while !screen.ends_with(text.as_bytes()) {
            let ready = poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], 30_000u16);
            assert_eq!(ready, Ok(1), "no {text:?} in {:?}", String::from_utf8_lossy(&screen));
            let mut byte = [0];
            self.master.read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
    }

    fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ICANON)
    }
}

fn resize(master: &File, ws_row: u16, ws_col: u16) {
    termios::tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

#[test]
fn typing_resizing_and_ctrl_c_reach_a_terminal_of_the_programs_own() {
    let scratch = Scratch::new();
    let script = "test /dev/stdin -ef /dev/pts/0 && stty size; read line < /dev/tty
        trap 'stty size' WINCH; echo got $line; while true; do sleep 0.02; done";
    let mut operator = Operator::start(&scratch, script);
    operator.sees("24 80\r\n");
    assert!(operator.is_raw());
    operator.master.write_all(b"hello\r").unwrap();
    operator.sees("got hello\r\n");
    resize(&operator.master, 30, 100);
    operator.sees("30 100\r\n");
    operator.master.write_all(b"\x03").unwrap();
    assert_eq!(operator.supervisor.wait().unwrap().code(), Some(130));
    assert!(!operator.is_raw());
}

#[test]
fn a_signal_to_the_supervisor_is_the_programs_to_handle() {
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::HUP, "HUP"), (Signal::INT, "INT")] {
        let scratch = Scratch::new();
        let script = format!("trap 'echo bye; exit 9' {name}; echo ready; sleep 600 & wait");
        let mut operator = Operator::start(&scratch, &script);
        operator.sees("ready");
        kill_process(Pid::from_child(&operator.supervisor), signal).unwrap();
        operator.sees("bye");
        assert_eq!(operator.supervisor.wait().unwrap().code(), Some(9));
        assert!(!operator.is_raw());
    }
}

#[test]
fn files_pass_whole_and_in_order_and_cannot_be_opened_again() {
    let scratch = Scratch::new();
    let text = "a line of the input\n".repeat(50_000);
    let input = scratch.write("input", &text);
    let output = File::create(scratch.at("output")).unwrap();
    let script = "cat; echo one >&2; echo two; echo three >&2; echo changed > /proc/self/fd/0";
    let mut supervisor = scratch.supervisor(&[], script);
    supervisor.stdin(File::open(&input).unwrap());
    supervisor.stdout(output.try_clone().unwrap()).stderr(output);
    assert!(supervisor.status().unwrap().success());

    let output = fs::read_to_string(scratch.at("output")).unwrap();
    assert!(output.ends_with(&format!("{text}one\ntwo\nthree\n")));
    assert!(fs::read_to_string(input).unwrap() == text);
}
