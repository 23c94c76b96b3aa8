//! `sharedos.toml`

mod live;
mod rules;
pub(crate) mod state;
mod trust;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use live::Live;
use serde::Deserialize;
use sharedos_policy::{DenyRule, DenyRules};
use sharedos_ports::{Address, NamespaceId};
use toml::Spanned;
pub(crate) use trust::{Source, abandoned_stores};

use self::state::DefaultStore;
use crate::failure::{Failure, Result, usage};
use crate::{typed, vocabulary};

pub(crate) const TEMPLATE: &str = include_str!("config/template.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    owner: Spanned<String>,
    tenant: Option<Spanned<String>>,
    store: Option<String>,
    files: Option<FilesTable>,
    #[serde(default)]
    servers: BTreeMap<Spanned<String>, Spanned<Server>>,
    #[serde(default)]
    deny: Vec<Spanned<DenyRule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FilesTable {
    root: Spanned<String>,
}

/// An MCP server: a program to start, or a URL.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub(crate) command: Option<String>,
    #[serde(default)]
    pub(crate) args: Vec<String>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) pass_env: Vec<String>,
    pub(crate) url: Option<String>,
    pub(crate) token_env: Option<String>,
    pub(crate) timeout: Option<String>,
    pub(crate) requires: Option<BTreeMap<String, Vec<Binding>>>,
}

/// An argument that names a file, and what the tool does to it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    pub(crate) action: String,
    pub(crate) file: String,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Storage {
    File(PathBuf),
    Url(String),
}

/// Leaves out the URL, which can hold a password.
impl std::fmt::Display for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(_) => f.write_str("PostgreSQL"),
        }
    }
}

/// `SHAREDOS_STORE`
pub(crate) fn store_override() -> Option<String> {
    std::env::var("SHAREDOS_STORE").ok().filter(|it| !it.trim().is_empty())
}

/// All but the rules. A running process cannot take up a change to these.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    pub(crate) file: PathBuf,
    pub(crate) owner: Address,
    pub(crate) tenant: NamespaceId,
    pub(crate) store: Storage,
    /// With no link in it.
    pub(crate) root: Option<PathBuf>,
    pub(crate) servers: BTreeMap<String, Server>,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) text: String,
    pub(crate) settings: Settings,
    pub(crate) rules: DenyRules,
    written: Vec<Spanned<DenyRule>>,
    default_store: DefaultStore,
}

/// An error that names its line.
fn located(file: &Path, text: &str, span: Range<usize>, problem: impl ToString) -> Failure {
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    usage(format!("{}, line {line}: {}", file.display(), problem.to_string()))
}

/// serde lists the keys that it expected; this adds the nearest of them.
fn with_nearest(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).map(String::from).collect();
    let nearest = quoted.split_first().and_then(|(typed, known)| vocabulary::nearest(typed, known));
    match nearest.filter(|_| message.starts_with("unknown field")) {
        Some(nearest) => format!("{message}; the nearest is `{nearest}`"),
        None => message.to_owned(),
    }
}

impl Config {
    /// `known_root` is where the root was when this text was trusted. It may be gone by now.
    /// With no `default_store`, one is chosen.
    fn parse(
        file: &Path,
        text: String,
        known_root: Option<PathBuf>,
        default_store: Option<DefaultStore>,
    ) -> Result<Self> {
        let at = |span, problem: String| located(file, &text, span, problem);
        let written: Written = toml::from_str(&text)
            .map_err(|e| at(e.span().unwrap_or_default(), with_nearest(e.message())))?;
        let folder = file.parent().unwrap_or(file);
        let root = written.files.map(|FilesTable { root }| {
            let path = relative(folder, root.get_ref())
                .and_then(|path| path.join(".").canonicalize().map_err(|e| e.to_string()));
            path.map_err(|problem| {
                at(root.span(), format!("the root {:?} cannot be used: {problem}", root.get_ref()))
            })
        });
        let default_store =
            default_store.unwrap_or_else(|| DefaultStore::choose(folder, written.store.as_deref()));
        let store = match (store_override(), &written.store) {
            (Some(store), _) => storage(&std::env::current_dir()?, &store),
            (None, Some(store)) => storage(folder, store),
            (None, None) => Ok(Storage::File(default_store.path(file)?)),
        };
        let tenant = written.tenant.unwrap_or_else(|| Spanned::new(0..0, "default".to_owned()));
        let mut settings = Settings {
            file: file.to_owned(),
            owner: typed::name::<Address>(written.owner.get_ref())
                .map_err(|e| at(written.owner.span(), e.to_string()))?,
            tenant: typed::name::<NamespaceId>(tenant.get_ref())
                .map_err(|e| at(tenant.span(), e.to_string()))?,
            store: store.map_err(|problem| {
                usage(format!("{}: the store cannot be used: {problem}", file.display()))
            })?,
            root: known_root.map(Ok).or(root).transpose()?,
            servers: BTreeMap::new(),
        };
        for (name, server) in written.servers {
            settings
                .check_server(name.get_ref(), server.get_ref())
                .map_err(|problem| at(name.span(), problem))?;
            settings.servers.insert(name.into_inner(), server.into_inner());
        }
        let rules = rules::compile(&settings, &text, &written.deny)?;
        Ok(Self { text, settings, rules, written: written.deny, default_store })
    }
}

fn relative(folder: &Path, path: &str) -> std::result::Result<PathBuf, String> {
    match path.trim() {
        "" => Err("it is empty".to_owned()),
        path if path.starts_with('~') => {
            Err("`~` is not expanded; write the whole path".to_owned())
        }
        path => Ok(folder.join(path)),
    }
}

fn storage(folder: &Path, store: &str) -> std::result::Result<Storage, String> {
    match store.trim().split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(Storage::Url(store.trim().to_owned())),
        Some(_) => Err("write the path of a file, or a postgres:// URL".to_owned()),
        None => relative(folder, store).map(Storage::File),
    }
}

impl Settings {
    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub(crate) fn has_store_file(&self) -> bool {
        matches!(&self.store, Storage::File(store) if store.exists())
    }

    fn check_server(&self, name: &str, server: &Server) -> std::result::Result<(), String> {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if !(1..=32).contains(&name.len())
            || !name.bytes().all(plain)
            || ["files", "messages", "sharedos"].contains(&name)
        {
            return Err(format!(
                "name the server {name:?} with up to 32 of a-z, 0-9 and -; files, messages and sharedos are taken"
            ));
        }
        let for_program =
            !(server.args.is_empty() && server.env.is_empty() && server.pass_env.is_empty());
        match (&server.command, &server.url) {
            (Some(_), None) if server.token_env.is_none() => {}
            (None, Some(url)) if !for_program && (url.starts_with("https://") || url.starts_with("http://")) => {}
            _ => return Err("a server has a `command` (with args, env, pass_env) or an http(s) `url` (with token_env)".to_owned()),
        }
        server.timeout.as_deref().map(typed::duration).transpose()?;
        for binding in server.requires.iter().flat_map(BTreeMap::values).flatten() {
            let known =
                self.actions_at("files", None).map_err(|_| "`requires` needs a [files] root")?;
            vocabulary::one_of("action", &binding.action, known)?;
        }
        Ok(())
    }
}
