//! `cargo xtask bench`

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::cargo::{Cargo, execute, root};
use crate::packages::{self, Node};
use crate::peers;

pub(crate) fn run(cargo: &Cargo, options: &[&str]) -> io::Result<()> {
    let target = root().join("target");
    let groups: Vec<_> = options.iter().copied().filter(|word| *word != "--json").collect();
    let mut bench = cargo.command("run");
    bench.arg("--manifest-path").arg(root().join("xtask/bench/Cargo.toml"));
    bench.env("SCRATCH", &target);
    if groups.is_empty() || groups.contains(&"packages") {
        prepare_packages(cargo, &target, &mut bench)?;
    }
    // That group times nothing in Rust, and needs none of the other peers.
    if groups != ["packages"] {
        prepare_others(cargo, &target, bench.args(["--release", "--target-dir"]).arg(&target))?;
    }
    execute(bench.arg("--").args(options))
}

/// Builds the packages, and installs them beside Cedar's and the scripts that time both.
fn prepare_packages(cargo: &Cargo, target: &Path, bench: &mut Command) -> io::Result<()> {
    let built = packages::package(cargo, false)?;
    let (node, folder) = (Node::install()?, target.join("bench-packages"));
    drop(fs::remove_dir_all(&folder));
    let python = packages::install(&node, &built, &folder)?;
    execute(Command::new(&python).args(["-m", "pip", "install", "-q", "cedarpy==4.12.2"]))?;
    let mut npm = node.npm();
    npm.args(["install", "--silent", "--ignore-scripts", "@cedar-policy/cedar-wasm@4.13.0"]);
    // A project of its own, since npm would put the installed one back as its manifest has it.
    execute(npm.arg("--prefix").arg(folder.join("cedar")))?;
    let scope = "node_modules/@cedar-policy";
    fs::rename(folder.join("cedar").join(scope), folder.join(scope))?;
    for name in ["calls.py", "calls.mjs", "refund.cedar"] {
        fs::copy(root().join("xtask/bench/packages").join(name), folder.join(name))?;
    }
    bench.env("PACKAGES_PYTHON", python).env("PACKAGES_NODE", node.program());
    bench.env("PACKAGES", folder);
    Ok(())
}

/// Builds the command, and installs what it is compared with.
fn prepare_others(cargo: &Cargo, target: &Path, bench: &mut Command) -> io::Result<()> {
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

    let mut build = cargo.command("build");
    build.args(["--release", "--manifest-path"]).arg(root().join("crates/sharedos-cli/Cargo.toml"));
    execute(build.arg("--target-dir").arg(target))?;
    bench
        .env("SHAREDOS", target.join("release/sharedos"))
        .env("RIPGREP", ripgrep)
        .env("SRT", srt)
        .env("FASTMCP_PYTHON", fastmcp.join("bin/python"))
        .env("MITMDUMP", mitmproxy.join("bin/mitmdump"));
    Ok(())
}

/// Installs a proxy that ours is compared with, in a virtual environment.
fn install_from_pypi(folder: &Path, package: &str) -> io::Result<()> {
    if !folder.join(package).exists() {
        execute(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        execute(Command::new(folder.join("bin/pip")).args(["install", "-q", package]))?;
        fs::write(folder.join(package), "")?;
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
