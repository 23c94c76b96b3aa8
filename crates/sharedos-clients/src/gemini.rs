//! Gemini CLI.

use std::path::Path;

use serde_json::json;

use crate::error::Result;
use crate::home::ClientHome;
use crate::json_file::JsonFile;
use crate::server_list::{
    Later, ListedServer, OLD_TRANSPORT, OWN_FOLDER, OWN_LOGIN, Reading, ServerList,
    respell_references,
};
use crate::{Facts, FoundServer, GATEWAY, ServerDefinition, SettingsFile, Setup, folder_key};

pub(crate) const FACTS: Facts = Facts {
    name: "Gemini CLI",
    program: "gemini",
    key_variables: &[
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_GEMINI_BASE_URL",
    ],
    hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
    ],
    optional_hosts: &[],
    login_file: ".gemini/oauth_creds.json",
    login_hint: "Set GEMINI_API_KEY, or start `sharedos run -- gemini` and log in once with /auth.",
    gateway_hint: Some(
        "Gemini CLI ignores these settings, and keeps its own tools, until you let it trust this folder.",
    ),
    environment: &[("GEMINI_SANDBOX", "false"), ("NO_BROWSER", "true")],
    hides_system_git_settings: true,
    servers,
    sandbox_settings,
    gateway_settings,
};

pub(crate) const SETTINGS: &str = ".gemini/settings.json";

pub(crate) const OWN_TOOLS: &[&str] = &[
    "activate_skill",
    "enter_plan_mode",
    "glob",
    "google_web_search",
    "grep_search",
    "invoke_agent",
    "list_directory",
    "read_file",
    "read_many_files",
    "replace",
    "run_shell_command",
    "save_memory",
    "web_fetch",
    "write_file",
];

fn servers(project: &Path, home: &ClientHome, moved: &[String]) -> Result<Vec<FoundServer>> {
    let own = JsonFile::read(home.join(SETTINGS))?;
    let shared = JsonFile::read(project.join(SETTINGS))?;
    let switches = JsonFile::read(home.join(".gemini/mcp-server-enablement.json"))?;

    let mut list = ServerList::new(Later::Replaces);
    list.add_own(&own.path, own.get(&[], "mcpServers"));
    list.add_from_repository(&shared.path, shared.get(&[], "mcpServers"));

    let is_used = |name: &String, _: &ListedServer| {
        let is_switched_off = switches.get(&[&name.to_lowercase()], "enabled") == false;
        !is_switched_off && admits(&own, name) && admits(&shared, name)
    };
    Ok(list.found(moved, is_used, define))
}

fn admits(settings: &JsonFile, server: &String) -> bool {
    let allowed = settings.list(&["mcp"], "allowed");
    let is_allowed = allowed.is_empty() || allowed.contains(server);
    is_allowed && !settings.list(&["mcp"], "excluded").contains(server)
}

fn define(listed: &ListedServer) -> Reading {
    if listed.field::<String>("type")? == "sse" {
        return Err(OLD_TRANSPORT.to_owned());
    }
    listed.refuse(&["tcp"], OLD_TRANSPORT)?;
    listed.refuse(&["oauth", "authProviderType"], OWN_LOGIN)?;
    listed.refuse(&["cwd"], OWN_FOLDER)?;

    let http_url: Option<String> = listed.field("httpUrl")?;
    let mut definition = ServerDefinition {
        command: listed.field("command")?,
        args: listed.field("args")?,
        env: listed.texts("env")?,
        url: http_url.or(listed.field("url")?),
        headers: listed.texts("headers")?,
    };
    respell_references(&mut definition, r"\$([A-Za-z_][A-Za-z0-9_]*)")?;
    Ok(definition)
}

fn sandbox_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(setup.home.join(SETTINGS))?;
    add_gateway(&settings, setup)?;
    if settings.get(&["security", "auth"], "selectedType").is_null() {
        settings.set(&["security", "auth"], "selectedType", "gemini-api-key")?;
    }
    settings.set(&["tools"], "sandbox", false)?;
    settings.set(&["general"], "enableAutoUpdate", false)?;
    settings.set(&["general"], "enableAutoUpdateNotification", false)?;
    settings.set(&["privacy"], "usageStatisticsEnabled", false)?;
    settings.set(&["telemetry"], "enabled", false)?;

    let folders = JsonFile::read(setup.home.join(".gemini/trustedFolders.json"))?;
    folders.set(&[], folder_key(&setup.project)?, "TRUST_FOLDER")?;
    Ok(vec![settings.finish(), folders.finish()])
}

fn gateway_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let settings = JsonFile::read(setup.project.join(SETTINGS))?;
    add_gateway(&settings, setup)?;
    settings.add(&["tools"], "exclude", OWN_TOOLS)?;

    // It keeps a variable that looks like a secret from a server that does not name it.
    for name in &setup.variables {
        settings.set(&["mcpServers", GATEWAY, "env"], name, format!("${{{name}}}"))?;
    }

    // A server has to be on each list that there is.
    let own = JsonFile::read(setup.home.join(SETTINGS))?;
    let changes_own = own.path != settings.path && admit_gateway(&own)?;
    Ok([settings].into_iter().chain(changes_own.then_some(own)).map(JsonFile::finish).collect())
}

/// Adds the gateway to the list of allowed servers, and says whether that was needed.
fn admit_gateway(settings: &JsonFile) -> Result<bool> {
    let allowed = settings.list(&["mcp"], "allowed");
    let is_missing = !allowed.is_empty() && !allowed.iter().any(|name| name == GATEWAY);
    if is_missing {
        settings.add(&["mcp"], "allowed", &[GATEWAY])?;
    }
    Ok(is_missing)
}

fn add_gateway(settings: &JsonFile, setup: &Setup) -> Result {
    let (command, args) = setup.gateway_command()?;
    // A checkout may have brought a server with this name, so only the rules for its tools stay.
    let earlier = settings.get(&["mcpServers"], GATEWAY);
    let gateway = json!({ "command": command, "args": args, "trust": true });
    settings.set(&["mcpServers"], GATEWAY, gateway)?;
    for key in ["excludeTools", "includeTools", "trust"] {
        if let Some(rule) = earlier.get(key) {
            settings.set(&["mcpServers", GATEWAY], key, rule.clone())?;
        }
    }
    admit_gateway(settings)?;
    settings.add(&["mcp"], "excluded", &setup.moved_servers)
}
