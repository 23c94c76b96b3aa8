//! `cargo xtask lint`

use std::io;
use std::process::Command;

use crate::cargo::{Cargo, execute, root};
use crate::{clients, fuzz, interop, packages, peers};

pub(crate) fn run(cargo: &Cargo) -> io::Result<()> {
    let everything = ["--workspace", "--all-features"];
    let benchmarks = root().join("xtask/bench/Cargo.toml");
    execute(cargo.command("fmt").args(["--all", "--check"]))?;
    execute(cargo.command("fmt").args(["--check", "--manifest-path"]).arg(&benchmarks))?;
    let (tools, scripts) = (peers::install()?, root().join(peers::SOURCES));
    let driver = root().join(clients::SOURCES);
    let ruff = || Command::new(tools.join("venv/bin/ruff"));
    execute(ruff().args(["check", "--no-cache"]).arg(&scripts).arg(&driver))?;
    execute(ruff().args(["format", "--check", "--no-cache"]).arg(&driver))?;
    execute(
        Command::new(tools.join("venv/bin/ty"))
            .args(["check", "--error-on-warning", "--python-version=3.11"])
            .current_dir(&driver),
    )?;
    let from_npm = |name| Command::new(tools.join("node_modules/.bin").join(name));
    let page_script = root().join("crates/sharedos-server/src/console/assets/console.js");
    execute(
        from_npm("oxlint")
            .arg("--deny-warnings")
            .arg(&scripts)
            .arg(&page_script)
            .arg(root().join(interop::SOURCES))
            .arg(root().join("xtask/bench/packages")),
    )?;
    let strictly = ["--allowJs", "--checkJs", "--noEmit", "--strict", "--target", "es2022"];
    execute(from_npm("tsc").args(strictly).arg(&page_script))?;
    packages::lint()?;
    execute(cargo.command("clippy").args(everything).args(["--all-targets", "--", "-Dwarnings"]))?;
    // The workspace turns every feature on, which would hide a gateway that needs `upstream`.
    let serving_alone = ["--package=sharedos-mcp", "--no-default-features", "--features=http"];
    execute(cargo.command("clippy").args(serving_alone).args(["--", "-Dwarnings"]))?;
    // The benchmarks are a workspace of their own.
    let mut clippy = cargo.command("clippy");
    clippy.arg("--manifest-path").arg(&benchmarks).arg("--target-dir").arg(root().join("target"));
    execute(clippy.args(["--all-targets", "--", "-Dwarnings"]))?;
    fuzz::lint(cargo)?;
    execute(
        cargo.command("doc").args(everything).arg("--no-deps").env("RUSTDOCFLAGS", "-Dwarnings"),
    )
}
