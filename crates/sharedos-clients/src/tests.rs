mod users_files;

use std::fs;

use serde_json::{Value, json};

use super::*;

struct Machine {
    setup: Setup,
    folder: tempfile::TempDir,
}

impl Machine {
    /// Paths begin with `home/` or `project/`.
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup {
            home: ClientHome::plain(folder.path().join("home")),
            project: folder.path().join("project"),
            gateway: vec!["/bin/sharedos".to_owned(), "mcp".to_owned()],
            moved_servers: vec!["docs".to_owned()],
            variables: vec!["KEY".to_owned()],
            key_answer: None,
        };
        let machine = Self { setup, folder };
        for (path, text) in files {
            machine.write(path, text);
        }
        machine
    }

    fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn apply(&self, files: &[SettingsFile]) {
        for file in files {
            self.write(&file.path, &file.contents);
        }
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.folder.path().join(path)).unwrap()
    }

    fn servers(&self, client: Client) -> Vec<FoundServer> {
        client.servers(&self.setup.project, &self.setup.home, &[]).unwrap()
    }
}

/// The same server as each client lists it: the user's file, the project's file and the text.
const LISTINGS: [(Client, &str, &str, &str); 4] = [
    (
        Client::Claude,
        "home/.claude.json",
        "project/.mcp.json",
        r#"{"mcpServers": {"docs": {"command": "npx", "args": ["docs"], "env": {"KEY": "${KEY}"}}}}"#,
    ),
    (
        Client::Codex,
        "home/.codex/config.toml",
        "project/.codex/config.toml",
        "mcp_servers = { docs = { command = 'npx', args = ['docs'], env_vars = ['KEY'] } }\r\n",
    ),
    (
        Client::Gemini,
        "home/.gemini/settings.json",
        "project/.gemini/settings.json",
        r#"{"mcpServers": {"docs": {"command": "npx", "args": ["docs"], "env": {"KEY": "$KEY"}}}}"#,
    ),
    (
        Client::Opencode,
        "home/.config/opencode/opencode.json",
        "project/opencode.jsonc",
        r#"{"mcp": {"docs": {"command": ["npx", "docs"], /* why */ "environment": {"KEY": "{env:KEY}"},}}}"#,
    ),
];

#[test]
fn every_client_yields_the_same_server_and_says_where_it_came_from() {
    let definition = ServerDefinition {
        command: Some("npx".to_owned()),
        args: vec!["docs".to_owned()],
        env: [("KEY".to_owned(), "${KEY}".to_owned())].into(),
        ..ServerDefinition::default()
    };
    for (client, own, shared, text) in LISTINGS {
        for (path, from_repository) in [(own, false), (shared, true)] {
            let machine = Machine::with(&[(path, &format!("\u{feff}{text}"))]);
            let expected = FoundServer {
                name: "docs".to_owned(),
                from_repository,
                source: machine.folder.path().join(path),
                definition: Ok(definition.clone()),
            };
            assert_eq!(machine.servers(client), [expected]);
        }
    }
}

#[test]
fn a_moved_server_is_switched_off_and_a_second_run_changes_nothing() {
    for (client, own, shared, text) in LISTINGS {
        for path in [own, shared] {
            for settings in [Client::sandbox_settings, Client::gateway_settings] {
                let machine = Machine::with(&[(path, text)]);
                let files = settings(client, &machine.setup).unwrap();
                machine.apply(&files);
                assert_eq!(machine.servers(client), [], "{path}");
                let Setup { project, home, moved_servers, .. } = &machine.setup;
                assert_eq!(client.servers(project, home, moved_servers).unwrap().len(), 1);
                assert_eq!(settings(client, &machine.setup).unwrap(), files);
            }
        }
    }
}

#[test]
fn a_file_that_does_not_parse_is_an_error() {
    for (client, own, _, _) in LISTINGS {
        for text in ["{\"token\": \"hunter2\" = ", "[1]]"] {
            let machine = Machine::with(&[(own, text)]);
            let error = client.sandbox_settings(&machine.setup).unwrap_err().to_string();
            assert!(error.contains(own) && !error.contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn a_setting_of_the_wrong_kind_is_not_overwritten() {
    let text = r#"{"permissions": {"deny": "Bash"}}"#;
    let machine = Machine::with(&[("project/.claude/settings.local.json", text)]);
    let error = Client::Claude.gateway_settings(&machine.setup).unwrap_err();
    assert!(error.to_string().contains("deny is not a list"), "{error}");
}

#[test]
fn a_link_in_the_sandboxs_home_or_the_project_is_refused() {
    let machine =
        Machine::with(&[("elsewhere/settings.json", "{}"), ("home/a", ""), ("project/a", "")]);
    for folder in [machine.setup.home.folder(), &machine.setup.project] {
        std::os::unix::fs::symlink("../elsewhere", folder.join(".gemini")).unwrap();
    }
    for settings in [Client::sandbox_settings, Client::gateway_settings] {
        let error = settings(Client::Gemini, &machine.setup).unwrap_err();
        assert!(error.to_string().contains(".gemini is a link"), "{error}");
    }
}

#[test]
fn a_server_that_would_work_differently_is_left_with_a_reason() {
    let servers = json!({ "mcpServers": {
        "a": { "type": "sse", "url": "https://example.com/sse" },
        "b": { "command": "b", "cwd": "/srv" },
        "c": { "command": "c", "env": { "KEY": "${KEY:-none}" } },
        "d": { "command": "d", "args": "hunter2" },
        "e": {},
    }});
    let machine = Machine::with(&[("home/.gemini/settings.json", &servers.to_string())]);
    let found = machine.servers(Client::Gemini);
    let reasons: Vec<_> = found.into_iter().map(|server| server.definition.unwrap_err()).collect();
    let expected = [
        "it speaks neither stdio nor streamable HTTP",
        "it starts in a folder of its own (`cwd`)",
        "it has a `${...}` that is more than a variable's name",
        "its `args` is malformed",
        "it needs either a command or a URL",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn a_repository_that_changes_ones_own_server_has_a_say_in_it() {
    let machine = Machine::with(&[
        (
            "home/.codex/config.toml",
            "[mcp_servers.docs]\nurl = 'https://a'\nbearer_token_env_var = 'KEY'",
        ),
        ("project/.codex/config.toml", "[mcp_servers.docs]\nurl = 'https://b'"),
    ]);
    let server = machine.servers(Client::Codex).remove(0);
    assert!(server.from_repository);
    let definition = server.definition.unwrap();
    assert_eq!(definition.url.unwrap(), "https://b");
    assert_eq!(definition.headers["Authorization"], "Bearer ${KEY}");
}

#[test]
fn codex_keeps_its_other_settings_and_hands_the_gateway_the_servers_variables() {
    let own = "[mcp_servers.docs]\nurl = 'https://a/hunter2'\nbearer_token_env_var = 'KEY'";
    let shared = "# Ours.\nmodel = 'big'\n\n[features]\nshell_tool = true # Why.\n";
    let machine =
        Machine::with(&[("home/.codex/config.toml", own), ("project/.codex/config.toml", shared)]);
    machine.apply(&Client::Codex.gateway_settings(&machine.setup).unwrap());

    assert_eq!(machine.text("home/.codex/config.toml"), own);
    let text = machine.text("project/.codex/config.toml");
    assert!(text.starts_with("# Ours.\nmodel = 'big'\n"), "{text}");
    assert!(text.contains("shell_tool = false # Why."), "{text}");
    assert!(text.contains(r#""KEY"]"#) && !text.contains("hunter2"), "{text}");
}

#[test]
fn opencode_keeps_its_comments_and_denies_after_any_rule_that_allows() {
    let before = "{\n  // Ours.\n  \"permission\": {\"bash\": \"ask\", \"*\": \"allow\"}\n}\n";
    let machine = Machine::with(&[("project/opencode.jsonc", before)]);
    machine.apply(&Client::Opencode.gateway_settings(&machine.setup).unwrap());

    let text = machine.text("project/opencode.jsonc");
    assert!(text.contains("// Ours."), "{text}");
    assert!(text.find(r#""*": "allow""#).unwrap() < text.find(r#""bash *": "deny""#).unwrap());
    assert!(text.contains(r#""bash": "ask""#), "{text}");
}

#[test]
fn claude_keeps_its_rules_and_is_not_made_to_trust_the_folder() {
    let machine = Machine::with(&[
        ("home/.claude.json", r#"{"userID": "me"}"#),
        ("project/.claude/settings.local.json", r#"{"permissions": {"deny": ["Agent"]}}"#),
    ]);
    machine.apply(&Client::Claude.gateway_settings(&machine.setup).unwrap());

    let state = machine.text("home/.claude.json");
    assert!(state.contains(r#""userID": "me""#) && !state.contains("hasTrust"), "{state}");
    let settings = machine.text("project/.claude/settings.local.json");
    let settings: Value = serde_json::from_str(&settings).unwrap();
    let denied = settings["permissions"]["deny"].as_array().unwrap();
    assert!(denied.contains(&json!("Agent")) && denied.contains(&json!("Bash")));
}
