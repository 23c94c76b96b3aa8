//! The Python and npm packages: building, packing, linting and testing them.

mod installed;
mod native;
mod node;
mod platform;
mod python;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use xtask::postgres::Cluster;

use self::native::Native;
pub(crate) use self::node::Node;
use self::python::Python;
use crate::cargo::{Cargo, execute, root};

/// The scripts that write the wheels and the tarballs.
const PACKER: &str = "xtask/packages";

/// `cargo xtask package`. Returns the folder that holds the packages.
pub(crate) fn package(cargo: &Cargo, debug: bool) -> io::Result<PathBuf> {
    // These fail sooner than the build ends.
    platform::name()?;
    let (python, node) = (Python::install()?, Node::install()?);
    let native =
        if debug { Native::debug(cargo, "--all-features")? } else { Native::optimised(cargo)? };
    node.run("build")?;
    let folder = root().join("target/packages");
    pack(&python, &node, &native, &folder, debug).map(|()| folder)
}

fn pack(python: &Python, node: &Node, native: &Native, to: &Path, debug: bool) -> io::Result<()> {
    drop(fs::remove_dir_all(to));
    let mut packer = python.command("python");
    packer.arg("-B").arg(root().join(PACKER).join("pack.py")).args(debug.then_some("--debug"));
    packer.args(["--platform", platform::name()?]).arg("--out").arg(to);
    packer.arg("--command").arg(&native.command);
    packer.arg("--python-module").arg(&native.python).arg("--node-module").arg(&native.node);
    execute(packer.env("PATH", node.path()))
}

/// Installs the packages of `folder` in `to`, as a user would, and returns the interpreter.
pub(crate) fn install(node: &Node, folder: &Path, to: &Path) -> io::Result<PathBuf> {
    installed::with_npm(node, folder, to)?;
    installed::with_pip(node, folder, to)
}

/// Tests both packages in the checkout, and then as they are installed. `features` are those of
/// the workspace's tests.
pub(crate) fn test(cargo: &Cargo, features: &str, can_confine: bool) -> io::Result<()> {
    if let Err(error) = platform::name() {
        eprintln!("warning: the packages are not tested, since {error}");
        return Ok(());
    }
    let (python, node) = (Python::install()?, Node::install()?);
    let native = Native::debug(cargo, features)?;
    python.link(&native)?;
    node.link(&native)?;

    let cluster = Cluster::new()?;
    let suite = |command: &mut Command| {
        command.env("SHAREDOS_TEST_POSTGRES", cluster.url());
        if can_confine {
            command.env_remove("SHAREDOS_TEST_NO_CONFINEMENT");
        } else {
            command.env("SHAREDOS_TEST_NO_CONFINEMENT", "1");
        }
        execute(command)
    };
    let in_python = suite(python.command("python").args(["-m", "pytest", "-q"]));
    node.run("build")?;
    let in_node = suite(node.npm().arg("test"));

    // Not `target/packages`, which may hold a build that took minutes.
    let folder = root().join("target/debug-packages");
    let as_installed = pack(&python, &node, &native, &folder, true)
        .and_then(|()| installed::check(&node, &folder));
    in_python.and(in_node).and(as_installed)
}

pub(crate) fn lint() -> io::Result<()> {
    let python = Python::install()?;
    let scripts = [root().join(PACKER), root().join("xtask/bench/packages")];
    let ruff = |words: &[&str]| {
        let mut ruff = python.command("ruff");
        execute(ruff.args(words).args(["--no-cache", "."]).args(&scripts))
    };
    ruff(&["check"])?;
    ruff(&["format", "--check"])?;
    // The tests are left out, since they pass wrong types on purpose.
    let mut mypy = python.command("mypy");
    mypy.args(["--strict", "--cache-dir"]).arg(root().join("target/mypy"));
    execute(mypy.args(["sharedos", "bin/sharedos_bin", "conformance"]).args(&scripts))?;
    Node::install()?.run("lint")
}

/// The words that start the Python package's adapter for the conformance runner.
pub(crate) fn python_adapter(cargo: &Cargo) -> io::Result<[PathBuf; 2]> {
    let python = Python::install()?;
    python.link(&Native::debug(cargo, "--all-features")?)?;
    Ok([python.program("python"), python::sources().join("conformance/adapter.py")])
}

/// The same for the npm package.
pub(crate) fn node_adapter(cargo: &Cargo) -> io::Result<[PathBuf; 2]> {
    let node = Node::install()?;
    node.link(&Native::debug(cargo, "--all-features")?)?;
    node.run("build")?;
    Ok([node.program(), node::sources().join("conformance/adapter.mjs")])
}
