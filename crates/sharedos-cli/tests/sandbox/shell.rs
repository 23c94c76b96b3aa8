//! Programs that keep running in a sandbox while a test acts outside it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use xtask::eventually;

use crate::project::*;

/// The grants of an agent that is to do a day's work.
pub(crate) const CODER: &[&str] = &["run shell:/", "@read,@write files:/"];

const END_OF_OUTPUT: &str = "end of output, with status ";

/// `sharedos run`, for a user whose git settings lie beside the project.
pub(crate) fn confined(project: &Project, words: &[&str]) -> Command {
    let mut command = project.command("run --as agent:a --");
    command.args(words).env("GIT_CONFIG_GLOBAL", project.path("../gitconfig"));
    command
}

/// A program that is spoken to in lines.
pub(crate) struct Dialogue {
    pub(crate) supervisor: Running,
    lines: Receiver<String>,
}

impl Dialogue {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { supervisor: Running(child), lines }
    }

    pub(crate) fn say(&self, line: &str) {
        writeln!(self.supervisor.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub(crate) fn hear(&self) -> String {
        self.lines.recv_timeout(Duration::from_mins(2)).unwrap()
    }

    /// Whether no line comes for two seconds. One that comes is dropped.
    pub(crate) fn stays_silent(&self) -> bool {
        self.lines.recv_timeout(Duration::from_secs(2)).is_err()
    }

    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        eventually!(self.supervisor.0.try_wait().unwrap().is_some());
        self.supervisor.0.wait().unwrap().code()
    }
}

/// One confined shell, so that each command meets what the earlier ones left in the view's caches.
pub(crate) struct Shell(pub(crate) Dialogue);

impl Shell {
    pub(crate) fn start(project: &Project) -> Self {
        Self::of(confined(project, &["sh"]))
    }

    pub(crate) fn of(command: Command) -> Self {
        let shell = Self(Dialogue::start(command));
        shell.ok("true");
        shell
    }

    /// Stops at the first command that fails. Both streams come back as `out`.
    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> Ran {
        self.0.say(&format!("(set -e\n{script}\n) </dev/null 2>&1; echo \"{END_OF_OUTPUT}$?\""));
        let mut out = String::new();
        loop {
            let line = self.0.hear();
            if let Some((rest, status)) = line.split_once(END_OF_OUTPUT) {
                out.push_str(rest);
                return Ran { status: status.parse().unwrap(), out, err: String::new() };
            }
            out.push_str(&line);
            out.push('\n');
        }
    }

    #[track_caller]
    pub(crate) fn ok(&self, script: &str) -> String {
        self.run(script).expect(0, "").out
    }

    /// The script must fail for want of a file or of permission, and so not through a slip of its own.
    #[track_caller]
    pub(crate) fn refused(&self, script: &str) {
        let ran = self.run(&format!("export LC_ALL=C\n{script}"));
        let causes = ["Permission denied", "No such file", "Directory nonexistent", "Read-only"];
        let names_a_cause = causes.iter().any(|cause| ran.out.contains(cause));
        assert!(ran.status != 0 && names_a_cause, "{script}: {ran:#?}");
    }
}
