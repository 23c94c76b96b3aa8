//! opencode.

use std::path::Path;

use serde_json::json;

use crate::error::Result;
use crate::home::ClientHome;
use crate::json_file::JsonFile;
use crate::opencode_agents;
use crate::server_list::{
    Later, ListedServer, OWN_FOLDER, OWN_LOGIN, Reading, ServerList, respell_references,
};
use crate::{Facts, FoundServer, GATEWAY, ServerDefinition, SettingsFile, Setup};

pub(crate) const FACTS: Facts = Facts {
    name: "opencode",
    program: "opencode",
    key_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "OPENCODE_API_KEY",
        "OPENROUTER_API_KEY",
    ],
    hosts: &[
        "api.anthropic.com",
        "api.openai.com",
        "generativelanguage.googleapis.com",
        "opencode.ai",
        "openrouter.ai",
    ],
    optional_hosts: &[],
    login_file: ".local/share/opencode/auth.json",
    login_hint: "Set your provider's key, or log in once with `sharedos run -- opencode auth login`.",
    gateway_hint: None,
    environment: &[
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ],
    hides_system_git_settings: false,
    servers,
    sandbox_settings,
    gateway_settings,
};

/// Both lists go from the weakest file to the strongest.
pub(crate) const HOME_FILES: [&str; 3] = [
    ".config/opencode/config.json",
    ".config/opencode/opencode.json",
    ".config/opencode/opencode.jsonc",
];
/// The one that is written in a `HOME` of the sandbox.
pub(crate) const SANDBOX_FILE: &str = ".config/opencode/opencode.json";
pub(crate) const PROJECT_FILES: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// The permissions of its own tools. `edit` stands for all that write.
const OWN_TOOLS: [&str; 10] =
    ["bash", "edit", "glob", "grep", "lsp", "read", "skill", "task", "webfetch", "websearch"];

fn servers(project: &Path, home: &ClientHome, moved: &[String]) -> Result<Vec<FoundServer>> {
    let mut list = ServerList::new(Later::Merges);
    for name in HOME_FILES {
        let file = JsonFile::read(home.join(name))?;
        list.add_own(&file.path, file.get(&[], "mcp"));
    }
    for name in PROJECT_FILES {
        let file = JsonFile::read(project.join(name))?;
        list.add_from_repository(&file.path, file.get(&[], "mcp"));
    }
    Ok(list.found(moved, |_, listed| !listed.is_false("enabled"), define))
}

fn define(listed: &ListedServer) -> Reading {
    listed.refuse(&["oauth"], OWN_LOGIN)?;
    listed.refuse(&["cwd"], OWN_FOLDER)?;

    let mut words = listed.field::<Vec<String>>("command")?.into_iter();
    let mut definition = ServerDefinition {
        command: words.next(),
        args: words.collect(),
        env: listed.texts("environment")?,
        url: listed.field("url")?,
        headers: listed.texts("headers")?,
    };
    if definition.texts_mut().any(|text| text.contains("{file:")) {
        return Err("it takes a value from a file".to_owned());
    }
    respell_references(&mut definition, r"\{env:([A-Za-z0-9_]+)\}")?;
    Ok(definition)
}

fn sandbox_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(setup.home.join(SANDBOX_FILE))?;
    add_gateway(&settings, setup)?;
    settings.set(&[], "autoupdate", false)?;
    settings.set(&[], "share", "disabled")?;
    // Its snapshots run git over the whole project, which the sandbox shows only in part.
    settings.set(&[], "snapshot", false)?;
    // At each start it would fetch a library for plugins into this folder, and so file a request.
    let offline = SettingsFile {
        path: setup.home.join(".config/opencode/.npmrc"),
        contents: "offline=true\n".to_owned(),
    };
    Ok(vec![settings.finish(), offline])
}

fn gateway_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let settings = strongest_file(&setup.project, &PROJECT_FILES, "opencode.json")?;
    add_gateway(&settings, setup)?;
    deny_own_tools(&settings, &[])?;
    for (agent, table) in opencode_agents::with_own_permissions(setup)? {
        deny_own_tools(&settings, &[table, &agent])?;
    }
    Ok(vec![settings.finish()])
}

fn deny_own_tools(settings: &JsonFile, section: &[&str]) -> Result {
    if let Some(for_all_tools) = settings.get(section, "permission").as_str() {
        settings.set(section, "permission", json!({ "*": for_all_tools }))?;
    }
    let permission = [section, &["permission"]].concat();
    keys_of_our_denials().try_for_each(|key| settings.set_last(&permission, &key, "deny"))
}

/// The last rule that matches decides, and a key keeps the place that it has in the weakest file.
/// `bash *` matches just what `bash` does. As a new key it comes last, and replaces no rule.
pub(crate) fn keys_of_our_denials() -> impl Iterator<Item = String> {
    OWN_TOOLS.into_iter().map(|tool| format!("{tool} *"))
}

fn strongest_file(folder: &Path, names: &[&str], otherwise: &str) -> Result<JsonFile> {
    let existing = names.iter().map(|name| folder.join(name)).rfind(|path| path.exists());
    JsonFile::read(existing.unwrap_or_else(|| folder.join(otherwise)))
}

fn add_gateway(settings: &JsonFile, setup: &Setup) -> Result {
    let gateway = json!({ "type": "local", "command": setup.gateway, "enabled": true });
    settings.set(&["mcp"], GATEWAY, gateway)?;
    for name in &setup.moved_servers {
        settings.set(&["mcp", name], "enabled", false)?;
    }
    Ok(())
}
