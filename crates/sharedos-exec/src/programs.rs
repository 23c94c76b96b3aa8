//! The user's programs, without those that an agent could have planted.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use crate::command::command_at;
use crate::paths::{find_in, leads_through};

/// Searched when there is no `PATH`.
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A `PATH` on which nothing is found. An empty one would stand for the working folder.
const NOWHERE: &str = "/dev/null";

/// The programs on a search path that lie outside some distrusted folders.
#[derive(Debug, Clone)]
pub struct Programs {
    distrusted: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl Programs {
    /// Those on this process's `PATH`. An agent may write in the `distrusted` folders.
    pub fn outside(distrusted: &[PathBuf]) -> Self {
        Self::on(&env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into()), distrusted)
    }

    /// Those on `search_path`, without its relative folders and those that lead through a distrusted one.
    pub fn on(search_path: &OsStr, distrusted: &[PathBuf]) -> Self {
        let real = |folder: &PathBuf| folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let distrusted: Vec<_> = distrusted.iter().map(real).collect();
        let is_safe =
            |folder: &PathBuf| folder.is_absolute() && !leads_through(folder, &distrusted);
        let folders = env::split_paths(search_path).filter(is_safe).collect();
        Self { distrusted, folders }
    }

    /// Looks in the folders under `/usr` before the others.
    #[must_use]
    pub fn system_first(mut self) -> Self {
        self.folders.sort_by_key(|folder| !folder.starts_with("/usr"));
        self
    }

    /// The folders that are searched, as a value for `PATH`.
    pub fn search_path(&self) -> OsString {
        let joined = env::join_paths(&self.folders).ok();
        joined.filter(|path| !path.is_empty()).unwrap_or_else(|| NOWHERE.into())
    }

    /// The program with this name or whole path, unless that leads through a distrusted folder.
    pub fn find(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let name = name.as_ref();
        let top = [PathBuf::from("/")];
        let folders = if Path::new(name).is_absolute() { &top } else { self.folders.as_slice() };
        find_in(name, folders).find(|program| !leads_through(program, &self.distrusted))
    }

    /// A command for the program that [`find`](Self::find) gives. It starts in `/`, and its only
    /// variable is the [search path](Self::search_path).
    pub fn command(&self, name: impl AsRef<OsStr>) -> io::Result<Command> {
        let name = name.as_ref();
        let program = self.find(name).ok_or_else(|| {
            let problem = format!("{name:?} is not installed outside the project");
            io::Error::new(io::ErrorKind::NotFound, problem)
        })?;
        let mut command = command_at(&program)?;
        command.env("PATH", self.search_path());
        Ok(command)
    }

    /// The same, for a program that also needs the user's variables, as a browser does.
    ///
    /// Any of those can name code to load, as `LD_PRELOAD` and `PYTHONPATH` do. So each but `HOME`
    /// loses the entries that lead through a distrusted folder.
    pub fn command_with_variables(&self, name: impl AsRef<OsStr>) -> io::Result<Command> {
        let mut command = self.command(name)?;
        for (name, value) in env::vars_os().filter(|(name, _)| name != "PATH") {
            let kept = if name == "HOME" { Some(value) } else { self.safe_entries(&value) };
            command.envs(kept.map(|value| (name, value)));
        }
        Ok(command)
    }

    /// What is left of a list with colons between its entries. Any other value is one such entry.
    fn safe_entries(&self, value: &OsStr) -> Option<OsString> {
        let entries = value.as_bytes().split(|byte| *byte == b':');
        let kept: Vec<_> = entries.filter(|entry| !self.names_distrusted_path(entry)).collect();
        (!kept.is_empty()).then(|| OsStr::from_bytes(&kept.join(&b':')).to_owned())
    }

    /// Whether `text` is such a path or has one among its words, as `--require=/project/hook.js` does.
    fn names_distrusted_path(&self, text: &[u8]) -> bool {
        let ends_a_word = |byte: &u8| b" \t\n=,;'\"".contains(byte);
        let ends = text.iter().enumerate().filter(|(_, byte)| ends_a_word(byte));
        let starts = [0].into_iter().chain(ends.map(|(position, _)| position + 1));
        let tails = starts.filter_map(|start| text.get(start..)).filter(|it| it.starts_with(b"/"));
        // A path can hold a space, so it is tried to the end of its word and to the end of the text.
        let mut paths = tails.flat_map(|tail| tail.split(ends_a_word).take(1).chain([tail]));
        paths.any(|path| leads_through(Path::new(OsStr::from_bytes(path)), &self.distrusted))
    }
}
