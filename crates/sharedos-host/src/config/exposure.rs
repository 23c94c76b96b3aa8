//! What a configuration leaves outside the reach of grants and rules.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use sharedos_admin::{Error, Result};

use super::command_line::CommandLine;
use super::secrets::Source;
use super::settings::{ServerSettings, Settings};
use crate::warning::Warning;

impl Settings {
    /// What the operator should know before trusting it.
    pub(crate) fn exposures(&self) -> Vec<Warning> {
        let unconfined = self.unconfined_servers().map(|name| Warning::Unconfined(name.to_owned()));
        let direct = self.sandbox.direct.iter().cloned().map(Warning::DirectFolder);
        let of_clients = self.clients.values().flat_map(|client| client.pass_env.iter().flatten());
        let of_servers = self
            .servers
            .values()
            .filter(|it| it.sandbox != Some(false))
            .flat_map(|it| &it.pass_env);
        let passed: Vec<_> =
            self.sandbox.pass_env.iter().chain(of_clients).chain(of_servers).collect();
        let still_passed = self.secrets.values().filter_map(|secret| match &secret.source {
            Source::Variable(name) if passed.contains(&name) => {
                Some(Warning::SecretIsPassed(name.clone()))
            }
            _ => None,
        });
        unconfined.chain(direct).chain(still_passed).collect()
    }

    /// Each server that takes code from a file or folder under the root, with its path.
    pub(crate) fn servers_under_root(&self) -> impl Iterator<Item = (String, PathBuf)> {
        self.servers.iter().filter_map(|(name, server)| {
            Some((name.clone(), self.code_under(self.root.as_ref()?, server)?))
        })
    }

    /// Whether a server, or a program that is run for the owner, takes code from under `area`.
    pub(crate) fn starts_code_under(&self, area: &Path) -> bool {
        self.servers.values().any(|server| self.code_under(area, server).is_some())
            || self
                .owners_programs()
                .any(|(_, line)| line.file_under(area, &search_path()).is_some())
    }

    /// The program to notify and those that give secrets, each after its key.
    fn owners_programs(&self) -> impl Iterator<Item = (&'static str, &CommandLine)> {
        let sources = self.secrets.values().filter_map(|secret| match &secret.source {
            Source::Command(line) => Some(("a secret's `command`", line)),
            Source::Variable(_) => None,
        });
        self.notify.iter().map(|line| ("`notify`", line)).chain(sources)
    }

    /// Fails if an agent could rewrite one of those, as `search_path` finds it.
    pub(crate) fn check_owners_programs(&self, search_path: &OsString) -> Result {
        for (key, line) in self.owners_programs() {
            if let Some(file) =
                self.root.as_ref().and_then(|root| line.file_under(root, search_path))
            {
                return Err(Error::invalid(format!(
                    "{key} runs unconfined, and an agent could change {}; \
                     move that out of the file root",
                    file.display()
                )));
            }
        }
        Ok(())
    }

    /// A command for one of those, with the owner's variables.
    pub(crate) fn owners_command(&self, line: &CommandLine) -> Result<Command> {
        let programs = self.programs();
        self.check_owners_programs(&programs.search_path())?;
        let mut words = line.words().into_iter();
        let mut command = programs.command_with_variables(words.next().unwrap_or_default())?;
        command.args(words);
        Ok(command)
    }

    /// Why an unconfined server is not started, if its bare name leads only to an agent's folders.
    pub(crate) fn planted_program(&self, server: &ServerSettings) -> Option<String> {
        let name = server.command.as_ref().filter(|command| !command.contains('/'))?;
        let is_looked_up = server.sandbox == Some(false)
            && !server.env.contains_key("PATH")
            && !server.values.contains_key("PATH");
        if !is_looked_up {
            return None;
        }
        let first_on = |path| sharedos_exec::find_in(name, std::env::split_paths(path)).next();
        let (safe_path, whole_path) = (self.programs().search_path(), search_path());
        // What is on the safe path can still be a link into the project.
        let file = first_on(&safe_path).or_else(|| first_on(&whole_path))?;
        self.programs().find(&file).filter(|_| file.is_absolute()).is_none().then(|| {
            format!(
                "an agent could have written {}; to run it all the same, \
                 give that path as the server's `command` and run `sharedos trust`",
                file.display()
            )
        })
    }

    fn code_under(&self, area: &Path, server: &ServerSettings) -> Option<PathBuf> {
        let line = server.command_line(self.folder())?;
        let search_path = server
            .values
            .get("PATH")
            .or(server.env.get("PATH"))
            .map_or_else(search_path, OsString::from);
        // A confined server starts in the root unless the configuration lies under that.
        let folder = if self.folder().starts_with(area) { self.folder() } else { area };
        let own_file = line.file_under(area, &search_path);
        own_file.or_else(|| line.takes_code_from_its_folder().then(|| folder.to_owned()))
    }
}

pub(crate) fn search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}
