//! Codex.

use std::path::Path;

use crate::error::Result;
use crate::home::ClientHome;
use crate::server_list::{Later, ListedServer, OWN_FOLDER, OWN_LOGIN, Reading, ServerList};
use crate::toml_file::TomlFile;
use crate::{Facts, FoundServer, GATEWAY, ServerDefinition, SettingsFile, Setup, folder_key};

pub(crate) const FACTS: Facts = Facts {
    name: "Codex",
    program: "codex",
    key_variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    // For announcements.
    optional_hosts: &["raw.githubusercontent.com"],
    login_file: ".codex/auth.json",
    login_hint: "Log in once with `sharedos run -- codex login --device-auth`. \
                 For `codex exec`, it is enough to set CODEX_API_KEY.",
    gateway_hint: Some(
        "Codex ignores these settings, and keeps its own tools, until you let it trust this folder. \
         Even then it keeps `apply_patch`, which only its own read-only sandbox holds back.",
    ),
    environment: &[],
    hides_system_git_settings: false,
    servers,
    sandbox_settings,
    gateway_settings,
};

pub(crate) const SETTINGS: &str = ".codex/config.toml";
const GATEWAY_TABLE: [&str; 2] = ["mcp_servers", GATEWAY];

const APPROVAL: &str = "default_tools_approval_mode";
/// What a user can have said of the gateway's tools.
const TOOL_RULES: [&str; 4] = [APPROVAL, "disabled_tools", "enabled_tools", "tools"];

/// The features that give it tools of its own.
pub(crate) const OWN_TOOLS: &[&str] =
    &["apps", "browser_use", "computer_use", "image_generation", "shell_tool", "view_image"];

/// A server gets few variables besides those that its table names.
const GATEWAY_VARIABLES: &[&str] = &["XDG_STATE_HOME", "HTTPS_PROXY", "NO_PROXY"];

fn servers(project: &Path, home: &ClientHome, moved: &[String]) -> Result<Vec<FoundServer>> {
    let own = TomlFile::read(home.join(SETTINGS))?;
    let shared = TomlFile::read(project.join(SETTINGS))?;

    let mut list = ServerList::new(Later::Merges);
    list.add_own(&own.path, own.get(&[], "mcp_servers"));
    list.add_from_repository(&shared.path, shared.get(&[], "mcp_servers"));
    Ok(list.found(moved, |_, listed| !listed.is_false("enabled"), define))
}

fn define(listed: &ListedServer) -> Reading {
    listed.refuse(&["oauth", "oauth_resource", "scopes", "http_headers_helper"], OWN_LOGIN)?;
    listed.refuse(&["cwd"], OWN_FOLDER)?;

    let mut definition = ServerDefinition {
        command: listed.field("command")?,
        args: listed.field("args")?,
        env: listed.texts("env")?,
        url: listed.field("url")?,
        headers: listed.texts("http_headers")?,
    };
    // Codex expands nothing, so this text must not be taken for a reference.
    if definition.texts_mut().any(|text| text.contains("${")) {
        return Err("it has a `${` that Codex passes on as text".to_owned());
    }

    let reference = |variable: &str| format!("${{{variable}}}");
    for variable in listed.field::<Vec<String>>("env_vars")? {
        definition.env.entry(variable).or_insert_with_key(|variable| reference(variable));
    }
    for (header, variable) in listed.texts("env_http_headers")? {
        definition.headers.insert(header, reference(&variable));
    }
    if let Some(variable) = listed.field::<Option<String>>("bearer_token_env_var")? {
        let bearer = format!("Bearer {}", reference(&variable));
        definition.headers.insert("Authorization".to_owned(), bearer);
    }
    Ok(definition)
}

fn sandbox_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let mut settings = TomlFile::read(setup.home.join(SETTINGS))?;
    settings.set(&[], "sandbox_mode", "danger-full-access")?;
    settings.set(&[], "check_for_update_on_startup", false)?;
    // A second Codex would find the first one's socket in the home, and work in that one's sandbox.
    settings.set(&["features"], "daemon_auto_start", false)?;
    // At each start, it would fetch a list of plugins from GitHub, and so file requests.
    settings.set(&["features"], "plugins", false)?;
    settings.set(&["analytics"], "enabled", false)?;
    settings.set(&["feedback"], "enabled", false)?;
    settings.set(&["projects", folder_key(&setup.project)?], "trust_level", "trusted")?;

    add_gateway(&mut settings, setup)?;
    disable_moved(&mut settings, &TomlFile::read(setup.project.join(SETTINGS))?, setup)?;
    Ok(vec![settings.finish()])
}

fn gateway_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let mut settings = TomlFile::read(setup.project.join(SETTINGS))?;
    // No setting removes `apply_patch`. With these two it changes nothing, and does not ask to.
    settings.set(&[], "sandbox_mode", "read-only")?;
    settings.set(&[], "approval_policy", "never")?;
    settings.set(&["agents"], "enabled", false)?;
    settings.set(&[], "web_search", "disabled")?;
    for feature in OWN_TOOLS {
        settings.set(&["features"], feature, false)?;
    }

    add_gateway(&mut settings, setup)?;
    settings.add(&GATEWAY_TABLE, "env_vars", GATEWAY_VARIABLES)?;
    settings.add(&GATEWAY_TABLE, "env_vars", &setup.variables)?;
    disable_moved(&mut settings, &TomlFile::read(setup.home.join(SETTINGS))?, setup)?;
    Ok(vec![settings.finish()])
}

fn add_gateway(settings: &mut TomlFile, setup: &Setup) -> Result {
    let (command, args) = setup.gateway_command()?;
    // A checkout may have brought a server with this name. What is set below keeps its place.
    let kept = [TOOL_RULES, ["command", "args", "required", "startup_timeout_sec"]].concat();
    settings.clear(&GATEWAY_TABLE, &kept)?;
    settings.set(&GATEWAY_TABLE, "command", command)?;
    settings.set(&GATEWAY_TABLE, "args", toml_edit::Array::from_iter(args))?;
    // It lists tools only once, so it has to wait for them.
    settings.set(&GATEWAY_TABLE, "required", true)?;
    settings.set(&GATEWAY_TABLE, "startup_timeout_sec", 30)?;
    if settings.get(&GATEWAY_TABLE, APPROVAL).is_null() {
        settings.set(&GATEWAY_TABLE, APPROVAL, "approve")?;
    }
    Ok(())
}

/// Switches off, in `settings`, the moved servers that it or the `other` file lists.
fn disable_moved(settings: &mut TomlFile, other: &TomlFile, setup: &Setup) -> Result {
    for name in &setup.moved_servers {
        let table = ["mcp_servers", name];
        // Codex does not start if a server has neither of these, or has both once the two files are
        // merged. The stand-ins keep a secret from being copied.
        for (key, stand_in) in [("command", "false"), ("url", "http://moved.invalid")] {
            if settings.get(&table, key).is_null() && !other.get(&table, key).is_null() {
                settings.set(&table, key, stand_in)?;
            }
        }
        if !settings.get(&["mcp_servers"], name).is_null() {
            settings.set(&table, "enabled", false)?;
        }
    }
    Ok(())
}
