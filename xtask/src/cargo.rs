//! Running cargo.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

pub(crate) struct Cargo {
    pub(crate) locked: bool,
}

impl Cargo {
    /// The cargo that started this task, about to run `subcommand`.
    pub(crate) fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        // `cargo run` describes xtask in these. Build scripts that watch them would run again each
        // time one went from a task to plain cargo and back.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(&name);
            }
        }
        // Placed before the subcommand, the flag would not reach clippy. rustfmt has no such flag.
        command.arg(subcommand).args((self.locked && subcommand != "fmt").then_some("--locked"));
        command
    }

    /// Runs an example with the features that the tests use, so that both share one build.
    pub(crate) fn example(&self, name: &str) -> Command {
        let mut command = self.command("run");
        command
            .args(["--quiet", "--all-features", "--manifest-path"])
            .arg(root().join("Cargo.toml"));
        command.args(["--example", name, "--"]);
        command
    }
}

/// Runs `command`, and returns what it printed, trimmed.
pub(crate) fn printed(command: &mut Command) -> io::Result<String> {
    let program = command.get_program().display().to_string();
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(output) => Err(io::Error::other(format!("`{program}` failed ({})", output.status))),
        Err(error) => Err(io::Error::other(format!("`{program}` did not start: {error}"))),
    }
}

/// Shows `command`, runs it, and fails unless it succeeds.
pub(crate) fn execute(command: &mut Command) -> io::Result<()> {
    let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let shown = format!("{} {}", program.display(), words.join(" "));
    eprintln!("$ {shown}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("`{shown}` failed ({status})"))),
        Err(error) => Err(io::Error::other(format!("`{shown}` did not start: {error}"))),
    }
}
