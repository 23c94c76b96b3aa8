//! Git's helper for remotes, which runs inside the sandbox and joins git to the supervisor.
//!
//! It sends one line with a [`Greeting`]. The supervisor sends text for standard error, and then a
//! NUL. After that, both sides speak git's own protocol.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use serde::{Deserialize, Serialize};

use super::during;

/// The name by which git looks for it.
pub(in crate::linux) const PROGRAM: &str = "git-remote-sharedos";
pub(in crate::linux) const SOCKET: &str = "/run/sharedos/remotes";

#[derive(Serialize, Deserialize)]
pub(in crate::linux) struct Greeting {
    /// `git-upload-pack` or `git-receive-pack`.
    pub(in crate::linux) service: String,
    pub(in crate::linux) remote: String,
    /// Where git takes the remote to be.
    pub(in crate::linux) url: String,
    pub(in crate::linux) is_on_terminal: bool,
}

pub(super) fn run(
    remote: &OsStr,
    mut arguments: impl Iterator<Item = OsString>,
) -> io::Result<i32> {
    let Some(service) = service_asked_for()? else { return Ok(0) };
    let greeting = Greeting {
        service,
        remote: remote.to_string_lossy().into_owned(),
        url: arguments.next().unwrap_or_default().to_string_lossy().into_owned(),
        is_on_terminal: io::stderr().is_terminal(),
    };
    let mut to_supervisor = UnixStream::connect(SOCKET).map_err(during("reach the remotes"))?;
    writeln!(to_supervisor, "{}", serde_json::to_string(&greeting)?)?;

    let mut from_supervisor = BufReader::new(to_supervisor.try_clone()?);
    pass_on(&mut from_supervisor, io::stderr(), Some(0))?;
    // An empty line tells git that it is connected.
    writeln!(io::stdout())?;
    thread::Builder::new().spawn(move || {
        drop(pass_on(io::stdin().lock(), &to_supervisor, None));
        to_supervisor.shutdown(Shutdown::Write)
    })?;
    // Git has its own words for a connection that has ended early.
    drop(pass_on(from_supervisor, io::stdout(), None));
    Ok(0)
}

fn service_asked_for() -> io::Result<Option<String>> {
    for line in io::stdin().lines() {
        match line?.as_str() {
            "capabilities" => writeln!(io::stdout(), "connect\n")?,
            line => return Ok(line.strip_prefix("connect ").map(str::to_owned)),
        }
    }
    Ok(None)
}

/// Passes bytes on as they come, until the byte `end` or until there are no more.
fn pass_on(mut from: impl BufRead, mut to: impl Write, end: Option<u8>) -> io::Result<()> {
    loop {
        let chunk = from.fill_buf()?;
        let found = end.and_then(|end| memchr::memchr(end, chunk));
        let (length, is_last) = (found.unwrap_or(chunk.len()), found.is_some() || chunk.is_empty());
        to.write_all(chunk.split_at(length).0)?;
        to.flush()?;
        from.consume(length + usize::from(found.is_some()));
        if is_last {
            return Ok(());
        }
    }
}
