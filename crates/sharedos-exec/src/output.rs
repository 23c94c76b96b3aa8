//! Running a program to its end, with a bound on time and on memory.

use std::io::{self, ErrorKind, Read};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Runs a command and gathers what it prints. It blocks.
///
/// The program is killed, and the call fails, with [`ErrorKind::TimedOut`] at the deadline or with
/// [`ErrorKind::FileTooLarge`] once it has printed 128 MiB on one stream.
pub fn output_by(mut command: Command, deadline: Instant) -> io::Result<Output> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It holds our copy of the program's standard input.
    drop(command);
    let output = gather(&mut child, deadline);
    if output.is_err() {
        let _ = child.kill();
        // Even a killed process can stay for long, as in a call to a dead file system.
        let _ = thread::Builder::new().spawn(move || child.wait());
    }
    output
}

fn gather(child: &mut Child, deadline: Instant) -> io::Result<Output> {
    let stdout = read_aside(child.stdout.take())?;
    let stderr = read_aside(child.stderr.take())?;
    let receive = |stream: Receiver<io::Result<Vec<u8>>>| {
        let time_left = deadline.saturating_duration_since(Instant::now());
        stream.recv_timeout(time_left).map_err(|_| ErrorKind::TimedOut)?
    };
    let (stdout, stderr) = (receive(stdout)?, receive(stderr)?);
    Ok(Output { status: status_by(child, deadline)?, stdout, stderr })
}

fn read_aside(
    pipe: Option<impl Read + Send + 'static>,
) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let mut pipe = pipe.ok_or(ErrorKind::BrokenPipe)?.take(MAX_OUTPUT_BYTES);
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut printed = Vec::new();
        sender.send(match pipe.read_to_end(&mut printed) {
            Ok(_) if pipe.limit() == 0 => Err(ErrorKind::FileTooLarge.into()),
            outcome => outcome.map(|_| printed),
        })
    })?;
    Ok(receiver)
}

/// A program that has closed its streams is nearly always about to end, so the first pauses are short.
fn status_by(child: &mut Child, deadline: Instant) -> io::Result<ExitStatus> {
    let mut pause = Duration::from_micros(50);
    loop {
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None if Instant::now() >= deadline => return Err(ErrorKind::TimedOut.into()),
            None => thread::sleep(pause),
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
