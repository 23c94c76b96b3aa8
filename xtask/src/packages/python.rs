//! The virtual environment in which the Python package is checked and packed.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use super::native::{Native, link};
use crate::cargo::{execute, printed, root};

pub(super) fn sources() -> PathBuf {
    root().join("packages/python")
}

pub(super) struct Python {
    folder: PathBuf,
}

impl Python {
    /// Installs what `requirements.txt` pins, unless that is done. It imports the checkout's package.
    pub(super) fn install() -> io::Result<Self> {
        let python = Self { folder: root().join("target/python") };
        let read = |file| fs::read(sources().join(file));
        let pins = [read("requirements.txt")?, read("tests/frameworks/requirements.txt")?].concat();
        let stamp = python.folder.join("installed");
        if !fs::read(&stamp).is_ok_and(|installed| installed == pins) {
            python.create().map_err(|error| {
                io::Error::other(format!("{error}; the packages need Python 3.11 or later"))
            })?;
            fs::write(stamp, pins)?;
        }
        Ok(python)
    }

    fn create(&self) -> io::Result<()> {
        execute(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&self.folder))?;
        // Most modules of the frameworks are never imported, so compiling them all wastes time.
        execute(self.command("pip").args(["install", "--no-compile", "-qr", "requirements.txt"]))?;
        let script = "import sysconfig; print(sysconfig.get_path('purelib'))";
        let libraries = PathBuf::from(printed(self.command("python").args(["-c", script]))?);
        let folders = format!("{0}\n{0}/bin\n", sources().display());
        fs::write(libraries.join("sharedos.pth"), folders)
    }

    /// Puts the compiled parts where the checkout's package looks for them.
    pub(super) fn link(&self, native: &Native) -> io::Result<()> {
        link(&native.python, &sources().join("sharedos/_native.abi3.so"))?;
        link(&native.command, &sources().join("bin/sharedos_bin/sharedos"))
    }

    pub(super) fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }

    /// One of the environment's programs, in the package's folder.
    pub(super) fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.program(name));
        command.current_dir(sources());
        command
    }
}
