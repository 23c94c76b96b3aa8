//! `cargo xtask bench`

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo::{Cargo, execute, root};
use crate::peers;

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    let target = root().join("target");
    let mut ripgrep = "rg".into();
    if Command::new(&ripgrep).arg("--version").output().is_err() {
        // The latest versions of its dependencies may need a newer Rust than ours.
        let mut install = Cargo { locked: true }.command("install");
        execute(install.args(["ripgrep@15.2.0", "--root"]).arg(target.join("peers")))?;
        ripgrep = target.join("peers/bin/rg");
    }
    if let Err(error) = peers::install_postgres() {
        eprintln!("warning: {error}");
    }
    peers::install_bubblewrap();
    peers::install_ssh();
    // Only one group needs it, and that fails without it.
    let srt = install_sandbox_runtime(&target.join("srt")).unwrap_or_else(|error| {
        eprintln!("warning: {error}");
        "srt".into()
    });
    let [fastmcp, mitmproxy] = ["fastmcp", "mitmproxy"].map(|name| target.join(name));
    for (folder, package) in [(&fastmcp, "fastmcp==4.2.12"), (&mitmproxy, "mitmproxy==11.0.2")] {
        if let Err(error) = install_from_pypi(folder, package) {
            eprintln!("warning: {error}");
        }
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
        .env("SRT", srt)
        .env("FASTMCP_PYTHON", fastmcp.join("bin/python"))
        .env("MITMDUMP", mitmproxy.join("bin/mitmdump"))
        .env("SCRATCH", &target);
    execute(bench.arg("--").args(options))
}

/// Installs a proxy that ours is compared with, in a virtual environment.
fn install_from_pypi(folder: &Path, package: &str) -> io::Result<()> {
    if !folder.join(package).exists() {
        execute(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        execute(Command::new(folder.join("bin/pip")).args(["install", "-q", package]))?;
        std::fs::write(folder.join(package), "")?;
    }
    Ok(())
}

/// Installs the sandbox that ours is compared with, and returns its command.
fn install_sandbox_runtime(folder: &Path) -> io::Result<PathBuf> {
    let is_missing = |program| Command::new(program).arg("-V").output().is_err();
    if cfg!(target_os = "linux") && ["socat", "rg"].into_iter().any(is_missing) {
        peers::try_to_install_from_debian("socat ripgrep");
    }
    let command = folder.join("node_modules/.bin/srt");
    if !command.exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--silent", "--ignore-scripts", "--prefix"]).arg(folder);
        execute(npm.arg("@anthropic-ai/sandbox-runtime@0.0.78"))?;
    }
    Ok(command)
}
