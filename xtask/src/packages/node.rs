//! The Node.js with which the npm package is checked and packed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, iter};

use super::native::{Native, link};
use super::platform;
use crate::cargo::{execute, printed, root};

/// Vercel's SDK needs 22, which runs the guide's TypeScript as it is from 22.18.
const OLDEST: (u32, u32) = (22, 18);

pub(super) fn sources() -> PathBuf {
    root().join("packages/node")
}

pub(crate) struct Node {
    /// Holds `node`.
    folder: PathBuf,
}

impl Node {
    /// Finds or installs Node.js, and installs what the package's lock file pins, unless that is done.
    pub(crate) fn install() -> io::Result<Self> {
        let node = Self { folder: find_or_install()? };
        let pins = fs::read(sources().join("package-lock.json"))?;
        let stamp = sources().join("node_modules/.installed");
        if !fs::read(&stamp).is_ok_and(|installed| installed == pins) {
            execute(node.npm().args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
            fs::write(stamp, pins)?;
        }
        Ok(node)
    }

    /// Puts the compiled parts where the checkout's package looks for them.
    pub(super) fn link(&self, native: &Native) -> io::Result<()> {
        let folder = sources().join("node_modules/@sharedos").join(platform::name()?);
        link(&native.node, &folder.join("sharedos.node"))?;
        link(&native.command, &folder.join("sharedos"))
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.folder.join("node")
    }

    /// `PATH`, with this Node.js first.
    pub(super) fn path(&self) -> OsString {
        self.path_with(|_| true)
    }

    /// The same, with only the folders that are `wanted` after it.
    pub(super) fn path_with(&self, wanted: fn(&PathBuf) -> bool) -> OsString {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = iter::once(self.folder.clone()).chain(env::split_paths(&path).filter(wanted));
        env::join_paths(folders).unwrap_or(path)
    }

    /// npm, in the package's folder.
    pub(crate) fn npm(&self) -> Command {
        let mut npm = Command::new("npm");
        npm.env("PATH", self.path()).env("npm_config_update_notifier", "false");
        npm.current_dir(sources());
        npm
    }

    /// Runs one of the package's scripts.
    pub(super) fn run(&self, script: &str) -> io::Result<()> {
        execute(self.npm().args(["run", script]))
    }
}

fn find_or_install() -> io::Result<PathBuf> {
    let own = root().join("target/node");
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).find(|folder| folder.join("node").exists());
    if let Some(folder) = on_path.into_iter().chain([own.join("bin")]).find(|it| is_recent(it)) {
        return Ok(folder);
    }
    let (major, minor) = OLDEST;
    let mut create = Command::new("micromamba");
    create.args(["create", "-qy", "--override-channels", "-c", "conda-forge", "-p"]).arg(&own);
    execute(create.arg(format!("nodejs>={major}.{minor},<{}", major + 1))).map_err(|error| {
        io::Error::other(format!(
            "{error}; the npm package's tasks need Node.js {major}.{minor} or later, \
             so put that on PATH, or micromamba to have it installed"
        ))
    })?;
    Ok(own.join("bin"))
}

fn is_recent(folder: &Path) -> bool {
    let version = printed(Command::new(folder.join("node")).arg("--version"));
    version.is_ok_and(|text| parse_version(&text) >= Some(OLDEST))
}

fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.strip_prefix('v')?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        for (text, is_enough) in
            [("v20.20.2", false), ("v22.9.0", false), ("v22.18.0", true), ("v24.0.1", true)]
        {
            assert_eq!(parse_version(text) >= Some(OLDEST), is_enough, "{text}");
        }
        assert_eq!(parse_version("not found"), None);
    }
}
