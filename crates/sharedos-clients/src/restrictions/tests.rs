use std::fs;

use serde_json::{Value, json};

use super::*;

const TOOLS_FOLDERS: &str = "files:/**/{.git,.venv,__pycache__,node_modules,target,venv}/**";

/// A home with the project in `project`, and a server `My Notes` behind the gateway.
struct User {
    client: Client,
    around: Surroundings,
    inside: tempfile::TempDir,
    _home: tempfile::TempDir,
}

impl User {
    fn of(client: Client, files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().canonicalize().unwrap();
        fs::create_dir_all(folder.join("project/.git")).unwrap();
        files.iter().for_each(|(path, text)| put(&folder.join(path), text));
        let around = Surroundings {
            project: folder.join("project"),
            root: Some(folder.join("project")),
            home: ClientHome::plain(folder),
            servers: [("My Notes".to_owned(), "notes".to_owned())].into(),
        };
        Self { client, around, inside: tempfile::tempdir().unwrap(), _home: home }
    }

    /// What keeps each restriction, with `!` before an exception.
    fn keepers(&self) -> Vec<String> {
        let describe = |restriction: Restriction| {
            let keeper = match restriction.keeper {
                Keeper::Rule(rule) => {
                    let spared = rule.except_resources.iter().filter(|it| *it != TOOLS_FOLDERS);
                    let spared: String = spared.map(|it| format!(" !{it}")).collect();
                    let changes = if rule.actions.is_empty() { "" } else { "change " };
                    format!("{changes}{}{spared}", rule.resources.join(" "))
                }
                Keeper::Client => format!("client: {}", restriction.text),
                Keeper::Nobody(_) => format!("lost: {}", restriction.text),
            };
            if restriction.asks { format!("ask {keeper}") } else { keeper }
        };
        self.client.restrictions(&self.around).unwrap().into_iter().map(describe).collect()
    }

    fn inside(&self, path: &str) -> String {
        let mut ruled = self.client.restrictions(&self.around).unwrap();
        ruled.retain(|it| matches!(it.keeper, Keeper::Rule(_)));
        self.client.write_restrictions(&self.around, &ruled, self.inside.path()).unwrap();
        fs::read_to_string(self.inside.path().join(path)).unwrap_or_default()
    }
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn claudes_denials_become_rules_where_a_rule_can_say_them() {
    for (entry, expected) in [
        ("Read(./private/**)", "files:/**/private"),
        ("Read(*.{a})", "files:/**/*.[{]a[}]"),
        ("Edit(docs/api/*.md)", "change files:/docs/api/*.md"),
        ("Write(/dist/)", "change files:/dist"),
        ("Read(~/project/a)", "files:/a"),
        ("Read(~/*/a)", "files:/a"),
        ("Read(//**/a)", "files:/**/a"),
        ("WebFetch(domain:*.Example.com)", "net:/*.example.com"),
        ("mcp__My_Notes", "notes:/tools/*"),
        ("mcp__My_Notes__drop_all", "notes:/tools/drop{_,.,%2F}all"),
        ("mcp__My_Notes__del*", "notes:/tools/del*"),
        ("mcp__My_Notes2__drop", ""),
        ("Read(~/.ssh/**)", ""),
        ("Read(../other)", ""),
        ("Read(./node_modules/**)", ""),
        ("Edit(**)", ""),
        ("Edit", ""),
        ("WebFetch(domain:*)", ""),
        ("Bash(git reset --hard:*)", ""),
    ] {
        let settings = json!({ "permissions": { "deny": [entry] } }).to_string();
        let user = User::of(Client::Claude, &[("project/.claude/settings.json", &settings)]);
        let expected = if expected.is_empty() { &format!("client: {entry}") } else { expected };
        assert_eq!(user.keepers(), [expected]);
    }
}

#[test]
fn claude_keeps_its_denials_inside_and_does_not_ask_twice() {
    let own = r#"{"permissions": {"deny": ["Read(~/a)"], "defaultMode": "plan"}}"#;
    let local = r#"{"permissions": {"ask": ["Edit(*.sql)", "Edit(!a.sql)", "Bash(git push *)"]},
        "sandbox": {"filesystem": {"denyWrite": ["./out"]}}}"#;
    let files = [(".claude/settings.json", own), ("project/.claude/settings.local.json", local)];
    let user = User::of(Client::Claude, &files);
    let expected = [
        "client: Read(~/a)",
        "lost: defaultMode: plan",
        "ask change files:/**/*.sql !files:/**/a.sql",
        "ask client: Bash(git push *)",
        "change files:/out",
    ];
    assert_eq!(user.keepers(), expected);

    put(&user.inside.path().join(".claude/settings.json"), r#"{"permissions": {"deny": []}}"#);
    let inside: Value = serde_json::from_str(&user.inside(".claude/settings.json")).unwrap();
    let in_full = format!("Read(/{}/a)", user.around.home.folder().display());
    assert_eq!(inside["permissions"]["deny"], json!([in_full, "Read(~/a)"]));
    assert_eq!(inside["permissions"]["ask"], json!(["Edit(!a.sql)", "Bash(git push *)"]));
}

#[test]
fn codex_keeps_its_rules_and_its_lists_of_tools_become_ours() {
    let rules = r#"
        prefix_rule(pattern=["ls"], decision="allow")
        # prefix_rule(pattern=["rm"], decision="forbidden")
        prefix_rule(
            pattern = ["git", ["push", "tag"]],
            decision = "prompt",
        )
        network_rule(host="example.com", protocol="https", decision="deny")"#;
    let settings = r#"
        sandbox_mode = "read-only"
        [mcp_servers."My Notes"]
        enabled_tools = ["find", "add"]
        disabled_tools = ["drop"]
        tools.add.approval_mode = "prompt""#;
    let files = [(".codex/rules/default.rules", rules), (".codex/config.toml", settings)];
    let user = User::of(Client::Codex, &files);
    let expected = [
        "ask client: git [ push tag ]",
        "net:/example.com",
        "notes:/tools/* !notes:/tools/find !notes:/tools/add",
        "notes:/tools/drop",
        "ask notes:/tools/add",
        "lost: sandbox_mode = read-only",
    ];
    assert_eq!(user.keepers(), expected);

    put(&user.inside.path().join(".codex/rules/planted.rules"), "(");
    assert_eq!(user.inside(".codex/rules/planted.rules"), "");
    assert_eq!(user.inside(".codex/rules/user-0.rules"), rules);
    assert!(user.inside(".codex/config.toml").contains("on-request"));
    assert!(User::of(Client::Codex, &[]).inside(".codex/config.toml").contains("never"));
}

#[test]
fn geminis_policies_rank_above_ours_and_reach_servers_by_rule() {
    let policy = r#"
        [[rule]]
        toolName = "run_shell_command"
        commandPrefix = "git reset"
        decision = "deny"
        priority = 0
        [[rule]]
        mcpName = "My Notes"
        decision = "ask_user"
        priority = 10
        [[rule]]
        toolName = "mcp_My_Notes_find"
        decision = "allow"
        priority = 20
        [[rule]]
        mcpName = "*"
        toolName = "add"
        argsPattern = "secret"
        decision = "deny"
        priority = 30"#;
    let settings = r#"{"tools": {"confirmationRequired": ["replace"], "exclude": ["wipe"]},
        "mcpServers": {"My Notes": {"includeTools": ["find"], "excludeTools": ["drop"]}}}"#;
    let files = [(".gemini/policies/mine.toml", policy), (".gemini/settings.json", settings)];
    let user = User::of(Client::Gemini, &files);
    let expected = [
        "notes:/tools/wipe",
        "ask client: replace",
        "notes:/tools/* !notes:/tools/find",
        "notes:/tools/drop",
        "client: run_shell_command git reset",
        "ask notes:/tools/* !notes:/tools/find",
        "ask notes:/tools/add",
    ];
    assert_eq!(user.keepers(), expected);

    assert!(user.inside(".gemini/policies/user-0.toml").contains("priority = 0"));
    let copy = user.inside(".gemini/policies/user-1.toml");
    assert!(copy.contains("git reset") && !copy.contains("priority = 0"), "{copy}");
    assert!(user.inside(".gemini/settings.json").contains("replace"));
}

#[test]
fn in_opencode_the_last_entry_decides() {
    let own = r#"{"tools": {"My_Notes_*": false, "My_Notes_find": true},
        "permission": {"read": {"*.env": "deny", "a*b": "deny", "sample.env": "allow"},
            "edit": {"src/*.ts": "ask"}, "bash": {"git *": "deny", "git diff*": "allow"}},
        "agent": {"plan": {"permission": {"My_Notes_find": "deny"}}}}"#;
    let shared = r#"{"permission": {"bash": {"git *": "ask"}}}"#;
    let files = [(".config/opencode/opencode.json", own), ("project/opencode.json", shared)];
    let user = User::of(Client::Opencode, &files);
    let expected = [
        "notes:/tools/* !notes:/tools/find",
        "files:/**/*.env !files:/sample.env",
        "client: read: a*b",
        "ask change files:/src/**/*.ts",
        "ask client: bash: git *",
        "client: My_Notes_find (agent plan)",
    ];
    assert_eq!(user.keepers(), expected);

    let inside: String = user.inside(".config/opencode/opencode.json").split_whitespace().collect();
    for part in [
        r#""read":{"*":"allow","*.env":"deny","#,
        r#""edit":{"src/*.ts":"allow"}"#,
        r#""bash":{"git*":"ask","gitdiff*":"allow"}"#,
        r#""sharedos_notes__find":"deny""#,
    ] {
        assert!(inside.contains(part), "{part} in {inside}");
    }
}

#[test]
fn what_cannot_be_kept_is_not_said_to_be() {
    let agent = "---\ndisallowedTools: mcp__My_Notes__drop\n---\n";
    let other = "---\nname: b\n---\nmcp__My_Notes__drop";
    let user =
        User::of(Client::Claude, &[(".claude/agents/a.md", agent), (".claude/agents/b.md", other)]);
    assert_eq!(user.keepers(), ["lost: a subagent's tools of My Notes"]);

    let excluded = r#"{"tools": {"exclude": ["run_shell_command"]}}"#;
    let user = User::of(Client::Gemini, &[(".gemini/settings.json", excluded)]);
    assert_eq!(user.keepers(), ["client: run_shell_command"]);

    let both = r#"{"mcp": {"sharedos": {}}, "permission": {"webfetch": "deny", "bash *": "deny"}}"#;
    let user = User::of(Client::Opencode, &[("project/opencode.json", both)]);
    assert_eq!(user.keepers(), ["client: webfetch"]);
}

#[test]
fn nothing_of_an_earlier_start_overrules_the_users_settings() {
    let user = User::of(Client::Opencode, &[]);
    let planted = ".config/opencode/opencode.jsonc";
    put(&user.inside.path().join(planted), r#"{"permission": "allow"}"#);
    assert_eq!(user.inside(planted), "{}\n");

    let user = User::of(Client::Codex, &[(".codex/config.toml", "web_search = 'disabled'")]);
    assert!(user.inside(".codex/config.toml").contains("web_search"));
    put(&user.around.home.join(".codex/config.toml"), "");
    assert!(!user.inside(".codex/config.toml").contains("web_search"));
}
