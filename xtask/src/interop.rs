//! `cargo xtask interop`: the client scenarios of MCP's own conformance suite, against the gateway.

use std::process::Command;
use std::{env, io};

use crate::cargo::{Cargo, execute, root};
use crate::peers;

pub(crate) const SOURCES: &str = "xtask/interop";

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    execute(cargo.command("build").args(["--package=sharedos-cli"]))?;
    let (sources, folder) = (root().join(SOURCES), root().join("target/interop"));
    peers::install_from_npm(&sources, &folder)?;

    let mut suite = Command::new(folder.join("node_modules/.bin/conformance"));
    suite.args(["client", "--command", "node client.mjs", "--timeout", "120000"]);
    suite
        .args(["--expected-failures", "expected-failures.yml", "--output-dir"])
        .arg(folder.join("results"));
    suite.args(if options.is_empty() { &["--suite", "all"] } else { options });
    suite.env("SHAREDOS", env::current_exe()?.with_file_name("sharedos")).current_dir(sources);
    execute(&mut suite)
        .map_err(|error| io::Error::other(format!("{error}; the suite needs Node.js 22 or later")))
}
