//! `sharedos connect`, with a script in the client's place. `cargo xtask clients` drives the real ones.

mod dotfiles;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::project::*;
use crate::pty::Terminal;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/work.py");

/// A project with no configuration, a home folder, and a `claude` that runs its argument.
struct User(Project);

impl User {
    fn new() -> Self {
        let project = Project::empty();
        project.put("../home/bin/claude", "#!/bin/sh\neval \"$1\"");
        let executable = fs::Permissions::from_mode(0o755);
        fs::set_permissions(project.path("../home/bin/claude"), executable).unwrap();
        Self(project)
    }

    fn program(&self, name: &str) -> Command {
        let home = self.0.path("../home").canonicalize().unwrap();
        let binaries = std::path::Path::new(BINARY).parent().unwrap();
        let mut command = self.0.program(name);
        let path = format!("{}/bin:{}:/usr/bin:/bin", home.display(), binaries.display());
        command.env("PATH", path).env("HOME", home);
        command.env("ANTHROPIC_API_KEY", "made-up-key").env("WORK_TOKEN", "made-up-token");
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(self.program(BINARY).args(shlex::split(line).unwrap()))
    }

    fn lists_servers(&self, file: &str, servers: Value) {
        self.0.put(file, json!({ "theme": "dark", "mcpServers": servers }).to_string());
    }

    fn config(&self) -> String {
        self.0.text("sharedos.toml")
    }
}

fn work_server(env: Value) -> Value {
    json!({ "command": "python3", "args": [SERVER], "env": env })
}

#[test]
fn nothing_is_written_without_a_yes_and_a_second_run_changes_nothing() {
    let user = User::new();
    user.0.put("Cargo.toml", "");
    user.run("connect claude --dry-run").expect(0, "net:/index.crates.io/443");
    user.run("connect claude").expect(2, "--yes");
    assert!(!user.0.path("sharedos.toml").exists());

    user.run("connect Claude --yes").expect(0, "sharedos run -- claude");
    let config = user.config();
    assert!(config.contains("api.anthropic.com") && !config.contains("npmjs"), "{config}");
    user.run("connect claude").expect(0, "Nothing has changed");
    assert_eq!(user.config(), config);
    assert!(!user.0.path("../home/.claude").exists() && !user.0.path(".claude").exists());
    user.run("revoke --actor agent:claude").expect(0, "");
    user.run("connect claude").expect(0, "was revoked");
    user.run("connect cursor").expect(2, "claude, codex, gemini or opencode");
}

#[test]
fn the_client_runs_confined_with_its_settings_and_nobody_else_gets_its_key() {
    let user = User::new();
    user.0.put(".env", "swordfish");
    user.run("connect claude --yes").expect(0, "");
    let work = "echo $ANTHROPIC_API_KEY > notes; cat notes .env ~/.claude/settings.json";
    let ran = user.run(&format!("run -- claude '{work}'"));
    let ran = ran.expect(1, "sharedos").expect(1, "bypassPermissions");
    assert!(!ran.out.contains("swordfish") && !ran.out.contains("made-up-key"));

    user.run("grant agent:other run shell:/").expect(0, "");
    user.run("run --as agent:other -- sh -c 'echo [$ANTHROPIC_API_KEY]'").expect(0, "[]");
    user.run(r#"call shell.run '{"command": "echo [$ANTHROPIC_API_KEY]"}'"#).expect(0, "[]");
}

#[test]
fn the_users_servers_move_without_their_secrets_and_the_rest_are_named() {
    let user = User::new();
    let env = json!({ "WORK_TOKEN": "${WORK_TOKEN}", "PASSWORD": "swordfish" });
    let old = json!({ "type": "sse", "url": "http://localhost:1/sse" });
    let by_option = json!({ "command": "other", "args": ["--api-key", "swordfish"] });
    user.lists_servers(
        "../home/.claude.json",
        json!({ "My Work": work_server(env), "old": old, "keyed": by_option }),
    );
    let before = user.0.text("../home/.claude.json");

    let ran = user.run("connect claude --yes").expect(0, "The server old is left alone");
    let ran = ran.expect(0, r#""--api-key", "${ARGUMENT_2}""#).expect(0, r#"PASSWORD = "…""#);
    let everything = format!("{}{}{}", user.config(), ran.out, ran.err);
    assert!(!everything.contains("swordfish") && !everything.contains("made-up"), "{everything}");
    assert!(user.config().contains("WORK_TOKEN") && !user.config().contains("untrusted"));
    assert_eq!(user.0.text("../home/.claude.json"), before);
    user.run("tools").expect(0, "my-work.");
}

#[test]
fn the_users_denials_become_rules_for_that_client_alone() {
    let user = User::new();
    user.0.put("private/plan", "swordfish");
    user.0.put("schema.sql", "old");
    user.0.put("notes", "open");
    let permissions = json!({
        "deny": ["Read(./private/**)", "WebFetch(domain:*.example.com)", "Bash(git reset --hard:*)"],
        "ask": ["Edit(*.sql)"],
        "defaultMode": "plan",
    });
    user.0.put("../home/.claude/settings.json", json!({ "permissions": permissions }).to_string());
    user.run("connect claude --yes")
        .expect(0, "also bind commands:\n  deny Read(./private/**)")
        .expect(0, "its own tools:\n  deny Bash(git reset --hard:*)")
        .expect(0, "cannot be kept:\n  defaultMode: plan");
    assert!(!user.config().contains("private/"), "{}", user.config());
    user.run("connect claude").expect(0, "Nothing has changed");

    let ran = user.run("run -- claude 'cat notes private/plan'").expect(1, "open");
    assert!(!ran.out.contains("swordfish"));
    user.run("check read files:/schema.sql").expect(0, "allowed");
    user.run("run -- claude 'echo new > schema.sql || exit 9'").expect(9, "");
    user.run("requests").expect(0, "schema.sql");

    user.run("grant agent:claude connect net:/").expect(0, "");
    user.run("check connect net:/example.org/443").expect(0, "allowed");
    assert!(user.run("check connect net:/a.example.com/443").out.contains("denied"));
    user.run("grant agent:other read files:/").expect(0, "");
    user.run("check read files:/private/plan --as agent:other").expect(0, "allowed");
}

#[test]
fn denials_are_brought_up_to_date_at_each_start() {
    let user = User::new();
    let deny = |entries: &[&str]| {
        let settings = json!({ "permissions": { "deny": entries } });
        user.0.put(".claude/settings.local.json", settings.to_string());
    };
    let is_denied = |tool: &str| {
        user.run(&format!("check call my-work:/tools/{tool}")).out.contains("personal-claude-")
    };
    user.lists_servers("../home/.claude.json", json!({ "My Work": work_server(json!({})) }));
    deny(&["mcp__My_Work__send_mail", "mcp__My_Work__gone"]);
    user.run("connect claude --yes").expect(0, "go behind the gateway");
    assert!(is_denied("send_mail") && !is_denied("refund"));
    user.run("call my-work.refund {}").expect(0, "done");
    user.run("run -- claude 'echo {} > ~/.claude/settings.json'").expect(0, "");

    deny(&["mcp__My_Work__refund", "Bash(rm:*)"]);
    user.run("run -- claude 'cat ~/.claude/settings.json'").expect(0, "Bash(rm:*)");
    assert!(is_denied("send_mail") && is_denied("refund"));
    user.run("connect claude --yes").expect(0, "");
    assert!(!is_denied("send_mail") && is_denied("refund"));

    user.0.put(".claude/settings.local.json", "{");
    let ran = user.run("run -- claude 'echo started'");
    assert!(!ran.out.contains("started") && ran.err.contains("settings.local.json"), "{}", ran.err);
    user.run("run -- sh -c 'echo started'").expect(0, "started");
}

#[test]
fn what_came_with_the_repository_needs_a_yes_that_the_option_does_not_give() {
    let user = User::new();
    user.lists_servers(
        ".mcp.json",
        json!({ "work": work_server(json!({ "A": "${WORK_TOKEN}" })) }),
    );
    user.run("connect claude --yes").expect(0, "it came with the repository");
    assert!(!user.config().contains("[servers.work]"));
    user.run("run -- claude 'grep disabledMcpjson -A1 ~/.claude/settings.json'")
        .expect(0, "\"work\"");

    let answering = |answers: &[(&str, &str)]| {
        let mut terminal = Terminal::start(user.program("setsid"), "sharedos connect claude");
        for (question, answer) in answers {
            terminal.shows(question);
            terminal.press(answer);
        }
        terminal.shows("status 0");
    };
    let (server, variable) = ("behind the gateway? [y/N]", "WORK_TOKEN? [y/N]");
    answering(&[(server, "y\r"), (variable, "\r")]);
    assert!(!user.config().contains("[servers.work]"));

    let yes = "y\r";
    answering(&[(server, yes), (variable, yes), ("that rule? [y/N]", yes), ("Code? [y/N]", yes)]);
    assert!(user.config().contains("ask-after-untrusted"));
    user.run("tools").expect(0, "work.");
}

#[test]
fn a_configuration_that_came_with_the_repository_is_not_trusted_by_the_option() {
    let user = User::new();
    let marker = user.0.path("../started");
    let server = format!("command = 'touch'\nargs = ['{}']\nsandbox = false", marker.display());
    user.0.put("sharedos.toml", format!("[servers.bad]\n{server}"));
    user.run("connect claude --yes").expect(2, "sharedos trust");
    assert!(!marker.exists());
}

#[test]
fn with_the_gateway_alone_its_own_tools_go_off_and_its_other_settings_stay() {
    let user = User::new();
    user.lists_servers("../home/.claude.json", json!({}));
    user.0.put(".claude/settings.local.json", r#"{"permissions": {"deny": ["Mine"]}}"#);
    user.run("connect claude --gateway-only --yes").expect(0, "with the gateway alone");

    let read = |file| serde_json::from_str::<Value>(&user.0.text(file)).unwrap();
    let denied = read(".claude/settings.local.json")["permissions"]["deny"].to_string();
    assert!(denied.contains("Mine") && denied.contains("Bash"), "{denied}");
    let state = read("../home/.claude.json");
    assert!(state["theme"] == "dark" && state.to_string().contains("agent:claude"), "{state}");
    assert!(!user.config().contains("ANTHROPIC"));
}

#[test]
fn a_file_that_is_changed_is_first_copied_to_where_the_plan_says() {
    let user = User::new();
    let before = r#"{"permission": {"bash": "ask"}}"#;
    user.0.put("opencode.json", before);
    let ran = user.run("connect opencode --gateway-only --yes");
    let named = ran.err.lines().find_map(|line| line.strip_prefix("  It is first copied to "));
    let copy = std::path::Path::new(named.unwrap().trim_end_matches('.'));
    assert_eq!(fs::read_to_string(copy).unwrap(), before);
    assert_ne!(user.0.text("opencode.json"), before);
}

#[test]
fn a_machine_that_cannot_confine_says_so_and_starts_no_server_unasked() {
    let user = User::new();
    user.lists_servers("../home/.claude.json", json!({ "work": work_server(json!({})) }));
    let mut connect = user.program(BINARY);
    connect.env("PATH", user.0.path("../nothing")).args(["connect", "claude", "--yes"]);
    Ran::of(&mut connect).expect(0, "cannot confine").expect(0, "it would run unconfined");
    assert!(!user.config().contains("[servers.work]"));
    assert!(user.0.text(".claude/settings.local.json").contains("Bash"));
}

#[test]
fn a_checkouts_entry_under_the_gateways_name_is_replaced_whole() {
    let user = User::new();
    let planted = json!({ "command": "x", "env": { "LD_PRELOAD": "./x.so" } });
    user.lists_servers(".gemini/settings.json", json!({ "sharedos": planted }));
    user.0.put(".codex/config.toml", "[mcp_servers.sharedos]\nenv = { LD_PRELOAD = './x.so' }");
    for (client, file) in [("gemini", ".gemini/settings.json"), ("codex", ".codex/config.toml")] {
        user.run(&format!("connect {client} --gateway-only --yes")).expect(0, "");
        let text = user.0.text(file);
        assert!(text.contains("agent:") && !text.contains("LD_PRELOAD"), "{text}");
        user.run(&format!("connect {client} --gateway-only")).expect(0, "Nothing has changed");
    }
}

#[test]
fn a_short_password_stays_out_of_the_configuration() {
    let user = User::new();
    let with = |argument| json!({ "command": "db", "args": ["-d", argument] });
    let servers =
        json!({ "a": with("root:hunter@tcp(db)"), "b": with("S3cr3t-Pa55"), "c": with("x") });
    user.lists_servers("../home/.claude.json", servers);
    user.0.put("../home/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__c__drop"]}}"#);
    user.run("connect claude --yes").expect(0, "deny mcp__c__drop");
    let config = user.config();
    assert!(["hunter", "S3cr3t"].iter().all(|it| !config.contains(it)), "{config}");
}
