//! `cargo xtask lint`

use std::io;

use crate::cargo::{Cargo, execute};

pub(crate) fn run(cargo: &Cargo) -> io::Result<()> {
    let everything = ["--workspace", "--all-features"];
    execute(cargo.command("fmt").args(["--all", "--check"]))?;
    execute(cargo.command("clippy").args(everything).args(["--all-targets", "--", "-Dwarnings"]))?;
    execute(
        cargo.command("doc").args(everything).arg("--no-deps").env("RUSTDOCFLAGS", "-Dwarnings"),
    )
}
