//! The compiled parts of the packages, which one run of cargo builds together.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::cargo::{Cargo, execute, root};

pub(super) struct Native {
    pub(super) command: PathBuf,
    pub(super) python: PathBuf,
    pub(super) node: PathBuf,
}

impl Native {
    /// With the `features` of the tests, so that only the two modules are left to compile.
    pub(super) fn debug(cargo: &Cargo, features: &str) -> io::Result<Self> {
        let mut build = cargo.command("build");
        // An example brings in the features that only dev-dependencies ask for.
        build.args(["--workspace", "--lib", "--bins", "--example=conformance", features]);
        execute(build.current_dir(root()))?;
        Self::of_profile("debug")
    }

    pub(super) fn optimised(cargo: &Cargo) -> io::Result<Self> {
        let mut build = cargo.command("build");
        build.arg("--profile=packed");
        build.args(["cli", "python", "node"].map(|name| format!("--package=sharedos-{name}")));
        execute(build.current_dir(root()))?;
        Self::of_profile("packed")
    }

    fn of_profile(profile: &str) -> io::Result<Self> {
        // This task is in `debug`, wherever the target folder is.
        let mut folder = env::current_exe()?;
        folder.pop();
        folder.set_file_name(profile);
        Ok(Self {
            command: folder.join("sharedos"),
            python: folder.join("libsharedos_python.so"),
            node: folder.join("libsharedos_node.so"),
        })
    }
}

/// Makes `link` lead to `file`. A link follows later builds, which a copy would not.
pub(super) fn link(file: &Path, link: &Path) -> io::Result<()> {
    if fs::read_link(link).is_ok_and(|known| known == file) {
        return Ok(());
    }
    link.parent().map_or(Ok(()), fs::create_dir_all)?;
    drop(fs::remove_file(link));
    std::os::unix::fs::symlink(file, link)
}
