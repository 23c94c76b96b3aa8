//! A client's server in the terms of `sharedos.toml`, which is shared. Its values, its secrets and the
//! paths that only this machine has are set apart, for the personal layer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sharedos_clients::{ServerDefinition, references};
use sharedos_files::is_secret_argument;
use toml_edit::{InlineTable, TableLike, value};

use super::editor::new_list;
use super::registries;
use crate::config::{ServerSettings, Values};

/// Why a server cannot be taken over. It never quotes a value.
type Reason = String;

#[derive(Default)]
pub(super) struct Imported {
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) url: Option<String>,
    env: BTreeMap<String, String>,
    token_env: Option<String>,
    headers: BTreeMap<String, String>,
    /// The user's variables that it gets, or that its headers carry.
    pub(super) variables: BTreeSet<String>,
    /// What goes to the personal layer.
    pub(super) values: Values,
    host: Option<String>,
    /// Where a program fetches itself from.
    pub(super) registries: Vec<&'static str>,
    /// Whether it is started on a folder or a file of the project.
    pub(super) reads_project: bool,
    pub(super) is_unconfined: bool,
}

pub(super) struct Importer<'a> {
    /// The configuration's folder, where a server starts.
    pub(super) folder: &'a Path,
    pub(super) home: &'a Path,
}

impl Importer<'_> {
    pub(super) fn import(&self, server: &ServerDefinition) -> Result<Imported, Reason> {
        match (&server.command, &server.url) {
            (Some(command), _) => self.program(command, server),
            (None, Some(url)) => endpoint(url, &server.headers),
            (None, None) => Err("it has neither a command nor a URL".into()),
        }
    }

    fn program(&self, command: &str, server: &ServerDefinition) -> Result<Imported, Reason> {
        let name = command.rsplit('/').next().unwrap_or(command);
        let command = self.portable_word(command);
        if self.is_personal("", &command) {
            return Err("its command holds a variable, a secret or a path of this machine's".into());
        }
        let mut imported = Imported {
            command: Some(command),
            registries: registries::of_program(name),
            ..Imported::default()
        };
        for (variable, text) in &server.env {
            imported.add_variable(variable, text)?;
        }
        let mut before = "";
        for (number, written) in (1..).zip(&server.args) {
            let mut argument = self.portable_word(written);
            let is_relative = !argument.is_empty() && !argument.starts_with(['/', '~']);
            let is_below = is_relative && !argument.contains("..");
            imported.reads_project |= is_below && self.folder.join(&argument).exists();
            if self.is_personal(before, &argument) {
                argument = imported.set_apart(&format!("ARGUMENT_{number}"), written);
            }
            imported.args.push(argument);
            before = written;
        }
        Ok(imported)
    }

    fn portable_word(&self, word: &str) -> String {
        let word = match word.strip_prefix("${HOME}/") {
            Some(below) => format!("~/{below}"),
            None => word.to_owned(),
        };
        let path = Path::new(&word);
        if path == self.folder {
            ".".to_owned()
        } else if let Ok(below) = path.strip_prefix(self.folder) {
            format!("./{}", below.display())
        } else if let Ok(below) = path.strip_prefix(self.home) {
            format!("~/{}", below.display())
        } else {
            word
        }
    }

    /// Whether a `word` of a command line must stay out of the shared file, and off the record.
    fn is_personal(&self, before: &str, word: &str) -> bool {
        let own_folders = [self.home, self.folder];
        word.contains("${")
            || own_folders.iter().any(|own| word.contains(&*own.to_string_lossy()))
            || is_secret_argument(before, word)
    }
}

fn endpoint(url: &str, headers: &BTreeMap<String, String>) -> Result<Imported, Reason> {
    let Some((scheme @ ("https" | "http"), address)) = url.split_once("://") else {
        return Err("its URL is not http or https".into());
    };
    let (authority, rest) =
        address.split_at(address.find(['/', '?', '#']).unwrap_or(address.len()));
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    if url.contains('\\') || host.contains("${") {
        return Err("its URL does not spell out a host".into());
    }
    let mut imported = Imported { host: Some(host.to_owned()), ..Imported::default() };
    let address = if !login.is_empty() || is_secret_argument("", host) {
        imported.set_apart("ADDRESS", address)
    } else if rest.contains(['?', '#', '$', '@']) || is_secret_argument("", rest) {
        format!("{host}/{}", imported.set_apart("URL_PATH", rest.strip_prefix('/').unwrap_or(rest)))
    } else {
        address.to_owned()
    };
    imported.url = Some(format!("{scheme}://{address}"));

    for (header, text) in headers {
        let variables = references::names(text);
        match (variables.as_slice(), references::without(text).as_str()) {
            ([only], "Bearer ")
                if text.ends_with('}') && header.eq_ignore_ascii_case("authorization") =>
            {
                imported.token_env = Some((*only).to_owned());
            }
            (_, "" | "Bearer " | "Basic " | "token ") => {
                imported.headers.insert(header.clone(), text.clone());
            }
            _ => {
                let name =
                    header.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
                let reference = imported.set_apart(&format!("HEADER_{name}"), text);
                imported.headers.insert(header.clone(), reference);
            }
        }
        imported.variables.extend(variables.into_iter().map(String::from));
    }
    Ok(imported)
}

impl Imported {
    /// Nothing tells a short password from a setting, so only a mere reference is shared.
    fn add_variable(&mut self, name: &str, text: &str) -> Result<(), Reason> {
        if !references::is_name(name) {
            return Err("one of its variables has a name that is not plain".into());
        }
        if text.is_empty() || !references::without(text).is_empty() {
            self.set_apart(name, text);
        } else if text != format!("${{{name}}}") {
            self.env.insert(name.to_owned(), text.to_owned());
        }
        self.variables.extend(references::names(text).into_iter().map(String::from));
        Ok(())
    }

    /// Makes `text` a personal value, and gives what stands for it.
    fn set_apart(&mut self, name: &str, text: &str) -> String {
        self.variables.extend(references::names(text).into_iter().map(String::from));
        self.values.insert(name.to_owned(), text.to_owned());
        format!("${{{name}}}")
    }

    /// Its values for a person to review, as comments, but for those that may be secrets.
    pub(super) fn values_as_comments(&self) -> String {
        let line = |(name, text): (&String, &String)| {
            let is_named_by_us = name.starts_with("ARGUMENT_") || self.url.is_some();
            if is_named_by_us || is_secret_argument(&format!("{name}="), text) {
                format!("# {name} may be a secret, and is not shown. Read it in that file.\n")
            } else {
                format!("# {name} = {text:?}\n")
            }
        };
        self.values.iter().map(line).collect()
    }

    /// Whether it takes the same of the user's variables, under the same names, as `configured`.
    pub(super) fn has_variables_of(&self, configured: &ServerSettings) -> bool {
        let references = |table: &BTreeMap<String, String>| {
            let mut table = table.clone();
            table.retain(|_, text| !references::names(text).is_empty());
            table
        };
        self.token_env == configured.token_env
            && references(&self.env) == references(&configured.env)
            && references(&self.headers) == references(&configured.headers)
    }

    /// Its registries, or the host in its URL.
    pub(super) fn hosts(&self) -> Vec<&str> {
        self.host.as_deref().into_iter().chain(self.registries.iter().copied()).collect()
    }

    pub(super) fn write(&self, table: &mut dyn TableLike) {
        self.write_endpoint(table);
        self.write_program(table);
        if !self.values.is_empty() {
            table.insert("personal", value(new_list(&Vec::from_iter(self.values.keys()))));
        }
    }

    fn write_endpoint(&self, table: &mut dyn TableLike) {
        if let Some(url) = &self.url {
            table.insert("url", value(url));
            if let Some(variable) = &self.token_env {
                table.insert("token_env", value(variable));
            }
            if !self.headers.is_empty() {
                table.insert("headers", value(InlineTable::from_iter(&self.headers)));
            }
        }
    }

    fn write_program(&self, table: &mut dyn TableLike) {
        let Some(command) = &self.command else { return };
        table.insert("command", value(command));
        if !self.args.is_empty() {
            table.insert("args", value(new_list(&self.args)));
        }
        if !self.env.is_empty() {
            table.insert("env", value(InlineTable::from_iter(&self.env)));
        }
        if !self.variables.is_empty() {
            table.insert("pass_env", value(new_list(&Vec::from_iter(&self.variables))));
        }
        if self.is_unconfined {
            table.insert("sandbox", value(false));
        }
    }
}
