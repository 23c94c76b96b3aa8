//! Claude Code's `permissions`. It obeys `deny` and `ask` even in the mode `bypassPermissions`.

use std::path::{Path, PathBuf};

use super::patterns::{self, ANY_ACTION, CHANGES, after, in_tool_names};
use super::{Conditions, Restriction, Surroundings, of_subagents};
use crate::claude::{LOCAL_SETTINGS, OWN_TOOLS, SETTINGS};
use crate::error::Result;
use crate::json_file::JsonFile;
use crate::{Client, GATEWAY, SettingsFile};

const LISTS: [(&str, bool); 2] = [("deny", false), ("ask", true)];
const NO_MODES: &str = "in the sandbox it starts with its prompts off";
const NO_SANDBOX: &str = "its own sandbox is off, and no rule can say this";

/// A file of settings, and the folder that `/` stands for in its permissions.
struct Source {
    file: JsonFile,
    base: PathBuf,
}

fn sources(around: &Surroundings) -> Result<Vec<Source>> {
    let Surroundings { home, project, .. } = around;
    let places = [
        (home.join(SETTINGS), home.join(".claude")),
        (project.join(SETTINGS), project.clone()),
        (project.join(LOCAL_SETTINGS), project.clone()),
    ];
    places
        .into_iter()
        .map(|(path, base)| Ok(Source { file: JsonFile::read(path)?, base }))
        .collect()
}

pub(super) fn read(around: &Surroundings) -> Result<Vec<Restriction>> {
    let mut found = Vec::new();
    for source in sources(around)? {
        let path = &source.file.path;
        for (list, asks) in LISTS {
            let entries = source.entries(list);
            for entry in entries.iter().filter(|entry| !parts(entry).1.starts_with('!')) {
                found.push(Restriction::new(
                    entry,
                    path,
                    asks,
                    source.rule(entry, &entries, around),
                ));
            }
        }
        if let Some(mode @ ("plan" | "dontAsk")) =
            source.file.get(&["permissions"], "defaultMode").as_str()
        {
            found.push(Restriction::lost(format!("defaultMode: {mode}"), path, NO_MODES));
        }
        if source.file.get(&["permissions"], "disableBypassPermissionsMode") == "disable" {
            found.push(Restriction::lost("disableBypassPermissionsMode", path, NO_MODES));
        }
        found.extend(source.of_own_sandbox(around));
    }
    let folders = [around.home.join(".claude/agents"), around.project.join(".claude/agents")];
    found.extend(of_subagents(folders, around, |server| format!("mcp__{server}"))?);
    Ok(found)
}

pub(super) fn settings(
    around: &Surroundings,
    ruled: &[Restriction],
    home: &Path,
) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(home.join(SETTINGS))?;
    let sources = sources(around)?;
    for (list, asks) in LISTS {
        let mut kept = Vec::new();
        for source in &sources {
            let is_ruled = |entry: &String| {
                ruled.iter().any(|it| it.asks && it.text == *entry && it.source == source.file.path)
            };
            for entry in source.entries(list).into_iter().filter(|it| !(asks && is_ruled(it))) {
                kept.extend(source.with_full_path(&entry, around));
                kept.push(entry);
            }
        }
        settings.set(&["permissions"], list, kept)?;
    }
    Ok(vec![settings.finish()])
}

/// The tool, and what stands in brackets after it.
fn parts(entry: &str) -> (&str, &str) {
    let entry = entry.trim();
    entry.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((entry, ""))
}

/// What a rule must refuse to stand for a tool that takes a path.
fn actions_of(tool: &str) -> Option<&'static [&'static str]> {
    match tool {
        "Read" => Some(ANY_ACTION),
        "Edit" | "MultiEdit" | "NotebookEdit" | "Write" => Some(CHANGES),
        _ => None,
    }
}

impl Source {
    /// One of its lists, without what was put there for use with the gateway alone.
    fn entries(&self, list: &str) -> Vec<String> {
        let mut entries = self.file.list(&["permissions"], list);
        let allowed = self.file.list(&["permissions"], "allow");
        if self.file.path.ends_with(LOCAL_SETTINGS) && allowed.contains(&format!("mcp__{GATEWAY}"))
        {
            entries.retain(|entry| list != "deny" || !OWN_TOOLS.contains(&entry.as_str()));
        }
        entries
    }

    fn rule(&self, entry: &str, list: &[String], around: &Surroundings) -> Option<Conditions> {
        let (tool, argument) = parts(entry);
        if argument.is_empty() {
            return around.tools(|server| {
                let server = format!("mcp__{}", in_tool_names(server));
                let is_whole = patterns::matches(tool, &server);
                let meant =
                    if is_whole { vec!["*".to_owned()] } else { after(&(server + "__"), tool) };
                (meant, Vec::new())
            });
        }
        if tool == "WebFetch" {
            return patterns::hosts(argument.strip_prefix("domain:")?, Client::Claude);
        }
        // As in a .gitignore, `!` spares what an earlier line matches.
        let later = list.iter().skip_while(|other| *other != entry).map(|other| parts(other));
        let spared = later.filter(|(other, _)| *other == tool);
        let spared = spared.filter_map(|(_, path)| self.pattern(path.strip_prefix('!')?, around));
        patterns::files(self.pattern(argument, around)?, spared.collect(), actions_of(tool)?)
    }

    fn pattern(&self, path: &str, around: &Surroundings) -> Option<String> {
        if let Some((base, glob)) = self.anchor(path, around) {
            return around.file_pattern(base, glob);
        }
        // One name matches at any depth, even when it is written `./name/**`.
        let glob = path.trim_start_matches("./").trim_end_matches("/**").trim_end_matches('/');
        let depth = if glob.contains('/') || matches!(glob, "" | "." | "..") { "" } else { "**/" };
        around.file_pattern(&around.project, &format!("{depth}{glob}"))
    }

    /// The folder that a path names by how it starts, and the rest of it.
    fn anchor<'a>(
        &'a self,
        path: &'a str,
        around: &'a Surroundings,
    ) -> Option<(&'a Path, &'a str)> {
        let anchors = [("//", Path::new("/")), ("~/", around.home.folder()), ("/", &self.base)];
        anchors.into_iter().find_map(|(start, base)| Some((base, path.strip_prefix(start)?)))
    }

    /// In the sandbox's settings, `~/` and `/` stand for other folders.
    fn with_full_path(&self, entry: &str, around: &Surroundings) -> Option<String> {
        let (tool, path) = parts(entry);
        actions_of(tool)?;
        let (base, glob) = self.anchor(path, around).filter(|_| !path.starts_with("//"))?;
        Some(format!("{tool}(/{})", base.join(glob).display()))
    }

    /// What its own sandbox kept from commands. Paths there are written as in a shell.
    fn of_own_sandbox(&self, around: &Surroundings) -> Vec<Restriction> {
        let file_rule = |path: &str, actions| {
            let (base, glob) = match path.strip_prefix("~/") {
                Some(below) => (around.home.folder(), below),
                None if path.starts_with('/') => (Path::new("/"), path),
                None => (self.base.as_path(), path),
            };
            patterns::files(around.file_pattern(base, glob)?, Vec::new(), actions)
        };
        let mut found = Vec::new();
        for (section, key) in
            [("filesystem", "denyRead"), ("filesystem", "denyWrite"), ("network", "deniedDomains")]
        {
            for entry in self.file.list(&["sandbox", section], key) {
                let rule = match key {
                    "denyRead" => file_rule(&entry, ANY_ACTION),
                    "denyWrite" => file_rule(&entry, CHANGES),
                    _ => patterns::hosts(&entry, Client::Claude),
                };
                let text = format!("{key}: {entry}");
                found.push(match rule {
                    Some(_) => Restriction::new(text, &self.file.path, false, rule),
                    None => Restriction::lost(text, &self.file.path, NO_SANDBOX),
                });
            }
        }
        found
    }
}
