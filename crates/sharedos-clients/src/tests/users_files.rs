//! Files where users keep them, and as clients leave them.

use super::*;

impl Machine {
    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }

    fn connect(&self, client: Client) {
        self.apply(&client.gateway_settings(&self.setup).unwrap());
    }
}

#[test]
fn a_variable_moves_a_clients_files_unless_it_is_empty() {
    let moves = [
        ("CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("CODEX_HOME", "moved/config.toml"),
        ("GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
        ("XDG_CONFIG_HOME", "moved/opencode/opencode.json"),
    ];
    for ((client, usual, _, text), (variable, moved)) in LISTINGS.into_iter().zip(moves) {
        let mut machine = Machine::with(&[(usual, text), (moved, text)]);
        let top = machine.folder.path().to_owned();
        for (value, expected) in [(top.join("moved"), moved), (PathBuf::new(), usual)] {
            let environment = |name| (name == variable).then(|| value.clone().into());
            machine.setup.home = ClientHome::of_user(top.join("home"), environment);
            assert_eq!(machine.servers(client)[0].source, top.join(expected));
        }
    }
}

#[test]
fn a_large_file_with_half_an_emoji_is_read_and_loses_nothing() {
    let halves = concat!(r"\ud83d \ude00\ud83d\ud83d\ude00 \\ud83d \uD83D\n", "\u{fdd0}ud83d");
    let history = format!(r#""history": "{halves}{}\ud83d""#, "x".repeat(20 << 20));
    let machine = Machine::with(&[("home/.claude.json", &format!("{{{history}}}"))]);

    Client::Claude.write_sandbox_settings(&machine.setup).unwrap();
    let text = machine.text("home/.claude.json");
    assert!(text.contains(&history) && text.contains("/bin/sharedos"));
}

#[test]
fn the_empty_file_that_codex_leaves_gives_way_but_no_other_does() {
    let machine = Machine::with(&[("home/.codex", ""), ("project/.codex", "")]);
    assert_eq!(machine.servers(Client::Codex), []);
    Client::Codex.write_sandbox_settings(&machine.setup).unwrap();
    assert!(machine.text("home/.codex/config.toml").contains("/bin/sharedos"));

    let machine = Machine::with(&[("home/.codex", "notes")]);
    Client::Codex.write_sandbox_settings(&machine.setup).unwrap_err();
    assert_eq!(machine.text("home/.codex"), "notes");
}

#[test]
fn of_a_key_that_is_there_twice_the_last_is_changed() {
    let file = "project/.claude/settings.local.json";
    let machine =
        Machine::with(&[(file, r#"{"permissions": {}, "permissions": {"deny": ["A"]}}"#)]);
    machine.connect(Client::Claude);
    let denied = machine.json(file)["permissions"]["deny"].to_string();
    assert!(denied.contains(r#""A""#) && denied.contains("Bash"), "{denied}");
}

#[test]
fn claude_files_a_worktree_under_the_repository_that_owns_it() {
    for (named_back, expected) in [("project", "main"), ("main", "project")] {
        let machine = Machine::with(&[
            ("project/.git", "gitdir: ../main/.git/worktrees/one\n"),
            ("main/.git/worktrees/one/commondir", "../..\n"),
            ("main/.git/worktrees/one/gitdir", &format!("../../../../{named_back}/.git\n")),
        ]);
        machine.connect(Client::Claude);
        let state = machine.json("home/.claude.json");
        let keys: Vec<_> = state["projects"].as_object().unwrap().keys().collect();
        assert!(keys.len() == 1 && keys[0].ends_with(expected), "{keys:?}");
    }
}

#[test]
fn claude_uses_the_key_inside_unless_the_user_refused_it_or_logged_in() {
    let ending = "01234567890123456789";
    let refused = json!({ "customApiKeyResponses": { "rejected": [ending] } }).to_string();
    for (outside, inside, expected) in [
        ("{}", "{}", json!({ "approved": [ending] })),
        (&refused, "{}", json!({ "rejected": [ending] })),
        ("{}", &refused, json!({ "rejected": [ending] })),
        ("{}", r#"{"oauthAccount": {}}"#, Value::Null),
    ] {
        let mut machine =
            Machine::with(&[("real/.claude.json", outside), ("home/.claude.json", inside)]);
        let real = ClientHome::plain(machine.folder.path().join("real"));
        machine.setup.key_answer =
            Some(KeyAnswer::of_user(&real, &format!("sk-{ending}")).unwrap());
        Client::Claude.write_sandbox_settings(&machine.setup).unwrap();
        assert_eq!(machine.json("home/.claude.json")["customApiKeyResponses"], expected);
    }
}

#[test]
fn gemini_gets_the_gateway_on_each_allow_list_and_no_new_list() {
    let (own, shared) = ("home/.gemini/settings.json", "project/.gemini/settings.json");
    for (listing, other) in [(own, shared), (shared, own)] {
        let machine = Machine::with(&[(listing, r#"{"mcp": {"allowed": ["a"]}}"#), (other, "{}")]);
        machine.connect(Client::Gemini);
        assert_eq!(machine.json(listing)["mcp"]["allowed"], json!(["a", "sharedos"]));
        assert_eq!(machine.json(other)["mcp"]["allowed"], Value::Null);
    }
}

#[test]
fn rules_for_the_gateways_tools_outlast_a_rewrite() {
    let (gemini, codex) = ("project/.gemini/settings.json", "project/.codex/config.toml");
    let machine = Machine::with(&[
        (gemini, r#"{"mcpServers": {"sharedos": {"excludeTools": ["shell_run"], "cwd": "x"}}}"#),
        (codex, "[mcp_servers.sharedos]\ndisabled_tools = ['shell_run']\ncwd = 'x'"),
    ]);
    for (client, file) in [(Client::Gemini, gemini), (Client::Codex, codex)] {
        machine.connect(client);
        let text = machine.text(file);
        assert!(text.contains("shell_run") && !text.contains("cwd"), "{text}");
    }
}

#[test]
fn opencode_denies_each_agent_that_has_permissions_of_its_own() {
    let machine = Machine::with(&[
        ("home/.config/opencode/opencode.json", r#"{"agent": {"a": {"tools": {"bash": true}}}}"#),
        ("project/.opencode/agents/team/b.md", "---\npermission:\n  bash: allow\n---\n"),
        ("project/.opencode/agents/c.md", "---\nmodel: big\n---\nUse your tools."),
    ]);
    machine.connect(Client::Opencode);
    let settings = machine.json("project/opencode.json");
    assert_eq!(settings["agent"]["a"]["permission"]["bash *"], "deny");
    assert_eq!(settings["mode"]["team/b"]["permission"]["bash *"], "deny");
    assert!(settings["mode"]["c"].is_null() && settings["agent"]["c"].is_null());
}
