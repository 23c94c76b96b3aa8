//! From the text of a configuration to its settings and rules.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sharedos_admin::input::{length_of_time, parse_duration};
use sharedos_admin::lookup::nearest;
use sharedos_admin::{Error, Result, user_name};
use sharedos_clients::references;
use sharedos_mcp::Gateway;
use sharedos_policy::{DenyRule, DenyRules, LabelRule, Words};
use sharedos_ports::limits::MAX_WAIT_SECONDS;
use sharedos_ports::{Address, NamespaceId};
use toml::Spanned;

use super::built_in::NAMESPACES_OF_THE_SANDBOX;
use super::clients::ClientSettings;
use super::command_line::CommandLine;
use super::journal::{UndoSettings, UndoTable};
use super::personal::Personal;
use super::remotes::RemoteTable;
use super::rules::WrittenRules;
use super::sandbox::{SandboxSettings, SandboxTable, readable_paths};
use super::secrets::SecretTable;
use super::settings::{ServerSettings, Settings, Storage};
use super::standing::{GrantTable, StandingGrant, standing_grants};
use crate::config::paths::with_home;
use crate::config::state::{DefaultStore, StateFolder};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    owner: Option<Spanned<String>>,
    actor: Option<Spanned<String>>,
    tenant: Option<Spanned<String>>,
    store: Option<String>,
    approval_wait: Option<Spanned<String>>,
    notify: Option<Spanned<Words>>,
    files: Option<FilesTable>,
    sandbox: Option<Spanned<SandboxTable>>,
    undo: Option<Spanned<UndoTable>>,
    #[serde(default)]
    servers: BTreeMap<Spanned<String>, ServerSettings>,
    #[serde(default)]
    clients: BTreeMap<Spanned<String>, ClientSettings>,
    #[serde(default)]
    secrets: BTreeMap<Spanned<String>, SecretTable>,
    #[serde(default)]
    remotes: BTreeMap<Spanned<String>, RemoteTable>,
    #[serde(default)]
    deny: Vec<Spanned<DenyRule>>,
    #[serde(default)]
    label: Vec<Spanned<LabelRule>>,
    #[serde(default)]
    grant: Vec<Spanned<GrantTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FilesTable {
    root: Spanned<String>,
}

/// What the meaning of a configuration depends on, besides its text.
#[derive(Debug, Clone)]
pub(crate) struct Environment {
    pub(crate) state: StateFolder,
    /// The store to use in place of the configured one.
    pub(crate) store_override: Option<String>,
}

/// What was settled when a configuration was trusted. Whatever is left out is worked out anew.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settled {
    /// Where the root was. It may be gone by now.
    pub(crate) root: Option<PathBuf>,
    pub(crate) default_store: Option<DefaultStore>,
    /// For a linked worktree, the same file in the main checkout.
    pub(crate) main_file: Option<PathBuf>,
    /// The text of the personal layer.
    pub(crate) personal: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) text: String,
    pub(crate) settings: Settings,
    pub(crate) rules: DenyRules,
    /// Those of the personal layer too.
    pub(crate) standing: Vec<StandingGrant>,
    pub(crate) personal: Personal,
    /// Who acts when a command names nobody.
    pub(crate) actor: Option<Address>,
    pub(crate) default_store: DefaultStore,
    written_rules: Vec<Spanned<DenyRule>>,
    written_labels: Vec<Spanned<LabelRule>>,
}

impl Config {
    pub(crate) fn parse(
        file: &Path,
        text: String,
        environment: &Environment,
        settled: Settled,
    ) -> Result<Self> {
        let mistake_in = |value: &Spanned<String>, problem: &dyn Display| {
            Error::at_line(file, &text, value.span().start, problem)
        };
        let written: Written = toml::from_str(&text).map_err(|error| {
            let offset = error.span().unwrap_or_default().start;
            Error::at_line(file, &text, offset, with_nearest_key(error.message()))
        })?;
        let folder = file.parent().unwrap_or(file);

        let address = |name: &Spanned<String>| {
            name.get_ref().trim().parse::<Address>().map_err(|error| mistake_in(name, &error))
        };
        let owner = written.owner.as_ref().map_or_else(default_owner, address)?;
        let actor = written.actor.as_ref().map(address).transpose()?;
        let mut standing = standing_grants(&written.grant, &owner)
            .map_err(|(offset, problem)| Error::at_line(file, &text, offset, problem))?;
        let tenant = match &written.tenant {
            Some(tenant) => {
                let parsed = tenant.get_ref().trim().parse::<NamespaceId>();
                parsed.map_err(|error| mistake_in(tenant, &error))?
            }
            None => NamespaceId::literal("default"),
        };

        let main_file = settled.main_file.unwrap_or_else(|| file.to_owned());
        let main_folder = main_file.parent().unwrap_or(&main_file);
        let default_store = settled
            .default_store
            .unwrap_or_else(|| DefaultStore::choose(main_folder, written.store.as_deref()));
        let store = match (&environment.store_override, &written.store) {
            (Some(store), _) => Storage::parse(&std::env::current_dir()?, store),
            (None, Some(store)) => Storage::parse(main_folder, store),
            (None, None) => Ok(Storage::File(default_store.path(&main_file, &environment.state)?)),
        };
        let store = store.map_err(|problem| {
            Error::invalid(format!("{}: the store cannot be used: {problem}", file.display()))
        })?;

        let root = match (settled.root, &written.files) {
            (None, Some(FilesTable { root })) => {
                let found = real_folder(folder, root.get_ref()).map_err(|problem| {
                    let name = root.get_ref();
                    mistake_in(root, &format!("the root {name:?} cannot be used: {problem}"))
                })?;
                Some(found)
            }
            (known_root, _) => known_root,
        };

        let approval_wait = match &written.approval_wait {
            Some(wait) => length_of_time(wait.get_ref())
                .filter(|wait| wait.as_secs_f64() <= f64::from(MAX_WAIT_SECONDS))
                .ok_or_else(|| {
                    mistake_in(wait, &"write `approval_wait` as a time from 0s to 5m")
                })?,
            None => Gateway::DEFAULT_APPROVAL_WAIT,
        };

        let notify = written.notify.as_ref().map(|words| {
            CommandLine::written_in(folder, words.get_ref().as_slice())
                .map_err(|problem| Error::at_line(file, &text, words.span().start, problem))
        });

        let mut settings = Settings {
            file: file.to_owned(),
            main_file,
            owner,
            tenant,
            store,
            root,
            approval_wait,
            notify: notify.transpose()?,
            servers: BTreeMap::new(),
            clients: BTreeMap::new(),
            secrets: BTreeMap::new(),
            remotes: BTreeMap::new(),
            sandbox: SandboxSettings::default(),
            undo: UndoSettings::default(),
            state: environment.state.clone(),
        };
        if let Some(table) = written.undo {
            let start = table.span().start;
            let resolved =
                table.into_inner().resolve(settings.main_file.parent().unwrap_or(folder));
            settings.undo =
                resolved.map_err(|problem| Error::at_line(file, &text, start, problem))?;
        }
        if let Some(table) = written.sandbox {
            let start = table.span().start;
            let resolved = table.into_inner().resolve(&settings);
            settings.sandbox =
                resolved.map_err(|problem| Error::at_line(file, &text, start, problem))?;
        }
        let names: Vec<_> = written.servers.keys().map(|name| name.get_ref().clone()).collect();
        for (name, mut server) in written.servers {
            check_server(&settings, name.get_ref(), &server, &names)
                .map_err(|problem| mistake_in(&name, &problem))?;
            server.read = readable_paths(folder, &server.read)
                .map_err(|problem| mistake_in(&name, &problem))?;
            for word in server.command.iter_mut().chain(&mut server.args) {
                *word = with_home(word);
            }
            settings.servers.insert(name.into_inner(), server);
        }
        for (name, client) in written.clients {
            client.check(name.get_ref()).map_err(|problem| mistake_in(&name, &problem))?;
            settings.clients.insert(name.into_inner(), client);
        }
        for (name, table) in written.secrets {
            let secret = check_name("secret", name.get_ref())
                .and_then(|()| table.resolve(folder, &settings.secrets));
            let secret = secret.map_err(|problem| mistake_in(&name, &problem))?;
            settings.secrets.insert(name.into_inner(), secret);
        }
        for (name, table) in written.remotes {
            let remote = check_name("remote", name.get_ref()).and_then(|()| table.resolve());
            let remote = remote.map_err(|problem| mistake_in(&name, &problem))?;
            settings.remotes.insert(name.into_inner(), remote);
        }
        let Written { deny, label, .. } = written;
        let personal = match settled.personal {
            Some(text) => text,
            None => Personal::read(&settings.state, &settings.main_file)?,
        };
        let personal = Personal::parse(personal, &settings)?;
        for (name, server) in &mut settings.servers {
            server.values = personal.values_of(name);
        }
        let mut meanings: HashSet<_> = standing.iter().map(|grant| grant.meaning).collect();
        standing.extend(personal.grants.iter().filter(|it| meanings.insert(it.meaning)).cloned());

        let shared =
            WrittenRules { settings: &settings, file, text: &text, rules: &deny, labels: &label };
        let rules = shared.compile(&personal.rules(&settings))?;
        shared.check_all_names()?;
        Ok(Self {
            text,
            settings,
            rules,
            standing,
            personal,
            actor,
            default_store,
            written_rules: deny,
            written_labels: label,
        })
    }

    /// A mistake in the table of `grant`.
    pub(crate) fn mistake_in(&self, grant: &StandingGrant, problem: impl Display) -> Error {
        if grant.is_personal {
            self.personal.mistake_at(grant.offset, problem)
        } else {
            Error::at_line(&self.settings.file, &self.text, grant.offset, problem)
        }
    }

    /// Fails if a rule that the person wrote names something that does not exist.
    pub(crate) fn check_personal_rules(&self) -> Result {
        self.personal.checked_rules(&self.settings).check_all_names()
    }

    /// Checks the rules that name a tool of `server` against the `tools` that it has.
    pub(crate) fn check_server_tools(&self, server: &str, tools: &[String]) -> Result {
        let Self { settings, text, written_rules, written_labels, .. } = self;
        let file = &settings.file;
        WrittenRules { settings, file, text, rules: written_rules, labels: written_labels }
            .check_server_tools(server, tools)?;
        self.personal.checked_rules(settings).check_server_tools(server, tools)
    }
}

fn default_owner() -> Result<Address> {
    format!("human:{}", user_name()).parse().map_err(|error| {
        Error::invalid(format!("your login cannot be the owner ({error}); set `owner`"))
    })
}

/// serde quotes an unknown key and then those that it expected. This adds the nearest of them.
pub(super) fn with_nearest_key(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    if message.starts_with("unknown field")
        && let Some((typed, expected)) = quoted.split_first()
        && let Some(nearest) = nearest(typed, expected)
    {
        return format!("{message}; the nearest is `{nearest}`");
    }
    message.to_owned()
}

fn relative_to(folder: &Path, path: &str) -> Result<PathBuf> {
    let path = path.trim();
    if path.is_empty() {
        return Err(Error::invalid("it is empty"));
    }
    if path.starts_with('~') {
        return Err(Error::invalid("`~` is not expanded; write the whole path"));
    }
    Ok(folder.join(path))
}

fn real_folder(folder: &Path, path: &str) -> Result<PathBuf> {
    // The final dot makes it fail for a file.
    Ok(relative_to(folder, path)?.join(".").canonicalize()?)
}

impl Storage {
    /// A URL, or a path from `folder`.
    pub(crate) fn parse(folder: &Path, store: &str) -> Result<Self> {
        match store.trim().split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Url(store.trim().to_owned())),
            Some(_) => Err(Error::invalid("write the path of a file, or a postgres:// URL")),
            None => relative_to(folder, store).map(Self::File),
        }
    }
}

pub(crate) fn check_name(what: &str, name: &str) -> Result {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.len() > 64 || !name.starts_with(char::is_alphanumeric) || !name.bytes().all(is_plain) {
        return Err(Error::invalid(format!(
            "name the {what} {name:?} with up to 64 letters, digits and dashes"
        )));
    }
    Ok(())
}

fn check_server(
    settings: &Settings,
    name: &str,
    server: &ServerSettings,
    all_names: &[String],
) -> Result {
    if NAMESPACES_OF_THE_SANDBOX.contains(&name) {
        return Err(Error::invalid(format!(
            "the name {name:?} belongs to the sandbox; rename the server here and in the rules, \
             run `sharedos trust`, then revoke each grant on {name}:/ and issue it on the new name"
        )));
    }
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_taken = [sharedos_files::NAMESPACE, "messages", "sharedos"].contains(&name);
    if !(1..=32).contains(&name.len()) || !name.bytes().all(is_plain) || is_taken {
        return Err(Error::invalid(format!(
            "name the server {name:?} with up to 32 of a-z, 0-9 and -; \
             files, messages and sharedos are taken"
        )));
    }

    let has_program_options = !server.args.is_empty()
        || !server.env.is_empty()
        || !server.pass_env.is_empty()
        || server.sandbox.is_some()
        || !server.read.is_empty();
    let is_one_or_the_other = match (&server.command, &server.url) {
        (Some(_), None) => server.token_env.is_none() && server.headers.is_empty(),
        (None, Some(url)) => {
            !has_program_options && (url.starts_with("https://") || url.starts_with("http://"))
        }
        _ => false,
    };
    if !is_one_or_the_other {
        return Err(Error::invalid(
            "a server has a `command` (with args, env, pass_env, sandbox, read) \
             or an http(s) `url` (with token_env, headers, oauth)",
        ));
    }

    if let Some(oauth) = &server.oauth {
        if !server.may_log_in() {
            return Err(Error::invalid(
                "`oauth` is for a server with a `url`, and with no `token_env` or header `authorization`",
            ));
        }
        if oauth
            .client_secret_env
            .as_ref()
            .is_some_and(|name| !references::is_name(name) || oauth.client_id.is_none())
        {
            return Err(Error::invalid(
                "`client_secret_env` takes the name of a variable, and needs a `client_id`",
            ));
        }
    }

    let is_the_gateways = |header: &&String| {
        let header = header.trim().to_ascii_lowercase();
        header.starts_with("mcp-")
            || ["accept", "content-length", "content-type"].contains(&header.as_str())
            || (header == "authorization" && server.token_env.is_some())
    };
    if let Some(header) = server.headers.keys().find(is_the_gateways) {
        return Err(Error::invalid(format!(
            "the gateway sets the header {header:?} itself; remove it"
        )));
    }

    if let Some(name) = server.personal.iter().find(|name| !references::is_name(name)) {
        return Err(Error::invalid(format!(
            "`personal` lists names, and {name:?} is none; the values go in your personal layer"
        )));
    }
    if server.sandbox == Some(false) && !server.read.is_empty() {
        return Err(Error::invalid(
            "with `sandbox = false` a server reads all that you can; remove that or `read`",
        ));
    }
    if let Some(timeout) = &server.timeout {
        parse_duration(timeout)?;
    }
    server.bindings().try_for_each(|binding| binding.check(settings, all_names))
}
