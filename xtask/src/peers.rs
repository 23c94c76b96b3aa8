//! Other people's software that the tests run: PostgreSQL, and pinned MCP peers in `target/peers`.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use crate::cargo::{execute, root};

pub(crate) const SOURCES: &str = "crates/sharedos-cli/tests/peers";

/// Installs what is missing, and returns the folder.
pub(crate) fn install() -> io::Result<PathBuf> {
    let (sources, folder) = (root().join(SOURCES), root().join("target/peers"));
    let pins =
        [fs::read(sources.join("package-lock.json"))?, fs::read(sources.join("requirements.txt"))?]
            .concat();
    if fs::read(folder.join("installed")).is_ok_and(|installed| installed == pins) {
        return Ok(folder);
    }
    fs::create_dir_all(&folder)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(sources.join(file), folder.join(file))?;
    }
    let installed = execute(
        Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
            .current_dir(&folder),
    )
    .and_then(|()| {
        execute(Command::new("python3").args(["-m", "venv", "venv"]).current_dir(&folder))
    })
    .and_then(|()| {
        execute(
            Command::new(folder.join("venv/bin/pip"))
                .args(["install", "-qr"])
                .arg(sources.join("requirements.txt")),
        )
    });
    installed.map_err(|error| {
        io::Error::other(format!("{error}; the tests need Node.js 20 and Python 3.11 or later"))
    })?;
    fs::write(folder.join("installed"), pins).map(|()| folder)
}

/// Installs Debian's PostgreSQL, unless there is a server already.
pub(crate) fn install_postgres() -> io::Result<()> {
    if xtask::postgres::programs().is_ok() {
        return Ok(());
    }
    let install = "export DEBIAN_FRONTEND=noninteractive; exec >&2; apt-get update -q && apt-get install -qy --no-install-recommends postgresql";
    drop(
        execute(Command::new("sh").args(["-c", install]))
            .or_else(|_| execute(Command::new("sudo").args(["-n", "sh", "-c", install]))),
    );
    xtask::postgres::programs().map(drop)
}
