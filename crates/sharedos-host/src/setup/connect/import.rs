//! A client's server in the terms of `sharedos.toml`, which is shared: so with no secret in it, and
//! no path into one user's home.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sharedos_clients::{ServerDefinition, references};
use toml_edit::{InlineTable, TableLike, value};

use super::editor::new_list;
use super::registries;

/// Parts of a name that say that its value is a secret.
const SECRET_NAMES: [&str; 8] =
    ["key", "token", "secret", "pass", "pwd", "auth", "credential", "bearer"];
/// A run of letters and digits that is this long is no word.
const SHORTEST_RANDOM_RUN: usize = 16;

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
    /// Those among them whose values the client's settings spell out.
    pub(super) not_copied: Vec<String>,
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
    pub(super) is_from_repository: bool,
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
        let mut imported = Imported {
            command: Some(self.portable_word(command)?),
            registries: registries::of_program(name),
            ..Imported::default()
        };
        for argument in &server.args {
            let argument = self.portable_word(argument)?;
            let is_relative = !argument.is_empty() && !argument.starts_with(['/', '~']);
            let is_below = is_relative && !argument.contains("..");
            imported.reads_project |= is_below && self.folder.join(&argument).exists();
            imported.args.push(argument);
        }
        if has_secret_option(&imported.args) {
            return Err("one of its options seems to take a secret; pass that in a variable".into());
        }
        for (variable, text) in &server.env {
            self.add_variable(&mut imported, variable, text)?;
        }
        Ok(imported)
    }

    /// A word of a command line, which goes on the record as well as into the file.
    fn portable_word(&self, word: &str) -> Result<String, Reason> {
        let word = match word.strip_prefix("${HOME}/") {
            Some(below) => format!("~/{below}"),
            None => word.to_owned(),
        };
        let path = Path::new(&word);
        let portable = if path == self.folder {
            ".".to_owned()
        } else if let Ok(below) = path.strip_prefix(self.folder) {
            format!("./{}", below.display())
        } else if let Ok(below) = path.strip_prefix(self.home) {
            format!("~/{}", below.display())
        } else {
            word
        };
        if portable.contains("${") {
            Err("its command line holds a variable, which only `env` can pass on".into())
        } else if self.names_own_folder(&portable) {
            Err("its command line holds a path that only this machine has".into())
        } else if seems_secret(&portable) {
            Err("its command line seems to hold a secret; pass that in a variable".into())
        } else {
            Ok(portable)
        }
    }

    fn names_own_folder(&self, text: &str) -> bool {
        [self.home, self.folder].iter().any(|own| text.contains(&*own.to_string_lossy()))
    }

    fn add_variable(&self, imported: &mut Imported, name: &str, text: &str) -> Result<(), Reason> {
        if !references::is_name(name) {
            return Err("one of its variables has a name that is not plain".into());
        }
        let referenced = references::names(text);
        let literal = references::without(text);
        if text == format!("${{{name}}}") {
            imported.variables.insert(name.to_owned());
        } else if self.may_copy(name, &literal) {
            imported.variables.extend(referenced.into_iter().map(String::from));
            imported.env.insert(name.to_owned(), text.to_owned());
        } else {
            imported.variables.insert(name.to_owned());
            imported.not_copied.push(name.to_owned());
        }
        Ok(())
    }

    /// Nothing tells a short password from a setting, so of the user's own values hardly any is copied.
    fn may_copy(&self, name: &str, literal: &str) -> bool {
        if matches!(literal.trim(), "" | "0" | "1" | "true" | "false" | "Bearer") {
            return true;
        }
        self.is_from_repository
            && !is_secret_name(name)
            && !seems_secret(literal)
            && !self.names_own_folder(literal)
    }
}

fn endpoint(url: &str, headers: &BTreeMap<String, String>) -> Result<Imported, Reason> {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err("its URL is not http or https".into());
    }
    if url.contains("${") {
        return Err("its URL holds a variable".into());
    }
    if url.contains(['?', '#', '@', '\\']) || seems_secret(url) {
        return Err("its URL may hold a secret".into());
    }
    let mut imported = Imported { url: Some(url.to_owned()), ..Imported::default() };
    for (header, text) in headers {
        let variables = references::names(text);
        let scheme = references::without(text);
        if variables.is_empty()
            || !scheme.trim().bytes().all(|it| it.is_ascii_alphabetic())
            || scheme.len() > 8
        {
            return Err("one of its headers may hold a secret; write its value as `${NAME}`".into());
        }
        match variables.as_slice() {
            [only]
                if scheme == "Bearer "
                    && text.ends_with('}')
                    && header.eq_ignore_ascii_case("authorization") =>
            {
                imported.token_env = Some((*only).to_owned());
            }
            _ => _ = imported.headers.insert(header.clone(), text.clone()),
        }
        imported.variables.extend(variables.into_iter().map(String::from));
    }
    Ok(imported)
}

impl Imported {
    /// Its registries, or the host in its URL.
    pub(super) fn hosts(&self) -> Vec<&str> {
        let host = self.url.iter().filter_map(|url| url.split('/').nth(2));
        host.chain(self.registries.iter().copied()).collect()
    }

    pub(super) fn write(&self, table: &mut dyn TableLike) {
        if let Some(url) = &self.url {
            table.insert("url", value(url));
            if let Some(variable) = &self.token_env {
                table.insert("token_env", value(variable));
            }
            if !self.headers.is_empty() {
                table.insert("headers", value(InlineTable::from_iter(&self.headers)));
            }
        }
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

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_NAMES.iter().any(|part| name.contains(part))
}

/// Such as `--api-key VALUE`, `--token=VALUE`, `TOKEN=VALUE` or `Authorization: VALUE`.
fn has_secret_option(arguments: &[String]) -> bool {
    let mut words = arguments.iter().flat_map(|argument| argument.split_whitespace()).peekable();
    while let Some(word) = words.next() {
        let is_value_next = words.peek().is_some_and(|next| !next.starts_with('-'));
        let names_secret = match word.rsplit_once(['=', ':']) {
            Some((name, _)) => is_secret_name(name),
            None => word.starts_with('-') && is_value_next && is_secret_name(word),
        };
        if names_secret {
            return true;
        }
    }
    false
}

/// Whether it has `user:password@`, a UUID, or a word of letters and digits that nobody would say.
fn seems_secret(text: &str) -> bool {
    let address = text.split_once("://").map_or(text, |(_, rest)| rest);
    let user = address.split('/').next().and_then(|authority| authority.rsplit_once('@'));
    let has_password = user.is_some_and(|(user, _)| user.contains(':') && !user.ends_with(':'));

    let kinds = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    let is_mixed = !text.contains('/') && kinds.iter().all(|is| text.chars().any(|it| is(&it)));

    let is_random = |run: &str| {
        run.len() >= SHORTEST_RANDOM_RUN && run.contains(|letter: char| letter.is_ascii_digit())
    };
    let mut runs = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut hex_runs = text.split(|letter: char| !letter.is_ascii_hexdigit() && letter != '-');
    has_password || is_mixed || runs.any(is_random) || hex_runs.any(|run| run.len() >= 32)
}
