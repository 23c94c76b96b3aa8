//! `cargo xtask test`

use std::{env, io, thread};

use crate::cargo::{Cargo, execute};
use crate::{confinement, packages, peers};

pub(crate) fn run(cargo: &Cargo, only_packages: bool) -> io::Result<()> {
    peers::install()?;
    peers::install_postgres()?;
    peers::install_bubblewrap();
    peers::install_git_filters();
    peers::install_network_peers();
    peers::install_ssh();
    peers::install_chromium();

    let obstacle = confinement::obstacle(cargo)?;
    let others = format!("--features={}", confinement::other_features()?);
    let features = if obstacle.is_none() { "--all-features" } else { &others };

    // Naming no target is what keeps the doctests in: `--all-targets` leaves them out.
    let mut tests = cargo.command("test");
    tests.args(["--workspace", "--no-fail-fast", features]);
    // Many tests wait for a process or for time to pass, so one for each core leaves the cores idle.
    if env::var_os("RUST_TEST_THREADS").is_none() {
        tests.env("RUST_TEST_THREADS", (2 * thread::available_parallelism()?.get()).to_string());
    }
    let in_rust = if only_packages { Ok(()) } else { execute(&mut tests) };
    let in_packages = packages::test(cargo, features, obstacle.is_none());
    if let Some(obstacle) = obstacle {
        // It comes last, where it is seen.
        eprintln!("\nwarning: {}", confinement::left_out(&obstacle)?);
    }
    in_rust.and(in_packages)
}
