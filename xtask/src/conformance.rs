//! `cargo xtask conformance`

use std::io;
use std::process::Command;

use crate::cargo::{Cargo, execute};

/// The runner, with the kernel built in.
pub(crate) fn runner(cargo: &Cargo) -> Command {
    cargo.example("conformance")
}

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    execute(runner(cargo).args(options))
}
