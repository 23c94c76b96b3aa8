//! What a user has set up in their home, brought into the sandbox without its secrets.
//!
//! At each start the files are copied into a folder that the sandbox shows read-only, and its `HOME`
//! gets links to them. Nothing is mounted in `HOME` itself, where an agent could redirect a mount.

mod inline_tables;
mod install;
mod instructions;
mod keys;
mod model;
mod packages;
mod places;
#[cfg(test)]
mod tests;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use url::Url;

pub use self::install::{Inside, Snapshot};
pub use self::keys::ModelKey;
use self::places::Places;
pub use self::user::User;
use self::user::{Contents, Unread};
use crate::Client;

/// All is copied at each start, so there has to be an end.
const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

/// What a client or git keeps for itself among the user's files.
const NOT_THE_USERS: [&str; 3] = [".git", ".system", "__pycache__"];
const INSTALLED_PACKAGES: [&str; 2] = ["node_modules", ".venv"];
/// Home Manager links each file there, and everyone can read all of it.
const NIX_STORE: &str = "/nix/store";

/// The user's set-up for some clients and for package managers, as it is now.
///
/// The texts can quote the user's files, but none of the secrets in them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Dotfiles {
    /// What comes in, in words for a person.
    pub brought: Vec<String>,
    /// What does not.
    pub left_out: Vec<LeftOut>,
    /// Variables to set in the sandbox.
    pub variables: BTreeMap<String, String>,
    /// The variables from which the model's provider takes its key.
    pub key_variables: BTreeSet<String>,
    /// By their variables, the keys that can stay outside as secrets.
    pub model_keys: BTreeMap<String, ModelKey>,
    /// Where the model's provider is.
    pub providers: BTreeSet<Endpoint>,
    /// The registries that package managers are set to use, each after the public one of its kind.
    pub mirrors: BTreeSet<(&'static str, Endpoint)>,
    /// By their paths in the sandbox's `HOME`.
    files: BTreeMap<PathBuf, Contents>,
    /// Those of these paths, and of the folders above them, that become links.
    links: BTreeSet<PathBuf>,
    /// What is merged into each client's settings there.
    settings: Vec<(Client, Settings)>,
    entries_met: usize,
    bytes_read: usize,
}

/// Values, each by the keys that lead to it.
type Settings = BTreeMap<Vec<String>, Value>;

/// Something of the user's that stays outside the sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// A file, or a part of one.
    pub what: String,
    /// Why.
    pub reason: String,
    /// Whether the client goes without its instructions, its model or a registry for that.
    pub is_grave: bool,
}

/// A host and a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// Any address of the loopback is `localhost`.
    pub host: String,
    /// That of the scheme, unless the URL names another.
    pub port: u16,
}

impl Dotfiles {
    /// Reads what `user` has for `clients`. Each client's instructions end with `notice`.
    pub fn gather(clients: &[Client], user: &User, notice: &str) -> Self {
        let mut dotfiles = Self::default();
        dotfiles.add_package_settings(user);
        for &client in clients {
            let places = Places::of(client);
            let settings = dotfiles.read_settings(places, user);
            dotfiles.add_model(client, &settings, user);
            dotfiles.add_instructions(places, &settings, user, notice);
            dotfiles.add_folders(places, user);
            dotfiles.name_what_runs_code(places, &settings, user);
        }
        dotfiles
    }

    fn add_folders(&mut self, places: &Places, user: &User) {
        for folder in places.folders.iter().chain(places.skills) {
            let (source, inside) = (user.home.join(folder), Path::new(folder));
            // Two clients can share a folder.
            if self.links.iter().any(|link| link.starts_with(inside)) {
                continue;
            }
            self.copy(user, &source, inside, &mut Vec::new());

            // A client installs skills of its own beside the user's, so each has its own link.
            let depth = inside.iter().count() + usize::from(places.skills.contains(folder));
            let copied = self.files.keys().filter(|file| file.starts_with(inside));
            let links: Vec<PathBuf> = copied.map(|it| it.iter().take(depth).collect()).collect();
            if !links.is_empty() {
                self.brought.push(user.name_of(&source));
            }
            self.links.extend(links);
        }
    }

    /// Copies a file or a folder. `above` holds the real paths of the folders that are being copied.
    fn copy(&mut self, user: &User, source: &Path, inside: &Path, above: &mut Vec<PathBuf>) {
        if let Err(unread) = self.try_to_copy(user, source, inside, above) {
            self.note_unread(user.name_of(source), unread, false);
        }
    }

    fn try_to_copy(
        &mut self,
        user: &User,
        source: &Path,
        inside: &Path,
        above: &mut Vec<PathBuf>,
    ) -> Result<(), Unread> {
        self.entries_met += 1;
        let real = user.resolve(source)?;
        // The user chose where a skill lies, but its author chose the links in it.
        let skill = above.get(1);
        if skill.is_some_and(|skill| !real.starts_with(skill) && !real.starts_with(NIX_STORE)) {
            return Err(Unread::because("it is a link that leads out of its folder"));
        }
        if !real.is_dir() {
            let contents = user.read(source)?;
            self.bytes_read += contents.bytes.len();
            self.files.insert(inside.to_owned(), contents);
            return Ok(());
        }
        if above.iter().any(|folder| folder.starts_with(&real)) {
            return Err(Unread::because("it leads back to a folder above it"));
        }
        let names = fs::read_dir(&real)?.map(|entry| Ok(entry?.file_name()));
        let names = names.collect::<Result<BTreeSet<_>, Unread>>()?;
        above.push(real);
        for name in names.iter().filter(|name| !NOT_THE_USERS.iter().any(|it| name == it)) {
            if self.entries_met >= MAX_ENTRIES || self.bytes_read >= MAX_BYTES {
                let rest = format!("the rest of {}", user.name_of(source));
                self.leave_out(rest, "at most 10,000 files and 64 MiB come in");
                break;
            } else if INSTALLED_PACKAGES.iter().any(|it| name == it) {
                self.leave_out(user.name_of(&source.join(name)), "packages are not copied");
            } else {
                self.copy(user, &source.join(name), &inside.join(name), above);
            }
        }
        above.pop();
        Ok(())
    }

    fn name_what_runs_code(&mut self, places: &Places, settings: &Value, user: &User) {
        const REASON: &str = "hooks, plugins and helper programs do not come in";
        for key in places.keys_that_run_code.iter().filter(|key| settings.get(key).is_some()) {
            self.leave_out(format!("the setting `{key}`"), REASON);
        }
        for path in places.files_that_run_code.iter().map(|file| user.home.join(file)) {
            if path.exists() {
                self.leave_out(user.name_of(&path), REASON);
            }
        }
    }

    fn add_text(&mut self, inside: &str, text: String) {
        let contents = Contents { bytes: text.into_bytes(), is_executable: false };
        self.files.insert(inside.into(), contents);
        self.links.insert(inside.into());
    }

    /// Notes something more that stays outside.
    pub fn leave_out(&mut self, what: String, reason: &str) {
        self.note_unread(what, Unread::because(reason), false);
    }

    fn note_unread(&mut self, what: String, unread: Unread, is_grave: bool) {
        let Unread::Because(reason) = unread else { return };
        let left_out = LeftOut { what, reason, is_grave };
        if !self.left_out.contains(&left_out) {
            self.left_out.push(left_out);
        }
    }
}

impl Endpoint {
    fn of(url: &str) -> Option<Self> {
        // Cargo writes the kind of a registry before the scheme.
        let url = Url::parse(url.strip_prefix("sparse+").unwrap_or(url)).ok()?;
        let host = match url.host_str()? {
            "127.0.0.1" | "[::1]" => "localhost",
            host => host,
        };
        // In a grant, anything else could be a pattern.
        let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let port = url.port_or_known_default()?;
        is_plain.then(|| Self { host: host.to_owned(), port })
    }
}
