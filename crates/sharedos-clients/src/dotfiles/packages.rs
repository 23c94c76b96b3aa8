//! Package managers' settings, without their tokens and without what is untrue inside.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use sharedos_files::{has_token_in_path, is_secret_argument, setting_without_secrets};

use super::inline_tables::{depth_of, unfold};
use super::model::{is_toml, parse};
use super::user::Unread;
use super::{Dotfiles, Endpoint, User};
use crate::references;
use crate::toml_file::to_toml;

struct Manager {
    /// The public registry of its kind.
    registry: &'static str,
    files: &'static [&'static str],
    /// A variable that moves the first file, and where that is then, below the variable's value.
    moved_by: Option<(&'static str, &'static str)>,
    /// How the names of the variables start that are settings, in capitals.
    variables: &'static [&'static str],
}

const MANAGERS: [Manager; 4] = [
    Manager {
        registry: "registry.npmjs.org",
        files: &[
            ".npmrc",
            ".config/pnpm/rc",
            ".config/pnpm/config.yaml",
            ".yarnrc",
            ".yarnrc.yml",
            ".bunfig.toml",
        ],
        moved_by: Some(("NPM_CONFIG_USERCONFIG", "")),
        variables: &[
            "NPM_CONFIG_REGISTRY",
            "NPM_CONFIG_IGNORE_SCRIPTS",
            "YARN_ENABLE_SCRIPTS",
            "YARN_NPM_REGISTRY_SERVER",
        ],
    },
    Manager {
        registry: "pypi.org",
        files: &[".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"],
        moved_by: Some(("PIP_CONFIG_FILE", "")),
        variables: &[
            "PIP_INDEX_URL",
            "PIP_EXTRA_INDEX_URL",
            "PIP_TRUSTED_HOST",
            "PIP_ONLY_BINARY",
            "PIP_REQUIRE_",
            "UV_DEFAULT_INDEX",
            "UV_INDEX_URL",
            "UV_EXTRA_INDEX_URL",
            "UV_EXCLUDE_NEWER",
        ],
    },
    Manager {
        registry: "index.crates.io",
        files: &[".cargo/config.toml"],
        moved_by: Some(("CARGO_HOME", "config.toml")),
        variables: &[],
    },
    Manager {
        registry: "proxy.golang.org",
        files: &[".config/go/env"],
        moved_by: None,
        variables: &["GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB"],
    },
];

/// Cargo's tables that name linkers, wrappers and variables, which may not be there inside.
const TOOLS_OF_THE_MACHINE: [&str; 6] = ["build", "env", "host", "include", "patch", "target"];

/// How the names of the settings end that choose a registry, in small letters and nothing else.
const REGISTRY_NAMES: [&str; 5] = ["goproxy", "index", "indexurl", "registry", "registryserver"];
/// Without its setting, a private registry would give way to the public one, where anyone can take
/// its packages' names. So it gets an address that never resolves.
const NO_REGISTRY: &str = "https://left-out.invalid/";
const BEFORE_A_VALUE: [char; 6] = ['=', ' ', '\t', '-', '"', '\''];

/// Passes settings on, and remembers what it has met.
struct Filter<'a> {
    user: &'a User,
    registries: Vec<Endpoint>,
    dropped: BTreeSet<Dropped>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Dropped {
    Secret,
    OfTheMachine,
    Registry,
}

impl Dotfiles {
    pub(super) fn add_package_settings(&mut self, user: &User) {
        for manager in &MANAGERS {
            let mut moved = manager.moved_by.and_then(|(variable, below)| {
                let place = Path::new(user.variable(variable)?);
                place.is_absolute().then(|| place.iter().chain(Path::new(below)).collect())
            });
            for inside in manager.files {
                let source = moved.take().unwrap_or_else(|| user.home.join(inside));
                let mut filter = Filter::new(user);
                match filter.file(&source) {
                    Ok(text) => {
                        self.add_text(inside, text);
                        self.note_filtered(manager, user.name_of(&source), filter);
                    }
                    Err(unread) => self.note_unread(user.name_of(&source), unread, false),
                }
            }
            for (name, value) in &user.variables {
                if manager.variables.iter().any(|it| name.to_uppercase().starts_with(it)) {
                    let mut filter = Filter::new(user);
                    self.variables.extend(filter.text(name, value).map(|it| (name.clone(), it)));
                    self.note_filtered(manager, format!("${name}"), filter);
                }
            }
        }
    }

    fn note_filtered(&mut self, manager: &Manager, source: String, filter: Filter<'_>) {
        self.mirrors.extend(filter.registries.into_iter().map(|it| (manager.registry, it)));
        for dropped in filter.dropped {
            let (what, reason) = match dropped {
                Dropped::Secret => ("tokens and passwords", "commands could read them"),
                Dropped::OfTheMachine => ("paths, proxies and variables", "they differ inside"),
                Dropped::Registry => (
                    "address of a registry",
                    "it holds a secret, a path or an unset variable, so left-out.invalid takes its place",
                ),
            };
            let is_grave = dropped == Dropped::Registry;
            self.note_unread(format!("the {what} in {source}"), Unread::because(reason), is_grave);
        }
        self.brought.push(source);
    }
}

impl<'a> Filter<'a> {
    fn new(user: &'a User) -> Self {
        Self { user, registries: Vec::new(), dropped: BTreeSet::new() }
    }

    /// Comments go too, since old tokens linger in them.
    fn file(&mut self, file: &Path) -> Result<String, Unread> {
        let text = self.user.read_to_filter(file)?.text();
        if !is_toml(file) {
            return Ok(self.lines(&text));
        }
        let mut document = toml_edit::DocumentMut::new();
        for (key, value) in parse(file)?.as_object().into_iter().flatten() {
            if TOOLS_OF_THE_MACHINE.contains(&key.as_str()) {
                self.dropped.insert(Dropped::OfTheMachine);
            } else if let Some(value) = self.value(key, value) {
                document.insert(key, toml_edit::value(to_toml(&value)));
            }
        }
        Ok(document.to_string())
    }

    fn value(&mut self, key: &str, value: &Value) -> Option<Value> {
        Some(match value {
            Value::String(text) => self.text(key, text)?.into(),
            Value::Array(items) => items.iter().filter_map(|item| self.value(key, item)).collect(),
            Value::Object(fields) => {
                let kept = fields.iter().filter_map(|(key, it)| Some((key, self.value(key, it)?)));
                kept.collect()
            }
            other => other.clone(),
        })
    }

    /// For INI and YAML, in both of which deeper lines belong to the line above them.
    fn lines(&mut self, text: &str) -> String {
        let mut kept: Vec<String> = Vec::new();
        let mut dropped_depth = None;
        let mut key = "";
        let lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
        let lines = unfold(lines.map(|line| line.split(" #").next().unwrap_or(line)));
        for line in &lines {
            if dropped_depth.is_some_and(|depth| depth_of(line) > depth) {
                continue;
            }
            let first = line.trim_start().split(['=', ' ', '\t']).next().unwrap_or_default();
            let is_item = first == "-" || is_address(first);
            let start = if is_item { depth_of(line) } else { depth_of(line) + first.len() };
            key = if is_item { key } else { first };

            let (name, value) = line.split_at(start);
            let name = setting_without_secrets("", name).filter(|name| !has_token_in_path(name));
            let filtered = name.zip(self.text(key, value)).map(|(name, value)| name + &value);
            dropped_depth = filtered.is_none().then(|| depth_of(line));
            kept.extend(filtered);
        }
        without_empty_tables(kept)
    }

    fn text(&mut self, key: &str, value: &str) -> Option<String> {
        let name = key.to_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
        if name.ends_with("proxy") && name != "goproxy" {
            self.dropped.insert(Dropped::OfTheMachine);
            return None;
        }
        let is_registry = name == "url" || REGISTRY_NAMES.iter().any(|it| name.ends_with(it));
        // Bun names a registry after its scope, so any URL may be one.
        if !is_registry && (!value.contains("://") || is_for_a_secret(key)) {
            return self.clean(key, value);
        }
        let value = references::expand(value, |name| self.plain_variable(name));
        let Some(clean) = self.clean("", &value) else {
            self.dropped.insert(Dropped::Registry);
            let start = value.strip_suffix(value.trim_start_matches(BEFORE_A_VALUE))?;
            let quote = start.matches(['"', '\'']).next().unwrap_or_default();
            return Some([start, NO_REGISTRY, quote].concat());
        };
        if is_registry {
            let words = clean.split(['=', ' ', '\t', '"', '\'', ',', '|']);
            self.registries.extend(words.filter_map(Endpoint::of));
        }
        Some(clean)
    }

    fn clean(&mut self, key: &str, value: &str) -> Option<String> {
        let clean = setting_without_secrets(key, value).filter(|it| !has_token_in_path(it));
        if clean.as_deref() != Some(value) {
            self.dropped.insert(Dropped::Secret);
        }
        let clean = clean?;
        // Braces hold a variable.
        if clean.trim_start_matches(BEFORE_A_VALUE).starts_with(['/', '~']) || clean.contains('{') {
            self.dropped.insert(Dropped::OfTheMachine);
            return None;
        }
        Some(clean)
    }

    /// The value of a variable, unless that or its name suggests a secret.
    fn plain_variable(&self, name: &str) -> Option<String> {
        let value = self.user.variable(name)?;
        let is_secret = is_for_a_secret(name) || is_secret_argument(&format!("--{name}"), value);
        (!is_secret && !value.contains(char::is_whitespace)).then(|| value.to_owned())
    }
}

fn is_for_a_secret(name: &str) -> bool {
    setting_without_secrets(name, "").is_none()
}

/// Whether a line's first word is a URL, and not a name such as `https://host/:_authToken`.
fn is_address(word: &str) -> bool {
    let before_query = word.split('?').next().unwrap_or(word);
    let ending = before_query.rsplit(['/', ':', '@']).next().unwrap_or(word);
    word.contains("://") && !word.ends_with(':') && !is_for_a_secret(ending)
}

/// Yarn refuses a table that has lost all its entries.
fn without_empty_tables(lines: Vec<String>) -> String {
    let mut kept: Vec<String> = Vec::new();
    for line in lines.into_iter().rev() {
        let is_entry =
            |next: &String| depth_of(next) > depth_of(&line) || next.trim_start().starts_with("- ");
        if !line.ends_with(':') || kept.last().is_some_and(is_entry) {
            kept.push(line);
        }
    }
    kept.into_iter().rev().map(|line| line + "\n").collect()
}
