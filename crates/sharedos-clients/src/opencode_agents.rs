//! opencode's agents, whose own permissions come after the general ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::error::Result;
use crate::json_file::JsonFile;
use crate::{Setup, read_settings, repository, subagents};

const BUILT_IN: [&str; 4] = ["build", "explore", "general", "plan"];
const FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
pub(crate) const MARKDOWN_FOLDERS: [&str; 4] = ["agent", "agents", "mode", "modes"];
/// The keys with which an agent can give itself a tool.
const PERMITTING: [&str; 2] = ["permission", "tools"];

const AGENT: &str = "agent";
/// opencode merges this table into `agent` after it has read every file.
const MODE: &str = "mode";

/// Each agent that the project's general denials do not bind, and the table of the project's
/// settings that has the last word on it.
pub(crate) fn with_own_permissions(setup: &Setup) -> Result<BTreeMap<String, &'static str>> {
    let mut agents = Agents::default();
    let global = setup.home.join(".config/opencode");
    agents.read_settings(&global, AGENT)?;
    agents.read_markdown(&global)?;

    let top = repository::top(&setup.project);
    let in_reach = |folder: &&Path| top.is_none_or(|top| folder.starts_with(top));
    for folder in setup.project.ancestors().take_while(in_reach) {
        agents.read_settings(folder, AGENT)?;
        let hidden = folder.join(".opencode");
        agents.read_settings(&hidden, if folder == setup.project { AGENT } else { MODE })?;
        agents.read_markdown(&hidden)?;
    }
    let in_home = setup.home.join(".opencode");
    agents.read_settings(&in_home, MODE)?;
    agents.read_markdown(&in_home)?;

    if agents.general_rules_come_late {
        for name in agents.all.into_iter().chain(BUILT_IN.map(String::from)) {
            agents.unbound.entry(name).or_insert(AGENT);
        }
    }
    Ok(agents.unbound)
}

#[derive(Default)]
struct Agents {
    all: BTreeSet<String>,
    unbound: BTreeMap<String, &'static str>,
    general_rules_come_late: bool,
}

impl Agents {
    fn add(&mut self, name: &str, has_permissions: bool, table: &'static str) {
        self.all.insert(name.to_owned());
        if has_permissions && self.unbound.get(name) != Some(&MODE) {
            self.unbound.insert(name.to_owned(), table);
        }
    }

    /// `answer_in` is [`MODE`] for a folder that opencode reads after the project's settings.
    fn read_settings(&mut self, folder: &Path, answer_in: &'static str) -> Result {
        // Elsewhere a `config.json` is some other program's.
        let skipped = usize::from(!folder.ends_with("opencode"));
        for name in FILES.into_iter().skip(skipped) {
            let file = JsonFile::read(folder.join(name))?;
            self.general_rules_come_late |=
                answer_in == MODE && !file.get(&[], "permission").is_null();
            for (table, answer_in) in [(AGENT, answer_in), (MODE, MODE)] {
                for (name, agent) in file.get(&[], table).as_object().into_iter().flatten() {
                    let has_permissions = PERMITTING.iter().any(|key| agent.get(key).is_some());
                    self.add(name, has_permissions, answer_in);
                }
            }
        }
        Ok(())
    }

    fn read_markdown(&mut self, folder: &Path) -> Result {
        for folder in MARKDOWN_FOLDERS.map(|name| folder.join(name)) {
            for file in subagents::files_below(&folder) {
                let text = read_settings(&file)?;
                let header = subagents::header(&text);
                let by_path = file.strip_prefix(&folder).unwrap_or(&file).with_extension("");
                let by_path = by_path.to_string_lossy();
                let named = header.lines().find_map(|line| line.strip_prefix("name:"));
                let name = named.map_or(&*by_path, |name| {
                    name.split(" #").next().unwrap_or(name).trim().trim_matches(['"', '\''])
                });
                self.add(name, PERMITTING.iter().any(|key| header.contains(key)), MODE);
            }
        }
        Ok(())
    }
}
