//! `cargo xtask clients`: real agent clients, driven through SharedOS by a scripted model.

use std::process::Command;
use std::{env, fs, io};

use crate::cargo::{Cargo, execute, root};
use crate::{confinement, peers};

pub(crate) const SOURCES: &str = "xtask/clients";

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    confinement::require(cargo)?;
    execute(cargo.command("build").args(["--package=sharedos-cli"]))?;
    let sharedos = env::current_exe()?.with_file_name("sharedos");

    let (sources, folder) = (root().join(SOURCES), root().join("target/clients"));
    let pins = fs::read(sources.join("package-lock.json"))?;
    if !fs::read(folder.join("installed")).is_ok_and(|installed| installed == pins) {
        peers::install_from_npm(&sources, &folder)?;
        fs::write(folder.join("installed"), pins)?;
    }

    // The machine as it is, but with no network other than a loopback of its own.
    let mut driver = Command::new("bwrap");
    driver.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]);
    driver.args(["python3", "-B"]).arg(sources.join("drive.py"));
    driver.arg("--sharedos").arg(sharedos).arg("--modules").arg(folder.join("node_modules"));
    if driver.args(options).status()?.success() {
        Ok(())
    } else {
        Err(io::Error::other("not every client was shown to work"))
    }
}
