//! `cargo xtask test`

use std::io;

use crate::cargo::{Cargo, execute};

pub(crate) fn run(cargo: &Cargo) -> io::Result<()> {
    crate::peers::install()?;
    crate::peers::install_postgres()?;
    // Naming no target is what keeps the doctests in: `--all-targets` leaves them out.
    execute(cargo.command("test").args(["--workspace", "--all-features", "--no-fail-fast"]))
}
