//! `cargo xtask fuzz`

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use crate::cargo::{Cargo, execute, root};

const SOURCES: &str = "xtask/fuzz";

/// The instrumentation that guides libFuzzer. Unlike a sanitizer, it works on the stable toolchain.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Runs the targets that `words` name, or all. A word that starts with `-` is libFuzzer's option.
pub(crate) fn run(words: &[&str]) -> io::Result<()> {
    let (options, named): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|word| word.starts_with('-'));
    let mut targets = targets()?;
    if let Some(unknown) = named.iter().find(|name| !targets.iter().any(|it| it == *name)) {
        let known = targets.join(", ");
        return Err(io::Error::other(format!("there is no target {unknown}; choose from {known}")));
    }
    targets.retain(|target| named.is_empty() || named.contains(&target.as_str()));

    let host = host_tuple()?;
    let mut build = cargo("build")?;
    // With `--target`, build scripts and macros are not instrumented. They would fail to link.
    build.args(["--features=engine", "--profile=fuzz", "--target", &host]);
    execute(build.env("RUSTFLAGS", COVERAGE))?;

    for target in targets {
        let folder = root().join("target/fuzzing").join(&target);
        fs::create_dir_all(folder.join("corpus"))?;
        let mut fuzzer = Command::new(root().join("target").join(&host).join("fuzz").join(&target));
        // No setting of the user's, such as `PGHOST` or `~/.pgpass`, may change what an input does.
        fuzzer.env_clear().env("HOME", &folder).env("TMPDIR", &folder).current_dir(&folder);
        fuzzer.args(["-max_total_time=60", "-timeout=10"]).args(&options);
        execute(fuzzer.arg("corpus").arg(root().join(SOURCES).join("seeds").join(&target)))?;
    }
    Ok(())
}

pub(crate) fn lint(workspace: &Cargo) -> io::Result<()> {
    let manifest = root().join(SOURCES).join("Cargo.toml");
    execute(workspace.command("fmt").args(["--check", "--manifest-path"]).arg(manifest))?;
    execute(cargo("clippy")?.args(["--", "-Dwarnings"]))
}

/// Cargo in the targets' own workspace, starting from the versions that the product is built with.
fn cargo(subcommand: &str) -> io::Result<Command> {
    let sources = root().join(SOURCES);
    fs::copy(root().join("Cargo.lock"), sources.join("Cargo.lock"))?;
    let mut command = Cargo { locked: false }.command(subcommand);
    command.current_dir(sources).arg("--target-dir").arg(root().join("target"));
    Ok(command)
}

fn targets() -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root().join(SOURCES).join("src/bin"))? {
        names.push(PathBuf::from(entry?.file_name()).with_extension("").display().to_string());
    }
    names.sort();
    Ok(names)
}

fn host_tuple() -> io::Result<String> {
    let printed = Command::new("rustc").arg("--print=host-tuple").output()?.stdout;
    Ok(String::from_utf8_lossy(&printed).trim().to_owned())
}
