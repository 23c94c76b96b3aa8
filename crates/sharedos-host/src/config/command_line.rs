//! A program that the configuration names, and where it takes its code from.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use sharedos_admin::{Error, Result};

use super::paths::{join_plainly, path_under};
use crate::config::paths::with_home;

/// Programs that take packages, settings or tasks from the folder that they are started in.
const PROJECT_RUNNERS: [&str; 16] = [
    "npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "uv", "poetry", "pipenv", "pdm",
    "cargo", "go", "make", "bundle",
];

/// Their names can end in a version.
const INTERPRETERS: [&str; 6] = ["node", "tsx", "python", "ruby", "perl", "php"];

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];

#[derive(Clone, PartialEq)]
pub(crate) struct CommandLine {
    /// The configuration's folder, which relative paths start from.
    folder: PathBuf,
    command: String,
    args: Vec<String>,
}

impl CommandLine {
    pub(super) fn new(folder: &Path, command: &str, args: Vec<String>) -> Self {
        Self { folder: folder.to_owned(), command: command.to_owned(), args }
    }

    /// A program, followed by its arguments.
    pub(super) fn written_in(folder: &Path, words: &[String]) -> Result<Self> {
        match words.split_first() {
            Some((command, args)) if !command.trim().is_empty() => {
                let args = args.iter().map(|word| with_home(word)).collect();
                Ok(Self::new(folder, &with_home(command.trim()), args))
            }
            _ => Err(Error::invalid("name a program, or list one with its arguments")),
        }
    }

    pub(crate) fn words(&self) -> Vec<OsString> {
        let program = if self.command.contains('/') {
            join_plainly(&self.folder, self.command.as_ref()).into_os_string()
        } else {
            self.command.clone().into()
        };
        [program].into_iter().chain(self.args.iter().map(OsString::from)).collect()
    }

    fn program_name(&self) -> &str {
        self.command.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is Python with no script, which imports from its working folder first.
    pub(crate) fn is_python_without_script(&self) -> bool {
        let mut options = self.args.iter().take_while(|argument| !argument.ends_with(".py"));
        // Short options can be run together, as in `-um`.
        let names_code = |option: &String| {
            option.starts_with('-') && !option.starts_with("--") && option.contains(['m', 'c'])
        };
        self.program_name().starts_with("python") && options.any(names_code)
    }

    pub(super) fn takes_code_from_its_folder(&self) -> bool {
        // The script may be a folder, or yet to be built.
        let script = self.args.iter().find(|argument| !argument.starts_with('-'));
        let is_script_below =
            script.is_some_and(|it| !it.starts_with('/') && !it.starts_with(".."));
        let name = self.program_name();
        let is_interpreter = INTERPRETERS.iter().any(|known| name.starts_with(known));
        let names_a_runner = || self.words_in_arguments().any(|it| PROJECT_RUNNERS.contains(&it));
        PROJECT_RUNNERS.contains(&name)
            || (SHELLS.contains(&name) && names_a_runner())
            || self.is_python_without_script()
            || (is_interpreter && is_script_below)
    }

    /// An argument may be a command line itself, as after `sh -c`.
    fn words_in_arguments(&self) -> impl Iterator<Item = &str> {
        let ends_a_word = |letter: char| letter.is_whitespace() || "=;&|<>()'\"`".contains(letter);
        self.args.iter().flat_map(move |argument| argument.split(ends_a_word))
    }

    /// Where its program lies under `area`, or else a file among its arguments, which may be a script.
    pub(crate) fn file_under(&self, area: &Path, search_path: &OsStr) -> Option<PathBuf> {
        // A program that is yet to be built counts too.
        let program = if self.command.contains('/') {
            Some(self.folder.join(&self.command))
        } else {
            let folders = std::env::split_paths(search_path).map(|it| self.folder.join(it));
            sharedos_exec::find_in(&self.command, folders).next()
        };
        let values = self.args.iter().map(|argument| match argument.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => argument,
        });
        let values = values.chain(self.words_in_arguments());
        let scripts = values.map(|value| self.folder.join(value)).filter(|path| path.is_file());
        program.into_iter().chain(scripts).find_map(|path| path_under(area, &path))
    }
}
