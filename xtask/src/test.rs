//! `cargo xtask test`

use std::io;

use crate::cargo::{Cargo, execute};
use crate::{confinement, peers};

pub(crate) fn run(cargo: &Cargo) -> io::Result<()> {
    peers::install()?;
    peers::install_postgres()?;
    peers::install_bubblewrap();
    peers::install_git_filters();
    peers::install_network_peers();
    peers::install_ssh();
    peers::install_chromium();

    // Naming no target is what keeps the doctests in: `--all-targets` leaves them out.
    let mut tests = cargo.command("test");
    tests.args(["--workspace", "--no-fail-fast"]);
    let Some(obstacle) = confinement::obstacle(cargo)? else {
        return execute(tests.arg("--all-features"));
    };
    let outcome = execute(tests.arg("--features").arg(confinement::other_features()?));
    // It comes last, where it is seen.
    eprintln!("\nwarning: {}", confinement::left_out(&obstacle)?);
    outcome
}
