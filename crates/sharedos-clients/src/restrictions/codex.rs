//! Codex's rules and its servers' lists of tools. It obeys its rules even with its sandbox off.

use std::path::Path;

use regex::Regex;
use serde_json::Value;

use super::{Keeper, Restriction, Surroundings, copies, files_in, patterns};
use crate::codex::{OWN_TOOLS, SETTINGS};
use crate::error::{Error, Result};
use crate::toml_file::TomlFile;
use crate::{Client, GATEWAY, SettingsFile, read_settings};

pub(super) const RULES: &str = ".codex/rules";
const NO_SANDBOX: &str = "its own sandbox is off; narrow the actor's grants instead";

/// The settings that restrict it with these values, apart from its features.
const STRICT: [(&str, &str); 2] = [("approval_policy", "untrusted"), ("web_search", "disabled")];

/// The user's settings and the project's.
fn sources(around: &Surroundings) -> Result<[TomlFile; 2]> {
    Ok([
        TomlFile::read(around.home.join(SETTINGS))?,
        TomlFile::read(around.project.join(SETTINGS))?,
    ])
}

pub(super) fn read(around: &Surroundings) -> Result<Vec<Restriction>> {
    let mut found = Vec::new();
    for folder in [around.home.join(RULES), around.project.join(RULES)] {
        for path in files_in(&folder, "rules")? {
            found.extend(of_rules(&read_settings(&path)?, &path)?);
        }
    }
    for file in sources(around)? {
        for server in around.servers.keys() {
            found.extend(of_server(server, &file, around));
        }
        // With the gateway alone, the others were set for its sake.
        if !file.get(&["mcp_servers"], GATEWAY).is_null() {
            continue;
        }
        let strict = strict(&file).map(|(key, value)| format!("{key} = {value}"));
        let features = features_off(&file).map(|name| format!("features.{name} = false"));
        found
            .extend(strict.chain(features).map(|it| Restriction::new(it, &file.path, false, None)));
        if file.get(&[], "sandbox_mode") == "read-only" {
            found.push(Restriction::lost("sandbox_mode = read-only", &file.path, NO_SANDBOX));
        }
        if let Some(profile) = file.get(&[], "default_permissions").as_str() {
            let text = format!("default_permissions = {profile}");
            found.push(Restriction::lost(text, &file.path, NO_SANDBOX));
        }
    }
    Ok(found)
}

/// It reads the project's rules and settings for itself.
pub(super) fn settings(around: &Surroundings, home: &Path) -> Result<Vec<SettingsFile>> {
    let mut settings = TomlFile::read(home.join(SETTINGS))?;
    // What the user has lifted since the last start must go.
    settings.prune(&["web_search".to_owned()]);
    for feature in OWN_TOOLS {
        settings.prune(&["features".to_owned(), (*feature).to_owned()]);
    }
    // With `never` it refuses what a rule would have it ask about.
    let asks = read(around)?.iter().any(|it| it.asks && it.keeper == Keeper::Client);
    settings.set(&[], "approval_policy", if asks { "on-request" } else { "never" })?;
    let [own, _] = sources(around)?;
    for (key, value) in strict(&own) {
        settings.set(&[], key, value)?;
    }
    for feature in features_off(&own) {
        settings.set(&["features"], feature, false)?;
    }

    let rules = files_in(&around.home.join(RULES), "rules")?;
    let texts = rules.iter().map(|path| read_settings(path)).collect::<Result<_>>()?;
    Ok([vec![settings.finish()], copies(texts, &home.join(RULES), "rules")].concat())
}

fn strict(file: &TomlFile) -> impl Iterator<Item = (&'static str, &'static str)> {
    STRICT.into_iter().filter(|(key, value)| file.get(&[], key) == *value)
}

fn features_off(file: &TomlFile) -> impl Iterator<Item = &'static str> {
    OWN_TOOLS.iter().copied().filter(|name| file.get(&["features"], name) == false)
}

/// The rules are a Starlark program, which is copied whole. This finds the calls that are spelt out.
fn of_rules(program: &str, path: &Path) -> Result<Vec<Restriction>> {
    let regex = |pattern| Regex::new(pattern).map_err(Error::new);
    let decision = regex(r#"decision *= *["'](forbidden|deny|prompt)["']"#)?;
    let host = regex(r#"host *= *["']([^"']*)["']"#)?;
    let words = regex(r"pattern *= *\[((?:[^\[\]]|\[[^\]]*\])*)\]")?;

    let lines = program.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let program = lines.collect::<Vec<_>>().join(" ");
    let mut found = Vec::new();
    for call in program.split("_rule(").skip(1) {
        let first = |regex: &Regex| Some(regex.captures(call)?.get(1)?.as_str());
        let Some(asks) = first(&decision).map(|it| it == "prompt") else { continue };
        found.push(match first(&host) {
            Some(host) => match patterns::hosts(host, Client::Codex) {
                None => Restriction::lost(host, path, NO_SANDBOX),
                rule => Restriction::new(host, path, asks, rule),
            },
            None => {
                let command = first(&words).unwrap_or("a rule").replace(['"', '\'', ','], " ");
                let command = command.split_whitespace().collect::<Vec<_>>().join(" ");
                Restriction::new(command, path, asks, None)
            }
        });
    }
    Ok(found)
}

fn of_server(server: &str, file: &TomlFile, around: &Surroundings) -> Vec<Restriction> {
    let table = file.get(&["mcp_servers"], server);
    let names = |key| serde_json::from_value::<Vec<String>>(table.get(key)?.clone()).ok();
    // Only the server says which tools write, so with `writes` all of them ask.
    let asks = |mode: &Value| mode == "prompt" || mode == "writes";
    let tools = table.get("tools").and_then(Value::as_object).into_iter().flatten();
    let tools_where = |holds: &dyn Fn(&Value) -> bool| -> Vec<String> {
        tools.clone().filter(|(_, it)| holds(it)).map(|(name, _)| name.clone()).collect()
    };
    let all = || vec!["*".to_owned()];

    let mut found = Vec::new();
    let mut add = |key: &str, asks, meant: Vec<String>, spared: Vec<String>| {
        let select = |name: &str| {
            if name == server { (meant.clone(), spared.clone()) } else { <_>::default() }
        };
        if let rule @ Some(_) = around.tools(select) {
            found.push(Restriction::new(format!("{server}: {key}"), &file.path, asks, rule));
        }
    };
    if let Some(enabled) = names("enabled_tools") {
        add("all but enabled_tools", false, all(), enabled);
    }
    let switched_off = tools_where(&|tool| tool["enabled"] == false);
    for tool in names("disabled_tools").into_iter().flatten().chain(switched_off) {
        add(&tool, false, vec![tool.clone()], Vec::new());
    }
    if table.get("default_tools_approval_mode").is_some_and(asks) {
        let approved = tools_where(&|tool| tool["approval_mode"] == "approve");
        add("default_tools_approval_mode", true, all(), approved);
    }
    for tool in tools_where(&|tool| asks(&tool["approval_mode"])) {
        add(&tool, true, vec![tool.clone()], Vec::new());
    }
    found
}
