//! `cargo xtask bench`

use std::io;
use std::process::Command;

use crate::cargo::{Cargo, execute, root};

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    let target = root().join("target");
    let mut ripgrep = "rg".into();
    if Command::new(&ripgrep).arg("--version").output().is_err() {
        // The latest versions of its dependencies may need a newer Rust than ours.
        let mut install = Cargo { locked: true }.command("install");
        execute(install.args(["ripgrep@15.2.0", "--root"]).arg(target.join("peers")))?;
        ripgrep = target.join("peers/bin/rg");
    }
    if let Err(error) = crate::peers::install_postgres() {
        eprintln!("warning: {error}");
    }
    let release = |subcommand, manifest| {
        let mut command = cargo.command(subcommand);
        command
            .args(["--release", "--manifest-path"])
            .arg(root().join(manifest))
            .arg("--target-dir")
            .arg(&target);
        command
    };
    execute(&mut release("build", "crates/sharedos-cli/Cargo.toml"))?;
    let mut bench = release("run", "xtask/bench/Cargo.toml");
    bench
        .env("SHAREDOS", target.join("release/sharedos"))
        .env("RIPGREP", ripgrep)
        .env("SCRATCH", &target);
    execute(bench.arg("--").args(options))
}
