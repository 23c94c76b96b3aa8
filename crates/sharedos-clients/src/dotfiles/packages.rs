//! Package managers' settings, without their tokens and without what is untrue inside.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use sharedos_files::setting_without_secrets;

use super::model::{is_toml, parse};
use super::user::Unread;
use super::{Dotfiles, Endpoint, User};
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

/// Passes settings on, and remembers what it has met.
#[derive(Default)]
struct Filter {
    registries: Vec<Endpoint>,
    dropped: BTreeSet<Dropped>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Dropped {
    Secret,
    OfTheMachine,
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
                let mut filter = Filter::default();
                match filter.file(user, &source) {
                    Ok(text) => {
                        self.add_text(inside, text);
                        self.note_filtered(manager, user.name_of(&source), filter);
                    }
                    Err(unread) => self.note_unread(user.name_of(&source), unread, false),
                }
            }
            for (name, value) in &user.variables {
                if manager.variables.iter().any(|it| name.to_uppercase().starts_with(it)) {
                    let mut filter = Filter::default();
                    self.variables.extend(filter.text(name, value).map(|it| (name.clone(), it)));
                    self.note_filtered(manager, format!("${name}"), filter);
                }
            }
        }
    }

    fn note_filtered(&mut self, manager: &Manager, source: String, filter: Filter) {
        self.mirrors.extend(filter.registries.into_iter().map(|it| (manager.registry, it)));
        for dropped in filter.dropped {
            let (what, reason) = match dropped {
                Dropped::Secret => ("tokens and passwords", "commands could read them"),
                Dropped::OfTheMachine => ("paths, proxies and variables", "they differ inside"),
            };
            self.leave_out(format!("the {what} in {source}"), reason);
        }
        self.brought.push(source);
    }
}

impl Filter {
    /// Comments go too, since old tokens linger in them.
    fn file(&mut self, user: &User, file: &Path) -> Result<String, Unread> {
        let text = user.read_with_secrets(file)?.text();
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
                let kept: Value = kept.collect();
                // A registry without its address is an error.
                (fields.contains_key("url") == kept.get("url").is_some()).then_some(kept)?
            }
            other => other.clone(),
        })
    }

    /// For INI and YAML, in both of which deeper lines belong to the line above them.
    fn lines(&mut self, text: &str) -> String {
        let mut kept: Vec<String> = Vec::new();
        let mut dropped_depth = None;
        let mut key = "";
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let is_comment = line.trim_start().starts_with(['#', ';']);
            if is_comment || dropped_depth.is_some_and(|depth| depth_of(line) > depth) {
                continue;
            }
            let line = line.split(" #").next().unwrap_or(line).trim_end();
            let first = line.trim_start().split(['=', ' ', '\t']).next().unwrap_or_default();
            let is_item = first == "-" || first.contains("://") && !first.ends_with(':');
            let start = if is_item { depth_of(line) } else { depth_of(line) + first.len() };
            key = if is_item { key } else { first };

            let (name, value) = line.split_at(start);
            let name = setting_without_secrets("", name);
            let filtered = name.zip(self.text(key, value)).map(|(name, value)| name + &value);
            dropped_depth = filtered.is_none().then(|| depth_of(line));
            kept.extend(filtered);
        }
        without_empty_tables(kept)
    }

    fn text(&mut self, key: &str, value: &str) -> Option<String> {
        let clean = setting_without_secrets(key, value);
        if clean.as_deref() != Some(value) {
            self.dropped.insert(Dropped::Secret);
        }
        let clean = clean?;
        let key = key.to_lowercase();
        let is_proxy = key.trim_end_matches(':').ends_with("proxy") && key != "goproxy";
        let is_path = clean.trim_start_matches(['=', ' ', '\t', '"', '\'']).starts_with(['/', '~']);
        // Braces hold a variable, or a table on one line.
        if is_proxy || is_path || clean.contains('{') {
            self.dropped.insert(Dropped::OfTheMachine);
            return None;
        }
        if key == "url" || ["registry", "index", "goproxy"].iter().any(|it| key.contains(it)) {
            let words = clean.split(['=', ' ', '\t', '"', '\'', ',', '|']);
            self.registries.extend(words.filter_map(Endpoint::of));
        }
        Some(clean)
    }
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

fn depth_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
