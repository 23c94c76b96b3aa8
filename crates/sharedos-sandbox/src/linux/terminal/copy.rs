//! Copies a stream on a thread of its own.
//!
//! Our streams are shared with other processes, so they may or may not block, and that must not be
//! changed. When either side fails, the copy ends and closes both, which is how the program learns of it.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::Errno;
use tokio::sync::mpsc;

pub(super) const BUFFER_BYTES: usize = 64 << 10;
const BACKGROUND_WAIT: Duration = Duration::from_millis(100);

/// Copies until the input ends, or the other end of `stopped` is closed.
pub(super) fn input(from: OwnedFd, to: OwnedFd, stopped: PipeReader) -> io::Result<()> {
    thread::Builder::new().name("sandbox-input".into()).spawn(move || {
        let _ = copy(from.as_fd(), to.as_fd(), Some(stopped.as_fd()));
    })?;
    Ok(())
}

/// Copies until the output ends, and holds `copying` until then.
pub(super) fn output(from: OwnedFd, to: OwnedFd, copying: mpsc::Sender<()>) -> io::Result<()> {
    thread::Builder::new().name("sandbox-output".into()).spawn(move || {
        let _ = copy(from.as_fd(), to.as_fd(), None);
        drop(copying);
    })?;
    Ok(())
}

fn copy(
    from: BorrowedFd<'_>,
    to: BorrowedFd<'_>,
    stopped: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    while wait_until(from, PollFlags::POLLIN, stopped)? {
        if super::is_in_background(from) {
            // What is typed is another job's, and a read would stop this process.
            thread::sleep(BACKGROUND_WAIT);
            continue;
        }
        let Some(bytes) = read(from, &mut buffer)? else { break };
        write(to, bytes, stopped)?;
    }
    Ok(())
}

/// Gives what has come, which may be nothing yet, or `None` at the end.
pub(super) fn read<'a>(from: BorrowedFd<'_>, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
    match rustix::io::read(from, &mut *buffer) {
        Ok(0) => Ok(None),
        Ok(length) => Ok(buffer.get(..length)),
        Err(Errno::INTR | Errno::AGAIN) => Ok(Some(&[])),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn write(
    to: BorrowedFd<'_>,
    mut rest: &[u8],
    stopped: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    while !rest.is_empty() && wait_until(to, PollFlags::POLLOUT, stopped)? {
        match rustix::io::write(to, rest) {
            Ok(written) => rest = rest.get(written..).unwrap_or_default(),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Waits until a stream is ready. Gives `false` if the copy was stopped instead.
pub(super) fn wait_until(
    stream: BorrowedFd<'_>,
    ready: PollFlags,
    stopped: Option<BorrowedFd<'_>>,
) -> io::Result<bool> {
    let mut watched = vec![PollFd::new(stream, ready)];
    watched.extend(stopped.map(|stopped| PollFd::new(stopped, PollFlags::POLLIN)));
    loop {
        match poll(&mut watched, PollTimeout::NONE) {
            Ok(_) => return Ok(watched.get(1).and_then(PollFd::any) != Some(true)),
            Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
