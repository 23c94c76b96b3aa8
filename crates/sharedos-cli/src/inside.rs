//! The command inside a sandbox, where it has no store and can only speak to the supervisor.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use clap::CommandFactory;
use sharedos_host::RELAY_SOCKET;

use crate::args::Cli;
use crate::failure::{Result, Status, usage};

pub(crate) fn is_in_sandbox() -> bool {
    Path::new(RELAY_SOCKET).exists()
}

pub(crate) fn run() -> Result {
    // The supervisor knows who acts, so no option matters and none is required.
    let asked = Cli::command().ignore_errors(true).get_matches();
    if asked.subcommand_name() != Some("mcp") {
        return Err(usage(
            "this is a sandbox, which is kept from the grants and the audit trail; \
             only `sharedos mcp` works here, so run other commands outside",
        ));
    }
    let supervisor = UnixStream::connect(RELAY_SOCKET).map_err(|error| {
        Status::FailedClosed.saying(format!("this sandbox has no way to the gateway: {error}"))
    })?;
    let to_supervisor = supervisor.try_clone()?;
    std::thread::spawn(move || {
        drop(pass_on(io::stdin(), &to_supervisor));
        // The answers to what was sent can still be read.
        drop(to_supervisor.shutdown(Shutdown::Write));
    });
    Ok(pass_on(&supervisor, io::stdout())?)
}

/// `io::copy` may splice, and a splice that waits for input keeps a pipe's reader from its data.
fn pass_on(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let size = from.read(&mut buffer)?;
        if size == 0 {
            return Ok(());
        }
        to.write_all(buffer.get(..size).unwrap_or_default())?;
        to.flush()?;
    }
}
