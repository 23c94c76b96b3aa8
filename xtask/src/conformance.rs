//! `cargo xtask conformance`

use std::io;
use std::path::PathBuf;
use std::process::Command;

use crate::cargo::{Cargo, execute};
use crate::packages;

/// The runner, with the kernel built in.
pub(crate) fn runner(cargo: &Cargo) -> Command {
    cargo.example("conformance")
}

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    let mut runner = runner(cargo);
    for option in options {
        match *option {
            "--python" => runner.arg("--command").arg(quoted(&packages::python_adapter(cargo)?)),
            "--node" => runner.arg("--command").arg(quoted(&packages::node_adapter(cargo)?)),
            other => runner.arg(other),
        };
    }
    execute(&mut runner)
}

/// The runner splits a command as a shell would, and a path may hold a space.
fn quoted(words: &[PathBuf]) -> String {
    let quote = |word: &PathBuf| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"));
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
