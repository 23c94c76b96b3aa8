//! Other people's software that the tests run: PostgreSQL, bubblewrap, Chromium, git's filters,
//! tinyproxy, gh, OpenSSH, and pinned packages in `target/peers`.

use std::path::{Path, PathBuf};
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
    let installed = install_from_npm(&sources, &folder)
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

/// Installs in `folder` what the lock file in `sources` pins, and runs none of its scripts.
pub(crate) fn install_from_npm(sources: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(sources.join(file), folder.join(file))?;
    }
    let arguments = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
    execute(Command::new("npm").args(arguments).current_dir(folder))
}

/// Installs Debian's PostgreSQL, unless there is a server already.
pub(crate) fn install_postgres() -> io::Result<()> {
    if xtask::postgres::programs().is_ok() {
        return Ok(());
    }
    try_to_install_from_debian("postgresql");
    xtask::postgres::programs().map(drop)
}

/// Installs Debian's bubblewrap and FUSE programs, if one is missing and that can be done.
pub(crate) fn install_bubblewrap() {
    if cfg!(target_os = "linux") && ["bwrap", "bindfs"].into_iter().any(is_missing) {
        try_to_install_from_debian("bubblewrap fuse3 bindfs");
    }
}

/// Installs Debian's Git LFS and git-crypt, if one is missing and that can be done.
pub(crate) fn install_git_filters() {
    if cfg!(target_os = "linux") && ["git-lfs", "git-crypt"].into_iter().any(is_missing) {
        try_to_install_from_debian("git-lfs git-crypt");
    }
}

/// Installs Debian's tinyproxy and GitHub's command, if one is missing and that can be done.
pub(crate) fn install_network_peers() {
    if cfg!(target_os = "linux") && ["tinyproxy", "gh"].into_iter().any(is_missing) {
        try_to_install_from_debian("tinyproxy-bin gh");
    }
}

/// Installs Debian's OpenSSH, if it is missing and that can be done. The machine's own server stays off.
pub(crate) fn install_ssh() {
    if cfg!(target_os = "linux") && !Path::new("/usr/sbin/sshd").exists() {
        try_as_root("mkdir -p /etc/ssh && touch /etc/ssh/sshd_not_to_be_run");
        try_to_install_from_debian("openssh-server openssh-client");
    }
}

/// Installs Debian's Chromium, if it is missing and that can be done.
pub(crate) fn install_chromium() {
    if is_missing("chromium") {
        try_to_install_from_debian("chromium fonts-inter fonts-dejavu-core");
    }
}

fn is_missing(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_err()
}

/// The caller finds out for itself whether it worked.
pub(crate) fn try_to_install_from_debian(packages: &str) {
    try_as_root(&format!(
        "export DEBIAN_FRONTEND=noninteractive; exec >&2; \
         apt-get update -q && apt-get install -qy --no-install-recommends {packages}"
    ));
}

/// Tries as this user, and then through `sudo`.
fn try_as_root(script: &str) {
    if execute(Command::new("sh").args(["-c", script])).is_err() {
        drop(execute(Command::new("sudo").args(["-n", "sh", "-c", script])));
    }
}
