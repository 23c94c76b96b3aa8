//! opencode's `permission` and `tools`. Of the entries that match a call, the last decides.

use std::path::{Path, PathBuf};

use super::patterns::{self, ANY_ACTION, CHANGES, after, in_tool_names, matches};
use super::{Conditions, Restriction, Surroundings, of_subagents};
use crate::error::Result;
use crate::json_file::JsonFile;
use crate::opencode::{HOME_FILES, PROJECT_FILES, SANDBOX_FILE, keys_of_our_denials};
use crate::opencode_agents::MARKDOWN_FOLDERS;
use crate::{GATEWAY, SettingsFile};

/// It asks about these unless it is told otherwise.
const ASKED_BY_DEFAULT: [&str; 3] = ["read", "external_directory", "doom_loop"];

/// What is done when `tool` is called on something that `pattern` matches.
#[derive(Clone)]
struct Entry {
    tool: String,
    pattern: String,
    action: String,
    source: PathBuf,
}

/// The entries for all agents or for one, in the order in which they count.
#[derive(Default)]
struct Permissions(Vec<Entry>);

fn sources(around: &Surroundings) -> Result<Vec<JsonFile>> {
    let own = HOME_FILES.iter().map(|name| around.home.join(name));
    let shared = PROJECT_FILES.iter().map(|name| around.project.join(name));
    own.chain(shared).map(JsonFile::read).collect()
}

fn agents(files: &[JsonFile]) -> Vec<String> {
    let mut names: Vec<_> = files.iter().flat_map(|file| file.keys(&["agent"])).collect();
    names.sort();
    names.dedup();
    names
}

pub(super) fn read(around: &Surroundings) -> Result<Vec<Restriction>> {
    let files = sources(around)?;
    let entries = Permissions::of(&files, &[]).0;
    let mut found = Vec::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, it)| it.action != "allow") {
        let is_milder = |later: &&Entry| later.action != "deny" && later.action != entry.action;
        let milder: Vec<_> = entries.iter().skip(index).filter(is_milder).collect();
        let rule = entry.rule(&milder, around);
        found.push(Restriction::new(entry.text(), &entry.source, entry.action == "ask", rule));
    }
    // A rule cannot tell its agents apart.
    for agent in agents(&files) {
        for entry in Permissions::of(&files, &["agent", &agent]).0 {
            if entry.action != "allow" {
                let text = format!("{} (agent {agent})", entry.text());
                found.push(Restriction::new(text, &entry.source, entry.action == "ask", None));
            }
        }
    }
    let folders = [around.home.join(".config/opencode"), around.project.join(".opencode")];
    let folders = folders.iter().flat_map(|it| MARKDOWN_FOLDERS.map(|name| it.join(name)));
    found.extend(of_subagents(folders, around, |server| format!("{server}_"))?);
    Ok(found)
}

pub(super) fn settings(
    around: &Surroundings,
    ruled: &[Restriction],
    home: &Path,
) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(home.join(SANDBOX_FILE))?;
    let files = sources(around)?;

    let mut for_all = Permissions::of(&files, &[]).0;
    for entry in &mut for_all {
        // A wildcard for the tool is about its own tools too, which no rule covers.
        if !entry.tool.starts_with('*') && ruled.iter().any(|it| it.asks && it.text == entry.text())
        {
            "allow".clone_into(&mut entry.action);
        }
    }
    // The project's entries take the places of ours, so one `"*": "allow"` could undo them.
    let is_set =
        |tool: &&str| for_all.iter().any(|it| it.pattern == "*" && matches(&it.tool, tool));
    let unset = ASKED_BY_DEFAULT.into_iter().filter(|tool| !is_set(tool)).map(|tool| Entry {
        tool: tool.to_owned(),
        pattern: "*".to_owned(),
        action: "allow".to_owned(),
        source: PathBuf::new(),
    });
    let for_all = Permissions(unset.chain(for_all.iter().cloned()).collect());
    for_all.write(&settings, &[], around)?;

    for agent in agents(&files).into_iter().chain(settings.keys(&["agent"])) {
        let section = ["agent", &agent];
        Permissions::of(&files, &section).write(&settings, &section, around)?;
    }
    // This file would come after ours, and a program in the sandbox can write it.
    let stronger =
        SettingsFile { path: settings.path.with_extension("jsonc"), contents: "{}\n".to_owned() };
    Ok(vec![settings.finish(), stronger])
}

impl Permissions {
    /// Merges `section` of the files as opencode does: a key that is set again keeps its place.
    fn of(files: &[JsonFile], section: &[&str]) -> Self {
        let mut merged = Self::default();
        let tools = [section, &["tools"]].concat();
        for file in files {
            for tool in file.keys(&tools) {
                let action = if file.get(&tools, &tool) == false { "deny" } else { "allow" };
                let writes = matches!(tool.as_str(), "write" | "patch");
                merged.set(if writes { "edit" } else { &tool }, None, action, file);
            }
        }
        let permission = [section, &["permission"]].concat();
        for file in files {
            if let Some(action) = file.get(section, "permission").as_str() {
                merged.set("*", None, action, file);
            }
            // With the gateway alone, its own tools were denied for the gateway's sake.
            let has_gateway = !file.get(&["mcp"], GATEWAY).is_null();
            for tool in file.keys(&permission) {
                match file.get(&permission, &tool).as_str() {
                    Some("deny")
                        if has_gateway && keys_of_our_denials().any(|ours| ours == tool) => {}
                    Some(action) => merged.set(&tool, None, action, file),
                    None => {
                        let patterns = [&permission[..], &[&tool]].concat();
                        for pattern in file.keys(&patterns) {
                            if let Some(action) = file.get(&patterns, &pattern).as_str() {
                                merged.set(&tool, Some(&pattern), action, file);
                            }
                        }
                    }
                }
            }
        }
        merged
    }

    /// With no pattern, the action takes the place of all that was set for the tool.
    fn set(&mut self, tool: &str, pattern: Option<&str>, action: &str, file: &JsonFile) {
        let is_replaced =
            |it: &Entry| it.tool == tool && pattern.is_none_or(|new| it.pattern == new);
        let after_its_tool = self.0.iter().rposition(|it| it.tool == tool).map(|last| last + 1);
        let place = self.0.iter().position(is_replaced).or(after_its_tool).unwrap_or(self.0.len());
        self.0.retain(|it| !is_replaced(it));
        let entry = Entry {
            tool: tool.to_owned(),
            pattern: pattern.unwrap_or("*").to_owned(),
            action: action.to_owned(),
            source: file.path.clone(),
        };
        self.0.insert(place, entry);
    }

    /// Puts them in `section`. An entry on a server's tools is repeated under the gateway's names.
    fn write(&self, settings: &JsonFile, section: &[&str], around: &Surroundings) -> Result {
        settings.remove(section, "tools")?;
        settings.remove(section, "permission")?;
        let permission = [section, &["permission"]].concat();
        for entry in &self.0 {
            let mut tools = vec![entry.tool.clone()];
            for (in_client, server) in around.servers.iter().filter(|_| entry.tool != "*") {
                let renamed = |tool| format!("{GATEWAY}_{server}__{tool}");
                tools.extend(entry.tools_of(in_client).into_iter().map(renamed));
            }
            let is_alone = self.0.iter().filter(|it| it.tool == entry.tool).count() == 1;
            for tool in &tools {
                // Some tools take no patterns, not even this one.
                if entry.pattern == "*" && is_alone {
                    settings.set_last(&permission, tool, entry.action.as_str())?;
                } else if *tool == entry.tool {
                    let patterns = [&permission[..], &[tool]].concat();
                    settings.set(&patterns, &entry.pattern, entry.action.as_str())?;
                }
            }
        }
        Ok(())
    }
}

impl Entry {
    fn text(&self) -> String {
        let Self { tool, pattern, .. } = self;
        if pattern == "*" { tool.clone() } else { format!("{tool}: {pattern}") }
    }

    fn tools_of(&self, server: &str) -> Vec<String> {
        let prefix = format!("{}_", in_tool_names(server));
        if self.pattern == "*" { after(&prefix, &self.tool) } else { Vec::new() }
    }

    fn rule(&self, milder: &[&Self], around: &Surroundings) -> Option<Conditions> {
        let actions = match self.tool.as_str() {
            "read" => ANY_ACTION,
            "edit" => CHANGES,
            _ => {
                let spared =
                    |server: &str| milder.iter().flat_map(|it| it.tools_of(server)).collect();
                return around.tools(|server| (self.tools_of(server), spared(server)));
            }
        };
        let milder = milder.iter().filter(|later| matches(&later.tool, &self.tool));
        let spared = milder.map(|later| later.files(around)).collect::<Option<Vec<_>>>()?;
        if spared.iter().any(|pattern| pattern == "files:/**/*") {
            return None;
        }
        patterns::files(self.files(around)?, spared, actions)
    }

    /// It matches a path from the top of the work tree, and its `*` takes in slashes too. A rule can
    /// say that only of one that starts a name or ends the pattern.
    fn files(&self, around: &Surroundings) -> Option<String> {
        if self.pattern.starts_with(['/', '~', '$']) {
            return None;
        }
        let mut segments = Vec::new();
        let mut rest = self.pattern.split('/').peekable();
        while let Some(segment) = rest.next() {
            let inner = segment.trim_start_matches('*');
            let inner = if rest.peek().is_none() { inner.trim_end_matches('*') } else { inner };
            if inner.contains(['*', '[']) {
                return None;
            }
            if segment.starts_with('*') && segment != "**" {
                segments.push("**");
            }
            segments.push(segment);
        }
        let top = around.project.ancestors().find(|folder| folder.join(".git").exists());
        around.file_pattern(top.unwrap_or(&around.project), &segments.join("/"))
    }
}
