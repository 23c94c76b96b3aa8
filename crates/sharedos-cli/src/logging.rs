//! Where the log goes: to standard error, unless a program has that terminal.

use std::io::{self, Write};
use std::sync::Mutex;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Once this much is held, further lines are dropped.
const MAX_HELD_BYTES: usize = 64 << 10;

/// The lines that wait for the terminal, while a program has it.
static HELD: Mutex<Option<Vec<u8>>> = Mutex::new(None);

pub(crate) fn start() {
    let chosen = std::env::var("RUST_LOG").ok().and_then(|filter| filter.parse().ok());
    let filter =
        chosen.unwrap_or_else(|| Targets::new().with_target("sharedos", LevelFilter::WARN));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(|| Log))
        .with(filter)
        .init();
}

/// Holds the log back while `work` runs, if it would go to a terminal.
pub(crate) async fn held_during<T>(work: impl Future<Output = T>) -> T {
    let replace =
        |lines| HELD.lock().ok().and_then(|mut held| std::mem::replace(&mut *held, lines));
    replace(io::IsTerminal::is_terminal(&io::stderr()).then(Vec::new));
    let output = work.await;
    // The terminal may have been closed.
    drop(io::stderr().write_all(&replace(None).unwrap_or_default()));
    output
}

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match HELD.lock().as_deref_mut() {
            Ok(Some(held)) if held.len() < MAX_HELD_BYTES => held.write(line),
            Ok(Some(_)) => Ok(line.len()),
            _ => io::stderr().write(line),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
