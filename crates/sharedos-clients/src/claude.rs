//! Claude Code.

use std::path::Path;

use serde_json::{Value, json};

use crate::error::Result;
use crate::home::ClientHome;
use crate::json_file::JsonFile;
use crate::repository::main_checkout;
use crate::server_list::{Later, ListedServer, OLD_TRANSPORT, OWN_LOGIN, Reading, ServerList};
use crate::{Facts, FoundServer, GATEWAY, ServerDefinition, SettingsFile, Setup, folder_key};

pub(crate) const FACTS: Facts = Facts {
    name: "Claude Code",
    program: "claude",
    key_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    hosts: &["api.anthropic.com", "claude.ai", "platform.claude.com"],
    optional_hosts: &[],
    login_file: ".claude/.credentials.json",
    login_hint: "Set ANTHROPIC_API_KEY, or log in once with `sharedos run -- claude auth login`.",
    gateway_hint: Some(
        "Start it in this folder. In a subfolder it keeps its own tools, unless this folder is the \
         top of a repository's main checkout.",
    ),
    environment: &[
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        // Without this it refuses to turn its prompts off for root.
        ("IS_SANDBOX", "1"),
    ],
    hides_system_git_settings: false,
    servers,
    sandbox_settings,
    gateway_settings,
};

pub(crate) const STATE: &str = ".claude.json";
pub(crate) const SETTINGS: &str = ".claude/settings.json";
pub(crate) const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// Sub-agents are among them, since they can make worktrees and have tools of their own.
pub(crate) const OWN_TOOLS: &[&str] = &[
    "Agent",
    "Bash",
    "CronCreate",
    "CronDelete",
    "CronList",
    "Edit",
    "EnterWorktree",
    "ExitWorktree",
    "Glob",
    "Grep",
    "LSP",
    "ListAgents",
    "Monitor",
    "NotebookEdit",
    "PowerShell",
    "Read",
    "SendMessage",
    "Skill",
    "WebFetch",
    "WebSearch",
    "Workflow",
    "Write",
];

fn servers(project: &Path, home: &ClientHome, moved: &[String]) -> Result<Vec<FoundServer>> {
    let state = JsonFile::read(home.join(STATE))?;
    let shared = JsonFile::read(project.join(".mcp.json"))?;
    let checkout = main_checkout(project);
    let this_project = ["projects", folder_key(&checkout)?];

    let mut rejected = state.list(&this_project, "disabledMcpjsonServers");
    for path in [home.join(SETTINGS), project.join(SETTINGS), project.join(LOCAL_SETTINGS)] {
        let settings = JsonFile::read(path)?;
        rejected.extend(settings.list(&[], "disabledMcpjsonServers"));
    }
    let mut shared_servers = shared.get(&[], "mcpServers");
    if let Some(servers) = shared_servers.as_object_mut() {
        servers.retain(|name, _| moved.contains(name) || !rejected.contains(name));
    }

    let mut list = ServerList::new(Later::Replaces);
    list.add_own(&state.path, state.get(&[], "mcpServers"));
    list.add_from_repository(&shared.path, shared_servers);
    list.add_own(&state.path, state.get(&this_project, "mcpServers"));

    let disabled = state.list(&this_project, "disabledMcpServers");
    Ok(list.found(moved, |name, _| !disabled.contains(name), define))
}

fn define(listed: &ListedServer) -> Reading {
    let transport: String = listed.field("type")?;
    if !["", "stdio", "http", "streamable-http"].contains(&transport.as_str()) {
        return Err(OLD_TRANSPORT.to_owned());
    }
    listed.refuse(&["oauth", "headersHelper"], OWN_LOGIN)?;
    Ok(ServerDefinition {
        command: listed.field("command")?,
        args: listed.field("args")?,
        env: listed.texts("env")?,
        url: listed.field("url")?,
        headers: listed.texts("headers")?,
    })
}

fn sandbox_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let state = JsonFile::read(setup.home.join(STATE))?;
    state.set(&[], "hasCompletedOnboarding", true)?;
    // Or else it opens with an offer to turn its prompts on again.
    state.set(&[], "hasSeenAutoDefaultNudge", true)?;
    state.set(&["mcpServers"], GATEWAY, gateway_entry(setup)?)?;
    // Which of the two it goes by depends on whether the sandbox shows the repository.
    for folder in [&setup.project, &main_checkout(&setup.project)] {
        let this_project = ["projects", folder_key(folder)?];
        state.set(&this_project, "hasTrustDialogAccepted", true)?;
        state.add(&this_project, "disabledMcpServers", &setup.moved_servers)?;
    }
    if let Some(answer) = &setup.key_answer {
        answer.record(&state)?;
    }

    let settings = JsonFile::read(setup.home.join(SETTINGS))?;
    settings.set(&["permissions"], "defaultMode", "bypassPermissions")?;
    settings.set(&[], "skipDangerousModePermissionPrompt", true)?;
    settings.set(&["sandbox"], "enabled", false)?;
    settings.add(&[], "disabledMcpjsonServers", &setup.moved_servers)?;
    Ok(vec![state.finish(), settings.finish()])
}

fn gateway_settings(setup: &Setup) -> Result<Vec<SettingsFile>> {
    let state = JsonFile::read(setup.home.join(STATE))?;
    let checkout = main_checkout(&setup.project);
    let project = folder_key(&checkout)?;
    state.set(&["projects", project, "mcpServers"], GATEWAY, gateway_entry(setup)?)?;
    state.add(&["projects", project], "disabledMcpServers", &setup.moved_servers)?;

    let settings = JsonFile::read(setup.project.join(LOCAL_SETTINGS))?;
    settings.add(&["permissions"], "allow", &[format!("mcp__{GATEWAY}")])?;
    settings.add(&["permissions"], "deny", OWN_TOOLS)?;
    Ok(vec![state.finish(), settings.finish()])
}

fn gateway_entry(setup: &Setup) -> Result<Value> {
    let (command, args) = setup.gateway_command()?;
    Ok(json!({ "type": "stdio", "command": command, "args": args }))
}
