//! Gemini CLI's policies and lists of tools. Of the rules that match a call, the highest decides.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::patterns::{after, in_tool_names};
use super::{Restriction, Surroundings, copies, files_in};
use crate::error::{Error, Result};
use crate::gemini::{OWN_TOOLS, SETTINGS};
use crate::json_file::JsonFile;
use crate::toml_file::TomlFile;
use crate::{GATEWAY, SettingsFile};

pub(super) const POLICIES: &str = ".gemini/policies";
const HIGHEST_PRIORITY: i64 = 999;

/// No setting turns the prompts off, but a policy can.
const ALLOW_THE_REST: &str = r#"# SharedOS confines this client, so it asks only where you have told it to.
[[rule]]
toolName = "*"
decision = "allow"
priority = 0
allowRedirection = true
"#;

/// What makes a policy's rule hold for only some calls of a tool.
const NARROWING: [&str; 6] =
    ["commandPrefix", "commandRegex", "argsPattern", "toolAnnotations", "subagent", "interactive"];

/// The user's settings and the project's.
fn sources(around: &Surroundings) -> Result<[JsonFile; 2]> {
    Ok([
        JsonFile::read(around.home.join(SETTINGS))?,
        JsonFile::read(around.project.join(SETTINGS))?,
    ])
}

/// A checkout's `policyPaths` are not followed, since what they name would be copied inside.
fn policies(own: &JsonFile, around: &Surroundings) -> Result<Vec<TomlFile>> {
    let mut paths = files_in(&around.home.join(POLICIES), "toml")?;
    for named in own.list(&[], "policyPaths") {
        let path: PathBuf = match named.strip_prefix("~/").or(named.strip_prefix("$HOME/")) {
            Some(below) => around.home.folder().join(below),
            None => around.project.join(named),
        };
        paths.extend(if path.is_file() { vec![path] } else { files_in(&path, "toml")? });
    }
    paths.into_iter().map(TomlFile::read).collect()
}

pub(super) fn read(around: &Surroundings) -> Result<Vec<Restriction>> {
    let sources = sources(around)?;
    let mut found: Vec<_> = sources.iter().flat_map(|file| of_settings(file, around)).collect();

    let policies = policies(&sources[0], around)?;
    let mut rules = Vec::new();
    for file in &policies {
        let listed = file.get(&[], "rule");
        rules.extend(
            listed.as_array().into_iter().flatten().map(|it| (&file.path, Rule(it.clone()))),
        );
    }
    for (path, rule) in rules.iter().filter(|(_, rule)| rule.field("decision") != "allow") {
        let asks = rule.field("decision") == "ask_user";
        let yields_to = |other: &&Rule| {
            other.field("priority").as_i64() > rule.field("priority").as_i64()
                && other.field("decision") != "deny"
                && other.field("decision") != rule.field("decision")
                && other.holds_always()
        };
        let higher: Vec<_> = rules.iter().map(|(_, other)| other).filter(yields_to).collect();
        // The client knows a server's tool by another name now, so it would miss the call. A rule
        // cannot tell which calls are meant, and asks about them all.
        let is_for_servers = !rule.texts("mcpName").is_empty()
            || rule.texts("toolName").iter().any(|name| name.starts_with("mcp_"));
        let conditions = around
            .tools(|server| {
                (rule.tools(server), higher.iter().flat_map(|it| it.tools(server)).collect())
            })
            .filter(|_| rule.holds_in_default_mode() && (rule.holds_always() || is_for_servers));
        let asks = asks || (conditions.is_some() && !rule.holds_always());
        found.push(Restriction::new(rule.text(), path, asks, conditions));
    }
    Ok(found)
}

pub(super) fn settings(around: &Surroundings, home: &Path) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(home.join(SETTINGS))?;
    let sources = sources(around)?;
    for key in ["exclude", "confirmationRequired"] {
        let tools: Vec<_> = sources.iter().flat_map(|file| file.list(&["tools"], key)).collect();
        settings.set(&["tools"], key, tools)?;
    }
    for key in ["core", "allowed"] {
        match sources.iter().map(|file| file.get(&["tools"], key)).rfind(|it| !it.is_null()) {
            Some(tools) => settings.set(&["tools"], key, tools)?,
            None => settings.remove(&["tools"], key)?,
        }
    }
    // With either of these, other policies would be read in place of the ones below, or above them.
    settings.remove(&[], "policyPaths")?;
    settings.remove(&[], "adminPolicyPaths")?;

    let mut texts = vec![ALLOW_THE_REST.to_owned()];
    for file in policies(&sources[0], around)? {
        texts.push(above_ours(&file.finish().contents)?);
    }
    Ok([vec![settings.finish()], copies(texts, &home.join(POLICIES), "toml")].concat())
}

/// A policy in which no rule has the priority of [`ALLOW_THE_REST`].
fn above_ours(policy: &str) -> Result<String> {
    let mut policy: DocumentMut = policy.parse().map_err(Error::new)?;
    let rules = policy.get_mut("rule").and_then(Item::as_array_of_tables_mut);
    for rule in rules.into_iter().flat_map(|rules| rules.iter_mut()) {
        if let Some(priority @ 0..HIGHEST_PRIORITY) =
            rule.get("priority").and_then(Item::as_integer)
        {
            rule.insert("priority", toml_edit::value(priority + 1));
        }
    }
    Ok(policy.to_string())
}

fn of_settings(file: &JsonFile, around: &Surroundings) -> Vec<Restriction> {
    let mut found = Vec::new();
    // With the gateway alone, its own tools were excluded for the gateway's sake.
    let has_gateway = !file.get(&["mcpServers"], GATEWAY).is_null();
    for (key, asks) in [("exclude", false), ("confirmationRequired", true)] {
        for name in file.list(&["tools"], key) {
            if OWN_TOOLS.contains(&name.as_str()) {
                found
                    .extend((!has_gateway).then(|| Restriction::new(name, &file.path, asks, None)));
                continue;
            }
            // A bare name that is excluded is so on every server.
            let is_bare = !asks && !name.starts_with("mcp_") && !name.contains('(');
            let meant = |server: &str| {
                if is_bare { vec![name.clone()] } else { by_full_name(&name, server) }
            };
            let rule = around.tools(|server| (meant(server), Vec::new()));
            found.push(Restriction::new(&name, &file.path, asks, rule));
        }
    }
    if !file.get(&["tools"], "core").is_null() {
        found.push(Restriction::new("all but tools.core", &file.path, false, None));
    }
    for server in around.servers.keys() {
        let table = ["mcpServers", server];
        let mut add = |text: &str, meant: &str, spared: Vec<String>| {
            let select = |name: &str| {
                if name == server {
                    (vec![meant.to_owned()], spared.clone())
                } else {
                    <_>::default()
                }
            };
            if let rule @ Some(_) = around.tools(select) {
                found.push(Restriction::new(format!("{server}: {text}"), &file.path, false, rule));
            }
        };
        if file.get(&table, "includeTools").is_array() {
            let included = file.list(&table, "includeTools");
            let names = included.iter().filter_map(|tool| tool.split('(').next());
            add("all but includeTools", "*", names.map(String::from).collect());
        }
        for tool in file.list(&table, "excludeTools") {
            add(&tool, &tool, Vec::new());
        }
    }
    found
}

fn by_full_name(pattern: &str, server: &str) -> Vec<String> {
    after(&format!("mcp_{}_", in_tool_names(server)), pattern)
}

/// A table `[[rule]]` of a policy.
struct Rule(Value);

impl Rule {
    fn field(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    /// A field that is one text or a list of them.
    fn texts(&self, key: &str) -> Vec<&str> {
        match self.field(key) {
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            other => other.as_str().into_iter().collect(),
        }
    }

    fn text(&self) -> String {
        let keys = ["mcpName", "toolName"].into_iter().chain(NARROWING);
        keys.flat_map(|key| self.texts(key)).collect::<Vec<_>>().join(" ")
    }

    fn holds_in_default_mode(&self) -> bool {
        let modes = self.texts("modes");
        modes.is_empty() || modes.contains(&"default")
    }

    fn holds_always(&self) -> bool {
        self.holds_in_default_mode() && NARROWING.iter().all(|key| self.field(key).is_null())
    }

    /// The patterns of the tools of `server` that it is about.
    fn tools(&self, server: &str) -> Vec<String> {
        let names = self.texts("toolName");
        match self.field("mcpName").as_str() {
            None => names.iter().flat_map(|name| by_full_name(name, server)).collect(),
            Some(named) if named != server && named != "*" => Vec::new(),
            Some(_) if names.is_empty() => vec!["*".to_owned()],
            Some(_) => {
                let bare = names.iter().map(|name| (*name).to_owned());
                let full = names.iter().filter(|name| name.starts_with("mcp_"));
                bare.chain(full.flat_map(|name| by_full_name(name, server))).collect()
            }
        }
    }
}
