//! What a configuration leaves outside the reach of grants and rules.

use std::path::{Path, PathBuf};

use super::own_files::{links_to, place_and_target};
use super::settings::{ServerSettings, Settings};
use crate::warning::Warning;

/// Programs that take packages, settings or tasks from the folder that they are started in.
const PROJECT_RUNNERS: [&str; 16] = [
    "npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "uv", "poetry", "pipenv", "pdm",
    "cargo", "go", "make", "bundle",
];

/// Their names can end in a version.
const INTERPRETERS: [&str; 6] = ["node", "tsx", "python", "ruby", "perl", "php"];

impl ServerSettings {
    fn program_name(&self) -> &str {
        self.command.as_deref().and_then(|command| command.rsplit('/').next()).unwrap_or_default()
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

    fn takes_code_from_its_folder(&self) -> bool {
        // The script may be a folder, or yet to be built.
        let script = self.args.iter().find(|argument| !argument.starts_with('-'));
        let is_script_below =
            script.is_some_and(|it| !it.starts_with('/') && !it.starts_with(".."));
        let name = self.program_name();
        let is_interpreter = INTERPRETERS.iter().any(|known| name.starts_with(known));
        PROJECT_RUNNERS.contains(&name)
            || self.is_python_without_script()
            || (is_interpreter && is_script_below)
    }
}

impl Settings {
    /// What the operator should know before trusting it.
    pub(crate) fn exposures(&self) -> Vec<Warning> {
        let unconfined = self.unconfined_servers().map(|name| Warning::Unconfined(name.to_owned()));
        let direct = self.sandbox.direct.iter().cloned().map(Warning::DirectFolder);
        unconfined.chain(direct).collect()
    }

    /// Each server that takes code from a file or folder under the root, with that place.
    pub(crate) fn servers_under_root(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let with_file = |(name, server): (&String, _)| Some((name.clone(), self.own_code(server)?));
        self.servers.iter().filter_map(with_file)
    }

    /// Any argument that names a file may be the server's script.
    fn own_code(&self, server: &ServerSettings) -> Option<PathBuf> {
        let root = self.root.as_ref()?;
        let command = server.command.as_ref()?;
        // A program that is yet to be built counts too.
        let program = if command.contains('/') {
            Some(self.folder().join(command))
        } else {
            self.find_on_path(command, server)
        };
        let values = server.args.iter().map(|argument| match argument.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => argument,
        });
        let scripts = values.map(|value| self.folder().join(value)).filter(|path| path.is_file());
        let own_file = program.into_iter().chain(scripts).find_map(|path| place_under(root, &path));
        let folder = || self.under_root(self.folder()).unwrap_or_else(|| root.clone());
        own_file.or_else(|| server.takes_code_from_its_folder().then(folder))
    }

    fn find_on_path(&self, command: &str, server: &ServerSettings) -> Option<PathBuf> {
        let own_path = server.env.get("PATH").map(Into::into);
        let search_path = own_path.or_else(|| std::env::var_os("PATH"))?;
        std::env::split_paths(&search_path)
            .map(|folder| self.folder().join(folder).join(command))
            .find(|candidate| candidate.is_file())
    }
}

/// Where `path`, or a link on the way to it, lies under `root`.
fn place_under(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut places = Vec::from(place_and_target(path));
    places.extend(links_to(vec![path.to_owned()]));
    places.into_iter().find(|place| place.starts_with(root))
}
