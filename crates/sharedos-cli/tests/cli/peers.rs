//! The gateway between clients and servers that other people wrote.

use std::process::{Command, Stdio};

use xtask::eventually;

use crate::client::*;
use crate::guides::{blocks, page};
use crate::project::*;

pub(crate) fn script(name: &str) -> String {
    format!("{}/tests/peers/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn installed(path: &str) -> String {
    let path = format!("{}/../../target/peers/{path}", env!("CARGO_MANIFEST_DIR"));
    assert!(fs::exists(&path).unwrap(), "run `cargo xtask test`, which installs {path}");
    path
}

pub(crate) fn typescript(project: &Project, era: &str, steps: &Value, command: &[&str]) -> Value {
    let mut client = project.program("node");
    client
        .args([&script("client.mjs"), era, &steps.to_string()])
        .args(command)
        .env("PEERS", installed(""));
    serde_json::from_str(&Ran::of(&mut client).expect(0, "").out).unwrap()
}

pub(crate) const GATEWAY: [&str; 4] = [BINARY, "mcp", "--as", "agent:a"];

/// The manual's server tables, with the programs where the tests keep them.
fn recipes() -> String {
    let manual = page("docs/reference/mcp.md");
    let tables: String =
        blocks(&manual, "toml").into_iter().filter(|it| it.contains("\"mcp-server-")).collect();
    let at = |tables: String, (folder, name)| {
        tables.replace(
            &format!("\"{name}\""),
            &format!("'{}'", installed(&format!("{folder}/{name}"))),
        )
    };
    [("node_modules/.bin", "mcp-server-filesystem"), ("venv/bin", "mcp-server-git")]
        .into_iter()
        .fold(tables, at)
}

fn repository(grants: &[&str]) -> Project {
    let project = Project::new(grants);
    let commit = "git init -q && git add README.md && git -c user.name=a -c user.email=a@example.com commit -qm first";
    Ran::of(project.program("sh").args(["-c", commit])).expect(0, "");
    project
}

#[test]
fn the_official_clients_work_in_both_eras() {
    let project = Project::new(&["@read,@write files:/", "* sharedos:/", "* sharedos.messaging:/"]);
    for (mode, revision) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let ran = Ran::of(
            project
                .program(installed("venv/bin/python"))
                .args([&script("client.py"), mode])
                .args(GATEWAY),
        );
        let seen: Value = serde_json::from_str(&ran.expect(0, "").out).unwrap();
        assert_eq!(
            json!([seen[0], seen[1].as_array().unwrap().len(), seen[2], seen[3]]),
            json!([revision, 14, "hello\n", "host_policy_denied"])
        );
    }
    let read = |path| json!(["callTool", { "name": "files_read", "arguments": { "path": path } }]);
    for era in ["legacy", "modern"] {
        let seen = typescript(
            &project,
            era,
            &json!([["listTools", {}], read("README.md"), read(".env")]),
            &GATEWAY,
        );
        assert_eq!(seen[0]["tools"].as_array().unwrap().len(), 14, "{seen}");
        assert!(
            seen[1]["structuredContent"]["content"] == "hello\n" && seen[2]["isError"] == true,
            "{seen}"
        );
    }
}

#[test]
fn the_official_clients_see_a_held_call_progress_go_on_and_end_when_cancelled() {
    let python = installed("venv/bin/python");
    let clients = [
        [&*python, "held.py", "legacy"],
        [&*python, "held.py", "auto"],
        ["node", "held.mjs", "legacy"],
        ["node", "held.mjs", "modern"],
    ];
    for [program, name, era] in clients {
        let project = crate::held_calls::asking_project();
        let mut client = project.program(program);
        client.args([&script(name), era]).args(GATEWAY).env("PEERS", installed(""));
        Ran::of(&mut client).expect(0, "went on");
        assert_eq!(project.text("ci/approved"), "x");
        assert!(!project.path("ci/cancelled").exists(), "{name} {era}");
    }
}

#[test]
fn an_allowed_call_gives_what_it_would_directly() {
    let project = repository(&["@read files:/"]);
    project.put("docs/a.png", "not really");
    let everything = installed("node_modules/.bin/mcp-server-everything");
    project
        .configure(&format!(
            "{}\n[servers.all]\ncommand = '{everything}'\nsandbox = false",
            recipes().replace("\ncommand = ", "\nsandbox = false\ncommand = ")
        ))
        .expect(0, "Trusted");
    let (filesystem, git) = (
        installed("node_modules/.bin/mcp-server-filesystem"),
        installed("venv/bin/mcp-server-git"),
    );
    let cases = [
        (
            "fs",
            vec![&*filesystem, "."],
            json!({ "read_text_file": { "path": "README.md" }, "read_media_file": { "path": "docs/a.png" }, "directory_tree": { "path": "docs" }, "read_file": { "path": "none" } }),
        ),
        (
            "git",
            vec![&*git, "--repository", "."],
            json!({ "git_log": { "repo_path": "." }, "git_show": { "repo_path": ".", "revision": "none" } }),
        ),
        (
            "all",
            vec![&*everything],
            json!({
                "get-tiny-image": {}, "get-resource-links": { "count": 2 }, "get-structured-content": { "location": "Chicago" },
                "get-annotated-message": { "messageType": "success", "includeImage": true }, "get-sum": { "a": 0.1, "b": 2 },
            }),
        ),
    ];
    for (server, command, calls) in cases {
        project.ok(&format!("grant agent:a call {server}:/tools"));
        let steps = |prefix: &str| {
            let calls = calls.as_object().unwrap().iter().map(|(name, arguments)| json!(["callTool", { "name": format!("{prefix}{name}"), "arguments": arguments }]));
            [json!(["listTools", {}])].into_iter().chain(calls).collect()
        };
        let direct = typescript(&project, "legacy", &steps(""), &command);
        let guarded = typescript(&project, "legacy", &steps(&format!("{server}__")), &GATEWAY);
        assert_eq!(guarded.as_array().unwrap()[1..], direct.as_array().unwrap()[1..]);
        for name in calls.as_object().unwrap().keys() {
            let find = |listed: &Value, name: &str| {
                listed[0]["tools"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|tool| tool["name"] == name)
                    .unwrap()
                    .clone()
            };
            let (ours, theirs) =
                (find(&guarded, &format!("{server}__{name}")), find(&direct, name));
            for part in ["title", "description", "inputSchema", "outputSchema", "annotations"] {
                assert_eq!(ours[part], theirs[part]);
            }
        }
    }
}

#[test]
fn resources_prompts_and_progress_pass_only_as_granted() {
    let project = Project::new(&[]);
    project.configure(&format!(
        "[servers.all]\ncommand = '{}'\nsandbox = false",
        installed("node_modules/.bin/mcp-server-everything")
    ));
    let mut client = Client::new(&project);
    let uri = "demo://resource/static/document/features.md";
    let uses = [
        ("resources/read", json!({ "uri": uri })),
        ("prompts/get", json!({ "name": "all__simple-prompt" })),
    ];
    let counts = |client: &mut Client| {
        [
            ("resources/list", "resources"),
            ("resources/templates/list", "resourceTemplates"),
            ("prompts/list", "prompts"),
        ]
        .map(|(method, field)| client.request(method, json!({}))[field].as_array().unwrap().len())
    };
    assert_eq!(client.code("all__echo", json!({})), "tool_unavailable");
    assert_eq!(counts(&mut client), [0, 0, 0]);
    for (method, params) in uses.clone() {
        assert_eq!(client.request(method, params)["data"]["sharedos/code"], "no_matching_grant");
    }

    project.ok(&format!(
        "grant agent:a read all:/resources/{}",
        uri.replace(':', "%3A").replace('/', "%2F")
    ));
    project.ok("grant agent:a get all:/prompts/simple-prompt");
    assert_eq!(counts(&mut client), [1, 0, 1]);
    let [read, got] = uses.map(|(method, params)| client.request(method, params));
    assert!(
        read["contents"][0]["uri"] == uri && got["messages"][0]["role"] == "user",
        "{read} {got}"
    );

    project.ok("grant agent:a call,read all:/");
    assert!(client.request("resources/read", json!({ "uri": "demo://resource/dynamic/text/1" }))["contents"].is_array());
    let slow = json!({ "name": "all__trigger-long-running-operation", "arguments": { "duration": 0.3, "steps": 3 }, "_meta": { "progressToken": "mine" } });
    client.request("tools/call", slow);
    let progress = client.next(|message| message["method"] == "notifications/progress");
    assert_eq!(
        progress["params"],
        json!({ "progressToken": "mine", "progress": 1.0, "total": 3.0 })
    );

    project.ok("namespaces disable all");
    assert_eq!(counts(&mut client), [0, 0, 0]);
    assert!(client.request("resources/read", json!({ "uri": uri }))["contents"].is_null());
}

#[test]
fn a_stateless_server_is_reached_on_stdio_and_over_http() {
    let project = Project::new(&[]);
    let port = xtask::port::unused().unwrap();
    let (python, server) = (installed("venv/bin/python"), script("modern.py"));
    let _web = Running(
        Command::new(&python)
            .args([&server, &port.to_string()])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually!(std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let servers = format!(
        "[servers.near]\ncommand = '{python}'\nsandbox = false\nargs = ['{server}']\n[servers.far]\nurl = 'http://127.0.0.1:{port}/mcp'\ntoken_env = 'KEY'"
    );
    project.configure(&servers).expect(0, "KEY is not set");
    for (name, expected) in [("near", "2026-07-28 None"), ("far", "2026-07-28 Bearer k")] {
        project.ok(&format!("grant agent:a call {name}:/"));
        Ran::of(project.calling(&format!("{name}.revision"), &json!({})).env("KEY", "k"))
            .expect(0, expected);
    }
}

#[cfg(feature = "confinement")]
#[test]
fn the_manuals_recipes_work_and_the_table_is_complete() {
    let (project, manual) = (repository(&[]), page("docs/reference/mcp.md"));
    project.put("sharedos.toml", project.text("sharedos.toml") + &recipes());
    crate::guides::follow(&project, &manual, str::to_owned);
    assert!(
        project
            .json("servers")
            .as_array()
            .unwrap()
            .iter()
            .all(|server| server["withheld"] == json!({}))
    );

    let pasted =
        blocks(&manual, "json")[0].replace("/path/to", &project.path("").display().to_string());
    let pasted = &serde_json::from_str::<Value>(&pasted).unwrap()["mcpServers"]["sharedos"];
    let mut command = project.program(pasted["command"].as_str().unwrap());
    command
        .args(pasted["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()))
        .current_dir("/");
    let mut client = Client::of(command, false);
    project.ok("grant agent:coder @write files:/");
    for (tool, arguments, code) in [
        ("write_file", json!({ "path": "a", "content": "x" }), "ok"),
        ("write_file", json!({ "path": ".mcp.json", "content": "x" }), "host_policy_denied"),
        (
            "move_file",
            json!({ "source": "a", "destination": ".git/hooks/pre-commit" }),
            "host_policy_denied",
        ),
        ("move_file", json!({ "source": "a", "destination": "b" }), "ok"),
        ("search_files", json!({ "path": ".", "pattern": "*" }), "host_policy_denied"),
    ] {
        assert_eq!(client.code(&format!("fs__{tool}"), arguments), code);
    }
    assert_eq!(project.text("b"), "x");
}
