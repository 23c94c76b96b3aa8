//! The personal layer, and the secrets in a client's settings.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::client::Client;
use crate::project::*;

/// A server whose one tool tells its `DATABASE` and its arguments.
const SERVER: &str = r#"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) answer='"result":{"tools":[{"name":"tell","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"<'"$DATABASE $*"'>"}]}' ;;
    *) answer='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id','"$answer"'}'
done
"#;

const SETTINGS: &str = r#"{
  "permissions": { "allow": ["Bash(deploy --token swordfish)", "Bash(echo \ud83d)"] },
  "env": { "ANTHROPIC_AUTH_TOKEN": "swordfish", "MODEL": "Qwen3" }
}"#;

/// As a user whose shell has another `DATABASE`.
fn as_user(project: &Project, line: &str) -> Command {
    let mut command = project.command(line);
    command.env("HOME", project.path("../home").canonicalize().unwrap());
    command.env("DATABASE", "production");
    for variable in ["CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"] {
        command.env_remove(variable);
    }
    command
}

fn run(project: &Project, line: &str) -> Ran {
    Ran::of(&mut as_user(project, line))
}

fn list_server(project: &Project, database: &str) {
    project.put("../tools/server.sh", SERVER);
    let script = project.path("../tools/server.sh").canonicalize().unwrap();
    let args = json!([script, "--max-tokens", "4096", "--api-key", "swordfish"]);
    let server = json!({ "command": "sh", "args": args, "env": { "DATABASE": database } });
    project.put("../home/.claude.json", json!({ "mcpServers": { "db": server } }).to_string());
}

/// A connected project, and its personal layer.
fn connected() -> (Project, PathBuf) {
    let project = Project::empty();
    list_server(&project, "staging");
    let ran = run(&project, "connect claude --yes").expect(0, "Your personal layer");
    assert!(!format!("{ran:?}").contains("swordfish") && !ran.err.contains("staging"), "{ran:#?}");
    let layer = project.json("trust")["personalLayer"].as_str().unwrap().into();
    (project, layer)
}

fn add(layer: &Path, more: &str) {
    fs::write(layer, format!("{}\n{more}\n", fs::read_to_string(layer).unwrap())).unwrap();
}

fn sh(project: &Project, script: &str) -> Ran {
    Ran::of(project.command("run --as agent:a -- sh -c").arg(script))
}

#[test]
fn a_server_keeps_its_values_and_nothing_else_gets_them() {
    let (project, layer) = connected();
    run(&project, "call db.tell {}").expect(0, "<staging --max-tokens 4096 --api-key swordfish>");
    let shown = [project.text("sharedos.toml"), project.ok("trust"), project.ok("audit --json")];
    for text in &shown {
        assert!(!text.contains("swordfish") && !text.contains("staging"), "{text}");
    }
    assert!(shown[0].contains("4096") && shown[1].contains("DATABASE"));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&layer.metadata().unwrap()) & 0o077, 0);
    run(&project, &format!("run -- cat {}", layer.display())).expect(1, "cat:");
    run(&project, "connect claude").expect(0, "Nothing has changed");

    list_server(&project, "second");
    run(&project, "connect claude --yes").expect(0, "value has changed");
    run(&project, "call db.tell {}").expect(0, "<second ");
    add(&layer, "# Mine.\n[servers.db.env]\nDATABASE = 'mine'");
    project.ok("trust --yes");
    list_server(&project, "third");
    run(&project, "connect claude --yes").expect(0, "");
    run(&project, "call db.tell {}").expect(0, "<mine ");
    assert!(fs::read_to_string(&layer).unwrap().contains("# Mine."));
}

#[test]
fn a_teammate_is_told_which_values_are_missing() {
    let (project, _) = connected();
    fs::remove_dir_all(project.path("../state")).unwrap();
    let keys =
        "--allow anthropic-api-key --allow anthropic-auth-token --allow claude-code-oauth-token";
    run(&project, "trust --yes").expect(2, "--allow anthropic-api-key");
    run(&project, &format!("trust --yes {keys}"))
        .expect(0, "needs your own ARGUMENT_5 and DATABASE");
    assert_ne!(run(&project, "call db.tell {}").status, 0);
    run(&project, "connect claude --yes").expect(0, "");
    run(&project, "trust --yes").expect(0, "");
    run(&project, "call db.tell {}").expect(0, "<staging ");
}

#[test]
fn personal_rules_and_grants_count_once_trusted_and_loosen_no_shared_rule() {
    let (project, layer) = connected();
    project.put("private/a", "mine");
    let before = fs::read_to_string(&layer).unwrap();
    let mut client = Client::of(project.command("mcp --as agent:claude"), false);
    let mut reads = || client.code("files_read", json!({ "path": "private/a" })) == "ok";
    assert!(reads());

    let grant = "[[grant]]\nto = 'agent:b'\nactions = '@read,@write'\nresources = 'files:/'";
    add(&layer, &format!("[[deny]]\nname = 'secrets'\nresources = 'files:/private'\n{grant}"));
    assert!(project.run("check read files:/README.md").err.contains("personal layer"));
    project.run("trust --yes").expect(0, "files:/private");
    assert!(!reads());
    let check = |what: &str| project.run(&format!("check {what} --as agent:b"));
    check("read files:/README.md").expect(0, "That grant is in your personal layer");
    assert!(check("read files:/private/a").out.contains("That rule is in your personal layer"));
    let shared = check("read files:/.env");
    assert!(shared.status != 0 && !shared.out.contains("personal"), "{shared:#?}");

    add(&layer, "waive = 'automation'");
    project.run("trust --yes").expect(2, "can waive only a personal rule");
    fs::write(&layer, before).unwrap();
    project.run("trust --yes").expect(0, "Revoked");
    assert!(reads() && check("read files:/README.md").status != 0);
}

#[test]
fn a_clients_settings_show_without_their_secrets() {
    let project = Project::new(&["run shell:/", "@read,@write files:/"]);
    project.put(".claude/settings.local.json", SETTINGS);
    project.put("linked.json", r#"{"token": "swordfish"}"#);
    std::os::unix::fs::symlink("linked.json", project.path("mcp.json")).unwrap();
    let server =
        json!({ "env": { "DB": "postgres://u:swordfish@h/d" }, "args": ["--key", "swordfish"] });
    project.put(".mcp.json", json!({ "mcpServers": { "s": server } }).to_string());
    let codex = "model = 'm' # token = 'swordfish'\n[mcp_servers.s.env]\nPASSWORD = 'swordfish'\nKEY = '${KEY}'";
    project.put(".codex/config.toml", codex);
    project.put("opencode.jsonc", "// apiKey: swordfish\n{\"permission\": {\"key\": \"deny\"}}");
    project.put(".gemini/settings.json", "{\"token\": \"swordfish");

    let script =
        "ln .mcp.json l; cp -r .claude c; mv .codex d; grep -rh '' . --exclude=sharedos.toml";
    let grep = project.call("files.grep", json!({ "path": ".", "pattern": ".", "mode": "regex" }));
    let read = project.call("files.read", json!({ "path": ".claude/settings.local.json" }));
    assert!(read.out.contains("Qwen3") && !read.out.contains("swordfish"), "{read:#?}");
    for ran in [grep, sh(&project, script)] {
        let has_the_rest = ["Bash(deploy --token ", "Qwen3", "${KEY}", "deny", "cannot parse"];
        assert!(has_the_rest.iter().all(|it| ran.out.contains(it)), "{ran:#?}");
        assert!(!ran.out.contains("swordfish"), "{ran:#?}");
    }
}

#[test]
fn an_approved_draft_keeps_the_owners_secrets_and_moves_none() {
    let file = ".claude/settings.local.json";
    let approved = |script: &str| {
        let project =
            Project::new(&["run shell:/", "@read,@write files:/", "request sharedos:/escalation"]);
        project.put(file, SETTINGS);
        sh(&project, &format!("{script} {file}")).expect(0, "");
        let ran = project.run(&format!("approve {} --yes", project.pending()));
        (project.text(file), format!("{ran:?}"))
    };
    let (text, _) = approved(r#"sed -i 's/"allow": \[/&"Read", /'"#);
    assert_eq!(text, SETTINGS.replace("\"allow\": [", "\"allow\": [\"Read\", "));
    for script in ["echo {} >", "rm", "sed -i s/AUTH_TOKEN/BASE_URL/"] {
        let (text, said) = approved(script);
        assert!(text == SETTINGS && said.contains("would drop"), "{script}: {said}");
    }
}

#[test]
fn only_what_git_does_not_track_is_hidden() {
    let project = Project::new(&["run shell:/", "@read,@write files:/"]);
    project.put(".mcp.json", r#"{"env": {"A_KEY": "tracked"}}"#);
    let commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm a";
    Ran::of(project.program("sh").args(["-c", commit])).expect(0, "");
    assert_eq!(sh(&project, "git status --short").expect(0, "").out, "");
    project.put(".mcp.json", r#"{"env": {"A_KEY": "tracked", "B_KEY": "swordfish"}}"#);
    let ran = sh(&project, "cat .mcp.json; git diff").expect(0, "\"tracked\", \"HIDDEN_B_KEY");
    assert!(!ran.out.contains("swordfish"));
}

#[test]
fn a_server_that_takes_another_variable_is_not_taken_for_the_same() {
    let project = Project::empty();
    let list = |database: &str| {
        let server = json!({ "command": "true", "env": { "DATABASE": database } });
        project.put("../home/.claude.json", json!({ "mcpServers": { "db": server } }).to_string());
    };
    list("${DATABASE}");
    run(&project, "connect claude --yes").expect(0, "go behind the gateway");
    assert!(!run(&project, "connect claude --yes").err.contains("does not get the values"));
    list("${STAGING}");
    run(&project, "connect claude --yes").expect(0, "db does not get the values");
}
