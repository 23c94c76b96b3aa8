//! What a configuration says, apart from its rules.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use sharedos_admin::Result;
use sharedos_clients::references;
use sharedos_exec::Programs;
use sharedos_files::journal::OuterRepository;
use sharedos_policy::Words;
use sharedos_ports::{Address, NamespaceId};
use sharedos_sandbox::outer_repository;

use super::binding::Binding;
use super::clients::ClientSettings;
use super::command_line::CommandLine;
use super::journal::UndoSettings;
use super::personal::Values;
use super::remotes::RemoteSettings;
use super::sandbox::SandboxSettings;
use super::secrets::SecretSettings;
use super::variables::{self, variables_from};
use crate::config::state::StateFolder;

/// All of a configuration but its rules. A running process cannot take up a change to these.
#[derive(Clone, PartialEq)]
pub struct Settings {
    /// The configuration's own file.
    pub file: PathBuf,
    /// The same, or for a linked worktree the file of the main checkout, whose store it shares.
    pub(crate) main_file: PathBuf,
    /// Who issues grants and answers requests.
    pub owner: Address,
    /// The namespace of all its grants and events.
    pub tenant: NamespaceId,
    /// Where those are kept.
    pub store: Storage,
    /// The folder that the file tools serve, with no link in its path.
    pub root: Option<PathBuf>,
    /// For how long the gateway holds a call that waits for approval.
    pub approval_wait: Duration,
    /// What to start for each new request.
    pub(crate) notify: Option<CommandLine>,
    pub(crate) servers: BTreeMap<String, ServerSettings>,
    /// By the name of each one's program.
    pub(crate) clients: BTreeMap<String, ClientSettings>,
    pub(crate) secrets: BTreeMap<String, SecretSettings>,
    pub(crate) remotes: BTreeMap<String, RemoteSettings>,
    pub(crate) sandbox: SandboxSettings,
    pub(crate) undo: UndoSettings,
    pub(crate) state: StateFolder,
}

impl Settings {
    /// The names of all the servers.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// The name and the URL of each git remote. No URL holds a credential.
    pub fn remotes(&self) -> impl Iterator<Item = (&str, String)> {
        self.remotes.iter().map(|(name, remote)| (name.as_str(), remote.url.to_string()))
    }

    /// The servers whose programs run as the user, with no sandbox around them.
    pub fn unconfined_servers(&self) -> impl Iterator<Item = &str> {
        let unconfined = self.servers.iter().filter(|(_, server)| server.sandbox == Some(false));
        unconfined.map(|(name, _)| name.as_str())
    }

    /// The servers that are reached by a URL.
    pub fn remote_servers(&self) -> impl Iterator<Item = &str> {
        self.servers
            .iter()
            .filter(|(_, server)| server.url.is_some())
            .map(|(name, _)| name.as_str())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// `path` with its links followed, if that is the root or below it.
    pub(crate) fn under_root(&self, path: &Path) -> Option<PathBuf> {
        let root = self.root.as_ref()?;
        path.canonicalize().ok().filter(|real| real.starts_with(root))
    }

    /// Where the home folders of confined programs are. Worktrees share them, as they share labels.
    pub(crate) fn homes(&self) -> Result<PathBuf> {
        self.state.homes(&self.main_file)
    }

    /// The user's programs that no agent of this project can have planted, to run outside the sandbox.
    pub fn programs(&self) -> Programs {
        Programs::outside(&self.agents_folders())
    }

    /// The root's repository, if that lies outside it and is open to the sandbox.
    pub(crate) fn outer_repository(&self) -> Option<OuterRepository> {
        outer_repository(self.root.as_deref()?, self.sandbox.repository.as_deref())
    }

    /// The top of the work tree that the root belongs to, where its `.git` is.
    pub(crate) fn git_top(&self) -> Option<PathBuf> {
        self.outer_repository().map(|it| it.top).or_else(|| self.root.clone())
    }

    /// The folders in which this project's agents may be able to write.
    pub(crate) fn agents_folders(&self) -> Vec<PathBuf> {
        let repository = self.outer_repository().map(|it| it.folder);
        let main_checkout = self.main_file.parent().filter(|_| self.main_file != self.file);
        let folders =
            [self.root.clone(), repository, main_checkout.map(Into::into), self.homes().ok()];
        folders.into_iter().flatten().collect()
    }

    pub(crate) fn has_store_file(&self) -> bool {
        matches!(&self.store, Storage::File(store) if store.exists())
    }
}

/// Leaves out the servers and the sandbox, whose `env` can hold secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("file", &self.file).finish_non_exhaustive()
    }
}

/// An MCP server: a program to start, or a URL.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServerSettings {
    pub(crate) command: Option<String>,
    #[serde(default, deserialize_with = "arguments")]
    pub(crate) args: Vec<String>,
    #[serde(default, deserialize_with = "variables::values")]
    pub(crate) env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "Words::list")]
    pub(crate) pass_env: Vec<String>,
    /// The values that each user must have in their personal layer.
    #[serde(default, deserialize_with = "Words::list")]
    pub(crate) personal: Vec<String>,
    /// What this user's layer has for it.
    #[serde(skip)]
    pub(crate) values: Values,
    /// A program is confined unless this is `false`.
    pub(crate) sandbox: Option<bool>,
    #[serde(default, deserialize_with = "Words::list")]
    pub(crate) read: Vec<PathBuf>,
    pub(crate) url: Option<String>,
    pub(crate) token_env: Option<String>,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) oauth: Option<OAuthTable>,
    pub(crate) timeout: Option<String>,
    pub(crate) requires: Option<BTreeMap<String, Vec<Binding>>>,
}

/// How to log in to a server, where that cannot be found out.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthTable {
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret_env: Option<String>,
    #[serde(default, deserialize_with = "Words::optional")]
    pub(crate) scopes: Option<Vec<String>>,
    pub(crate) callback_port: Option<NonZeroU16>,
}

/// Who a confined server acts as.
pub(crate) fn server_actor(name: &str) -> Result<Address> {
    Ok(format!("service:{name}").parse()?)
}

/// One string with a space in it could be one argument or several.
fn arguments<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Words::deserialize(from)? {
        Words::One(word) if word.contains(char::is_whitespace) => {
            Err(de::Error::custom(r#"write `args` as a list, such as ["--port", "8080"]"#))
        }
        words => Ok(words.as_slice().to_vec()),
    }
}

impl ServerSettings {
    pub(super) fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.requires.iter().flat_map(BTreeMap::values).flatten()
    }

    /// Its variables. In `env`, `${NAME}` stands for one that `pass_env` names.
    pub(crate) fn variables(&self) -> Vec<(OsString, OsString)> {
        variables::variables(&self.pass_env, &self.whole_env())
    }

    fn whole_env(&self) -> Values {
        self.env.clone().into_iter().chain(self.values.clone()).collect()
    }

    /// `text`, in which `${NAME}` stands for a personal value. In that, it stands for a variable.
    pub(crate) fn with_values(&self, text: &str) -> String {
        let variable = |name: &str| {
            let is_given = self.url.is_some() || self.pass_env.iter().any(|passed| passed == name);
            is_given.then(|| std::env::var(name).unwrap_or_default())
        };
        references::expand(text, |name| Some(references::expand(self.values.get(name)?, variable)))
    }

    /// Its arguments that hold a personal value.
    pub(crate) fn secret_arguments(&self) -> impl Iterator<Item = String> {
        self.args.iter().filter_map(|word| Some(self.with_values(word)).filter(|it| it != word))
    }

    /// The personal values that it needs, and this user lacks.
    pub(crate) fn missing_values(&self) -> impl Iterator<Item = &str> {
        self.personal.iter().filter(|name| !self.values.contains_key(*name)).map(String::as_str)
    }

    /// The same for a server that runs unconfined, to which the user's `PATH` is that of `programs`.
    pub(crate) fn unconfined_variables(&self, programs: &Programs) -> Vec<(OsString, OsString)> {
        let mut variables = vec![("PATH".into(), programs.search_path())];
        variables.extend(variables_from(&self.pass_env, &self.whole_env(), |name| match name {
            "PATH" => Some(programs.search_path()),
            _ => std::env::var_os(name),
        }));
        variables
    }

    /// The value that a header or a key of its table gets for the variable `name`.
    pub(crate) fn value_of(&self, name: &str) -> Option<String> {
        match self.values.contains_key(name) {
            true => Some(self.with_values(&format!("${{{name}}}"))),
            false => std::env::var(name).ok(),
        }
    }

    /// Whether it is reached by URL, and the configuration gives it no credential in the place of a login.
    pub(crate) fn may_log_in(&self) -> bool {
        let is_credential = |header: &String| header.trim().eq_ignore_ascii_case("authorization");
        self.url.is_some() && self.token_env.is_none() && !self.headers.keys().any(is_credential)
    }

    /// The user's variables whose values are sent to its URL.
    pub(crate) fn sent_variables(&self) -> impl Iterator<Item = &str> {
        let texts = self.headers.values().chain(self.values.values());
        let texts = texts.filter(|_| self.url.is_some());
        let secret = self.oauth.as_ref().and_then(|oauth| oauth.client_secret_env.as_deref());
        let named = self.token_env.as_deref().into_iter().chain(secret);
        let all = named.chain(texts.flat_map(|text| references::names(text)));
        all.filter(|name| !self.values.contains_key(*name))
    }

    /// The first of [`sent_variables`](Self::sent_variables) that has no value.
    pub(crate) fn unset_variable(&self) -> Option<&str> {
        self.sent_variables().find(|variable| self.value_of(variable).is_none())
    }

    /// Its program and arguments, if it has a `command`. `folder` is the configuration's.
    pub(crate) fn command_line(&self, folder: &Path) -> Option<CommandLine> {
        let args = self.args.iter().map(|word| self.with_values(word)).collect();
        Some(CommandLine::new(folder, self.command.as_ref()?, args))
    }
}

/// Where a store is. A URL can hold a password, so `Display` and `Debug` leave it out.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Storage {
    /// A SQLite file.
    File(PathBuf),
    /// A PostgreSQL database.
    Url(String),
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Url(_) => f.write_str("PostgreSQL"),
        }
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
