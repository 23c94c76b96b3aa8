//! `cargo xtask screenshot`: the README's picture of the console.

use std::process::Command;
use std::{env, io};

use crate::cargo::{Cargo, execute, root};
use crate::peers;

pub(crate) fn run(cargo: &Cargo) -> io::Result<()> {
    peers::install_chromium();
    execute(cargo.command("build").arg("--package=sharedos-cli"))?;
    let mut node = Command::new("node");
    node.arg(root().join(peers::SOURCES).join("console/screenshot.mjs"));
    node.arg(root().join("docs/console.png"));
    node.env("SHAREDOS", env::current_exe()?.with_file_name("sharedos"));
    execute(node.env("PEERS", peers::install()?))
}
