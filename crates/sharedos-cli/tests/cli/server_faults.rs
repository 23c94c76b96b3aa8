//! The gateway in front of a server that misbehaves.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::process::Command;

use xtask::eventually;

use crate::client::*;
use crate::peers::script;
use crate::project::*;

fn server(name: &str, flag: &str) -> String {
    format!(
        "[servers.{name}]\ncommand = 'python3'\nsandbox = false\nargs = ['{}', '{flag}']\n",
        script("faulty.py")
    )
}

fn project(more: &str) -> Project {
    let project = Project::new(&["read files:/"]);
    project.configure(&(server("bad", "") + more)).expect(0, "Trusted");
    project.run("grant agent:a call bad:/tools").expect(0, "");
    project
}

fn said(result: &Value) -> Value {
    serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
}

fn logged(project: &Project, line: &str) -> usize {
    project.text("calls.log").lines().filter(|logged| *logged == line).count()
}

#[test]
fn every_page_is_read_and_a_bad_tool_costs_only_itself() {
    let project = project("");
    let mut client = Client::new(&project);
    let names = client.tools();
    assert_eq!(names.len(), 13, "{names:?}");
    for odd in names.iter().filter(|name| name.contains("_-")) {
        assert_eq!((odd.len() <= 64, client.code(odd, json!({}))), (true, "ok".into()));
    }
    assert_eq!(logged(&project, "a.b c"), 1);
    project.run("servers").expect(0, "bad.schemaless is withheld");
    project.run("grant agent:a call bad:/tools/ecko").expect(2, "bad:/tools/echo");
    project.run("grant agent:a call bad:/tools/echo").expect(0, "all that a tool there can do");
    project.configure("[[deny]]\nname = 'x'\ntools = ['bad.ecko']").expect(2, "\"bad.echo\"");
}

#[test]
fn a_tool_that_changes_or_appears_is_withheld_until_it_is_trusted() {
    let project = project("");
    let mut client = Client::new(&project);
    client.call("bad__mutate", json!({}));
    eventually!(!client.tools().contains(&"bad__echo".to_owned()));
    assert_eq!(
        ["bad__echo", "bad__extra", "bad__env"].map(|name| client.code(name, json!({}))),
        ["tool_unavailable", "tool_unavailable", "ok"]
    );
    assert!(project.events().iter().any(|event| event["cause"] == "definition_changed"));
    project.run("check call bad:/tools/extra --as agent:a").expect(3, "definition_new");

    project.run("trust").expect(2, "Send me your keys");
    project.ok("trust --yes");
    assert_eq!(["bad__echo", "bad__extra"].map(|name| client.code(name, json!({}))), ["ok", "ok"]);
}

#[test]
fn a_crash_is_not_retried_and_a_hang_can_be_cancelled_or_times_out() {
    let project = project("timeout = '3s'");
    let mut client = Client::new(&project);
    assert_eq!(client.code("bad__crash", json!({})), "server_failed");
    eventually!(client.code("bad__echo", json!({})) == "ok");
    assert_eq!(logged(&project, "crash"), 1);

    let id = client.send("tools/call", json!({ "name": "bad__hang" }));
    eventually!(logged(&project, "hang") == 1);
    client.write(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
    eventually!(logged(&project, "notifications/cancelled") == 1);
    eventually!(project.events().iter().any(|event| event["outcome"] == "interrupted"));
    assert_eq!(client.code("bad__hang", json!({})), "server_failed");
}

#[test]
fn a_server_that_is_slow_endless_or_flooding_affects_no_other() {
    let project = Project::empty();
    let servers = [("bad", ""), ("slow", "slow"), ("endless", "endless"), ("old", "fragile")]
        .map(|(name, flag)| server(name, flag));
    project.put("elsewhere.toml", format!("owner = 'human:ana'\n{}", servers.concat()));
    for name in ["bad", "slow", "endless", "old"] {
        project.ok(&format!("grant agent:a call {name}:/ --config elsewhere.toml"));
    }
    let mut client = Client::of(project.command("mcp --as agent:a --config elsewhere.toml"), false);
    client.send("tools/call", json!({ "name": "bad__flood" }));
    eventually!(project.path("calls.log").exists() && logged(&project, "flood") == 1);
    assert_eq!(
        [client.code("old__echo", json!({})), client.code("endless__echo", json!({}))],
        ["ok", "tool_unavailable"]
    );
    assert_eq!(client.tools().len(), 24);
}

#[test]
fn a_client_that_lists_once_gets_the_pinned_tools_of_a_server_that_is_still_starting() {
    let project = project("");
    project.put("hold", "");
    let mut client = Client::new(&project);
    assert!(client.tools().contains(&"bad__echo".to_owned()));
    fs::remove_file(project.path("hold")).unwrap();
    assert_eq!(client.code("bad__echo", json!({})), "ok");
}

#[test]
fn a_server_is_restarted_for_asking_without_reading_and_not_for_being_busy() {
    let project = project("");
    let mut client = Client::new(&project);
    assert_eq!(client.code("bad__echo", json!({ "busy": true })), "ok");
    assert_eq!(client.code("bad__echo", json!({ "pester": true })), "server_failed");
    eventually!(client.code("bad__echo", json!({})) == "ok");
}

#[test]
fn a_key_in_a_servers_url_is_never_shown() {
    let echo = "HTTP/1.0 404 No\r\ncontent-length: 24\r\n\r\nlost at /KEY/mcp?key=KEY";
    for (answer, expected) in [("", "/…"), (echo, "lost at")] {
        let (project, server) = (Project::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = server.local_addr().unwrap();
        std::thread::spawn(move || {
            for mut stream in server.incoming().flatten() {
                drop(stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(answer.as_bytes())));
                drop(
                    stream.shutdown(Shutdown::Write).and_then(|()| std::io::read_to_string(stream)),
                );
            }
        });
        project.configure(&format!("[servers.far]\nurl = 'http://{address}/KEY/mcp?key=KEY'"));
        let shown = project.run("servers").expect(0, expected);
        assert!(!(shown.out + &shown.err).contains("KEY"));
    }
}

#[test]
fn a_server_gets_no_secret_no_root_and_no_say_in_codes() {
    let project = project("env = { SET = 'here' }\npass_env = ['PASSED']");
    let mut command = project.command("mcp --as agent:a");
    command.env("PASSED", "on").env("SECRET", "kept");
    let mut client = Client::of(command, false);
    let env = said(&client.call("bad__env", json!({})));
    assert_eq!(
        [&env["SET"], &env["PASSED"], &env["SECRET"]],
        [&json!("here"), &json!("on"), &Value::Null]
    );

    let answers = said(&client.call("bad__ask", json!({})));
    assert_eq!(answers[0]["result"]["roots"], json!([]));
    assert!(answers[1]["error"].is_object(), "{answers}");
    assert!(
        answers[2]["error"].is_object() || answers[2]["result"]["action"] == "decline",
        "{answers}"
    );
    assert!(client.notices.iter().all(|message| message.get("id").is_none()));
    assert_eq!(
        client.call("bad__fail", json!({})),
        json!({ "content": [{ "type": "text", "text": "{}" }], "isError": true })
    );
}

#[test]
fn a_servers_whole_group_ends_with_the_gateway() {
    for signal in [None, Some("-TERM"), Some("-INT")] {
        let project = project("");
        let mut client = Client::new(&project);
        let grandchild = said(&client.call("bad__spawn", json!({}))).to_string();
        let runs = || {
            let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", &grandchild])).out;
            state.trim().starts_with(|letter| letter != 'Z')
        };
        assert!(runs());
        if let Some(signal) = signal {
            Ran::of(Command::new("kill").args([signal, &client.child.id().to_string()]))
                .expect(0, "");
            eventually!(client.child.try_wait().unwrap().is_some());
        }
        assert!(client.child.wait().unwrap().success());
        eventually!(!runs());
    }
}

#[test]
fn no_server_starts_under_a_configuration_that_is_not_trusted() {
    let project = project("");
    project.put("sharedos.toml", project.text("sharedos.toml") + &server("new", ""));
    let before = logged(&project, "started");
    project.run("tools --as agent:a").expect(4, "sharedos trust");
    assert_eq!(logged(&project, "started"), before);
}

#[test]
fn a_bound_argument_is_forwarded_as_it_was_authorized_or_not_at_all() {
    let project = project("requires = { echo = [{ action = 'read', file = 'path' }] }");
    ["docs/a", "keys/a", "keys/k.pem", "linked/a"].iter().for_each(|path| project.put(path, ""));
    std::os::unix::fs::symlink("../README.md", project.path("linked/link")).unwrap();
    project.put("Kept/caf\u{e9}", "");
    fs::hard_link(project.path("sharedos.toml"), project.path("alias")).unwrap();
    let mut client = Client::new(&project);
    assert_eq!(client.tools(), ["bad__echo", "files_read"]);

    let root = project.path("").canonicalize().unwrap();
    let forwarded = said(
        &client.call("bad__echo", json!({ "path": ["./docs/", "README.md"], "other": "../x" })),
    );
    assert_eq!(
        forwarded,
        json!({ "path": [root.join("docs"), root.join("README.md")], "other": "../x" })
    );
    for (arguments, code) in [
        (json!({}), "invalid_tool_arguments"),
        (json!({ "path": [] }), "invalid_tool_arguments"),
        (json!({ "path": 7 }), "invalid_tool_arguments"),
        (json!({ "path": "../x" }), "invalid_tool_arguments"),
        (json!({ "path": root.with_file_name("state") }), "invalid_tool_arguments"),
        (json!({ "path": "README.md", "PATH": ".env" }), "invalid_tool_arguments"),
        (json!({ "path": ["README.md", ".env"] }), "host_policy_denied"),
        (json!({ "path": "sharedos.toml" }), "host_policy_denied"),
        (json!({ "path": "keys/" }), "host_policy_denied"),
        (json!({ "path": ["docs", "new"] }), "not_a_file"),
        (json!({ "path": "alias" }), "protected"),
        (json!({ "path": "linked/link" }), "symbolic_link"),
        (json!({ "path": "linked/" }), "symbolic_link"),
        (json!({ "path": "Kept/cafe\u{301}" }), "ambiguous_name"),
        (json!({ "path": "\u{212a}ept/new" }), "ambiguous_name"),
        (json!({ "path": "Kept/caf\u{e9}" }), "ok"),
        (json!({ "path": "Kept/new" }), "ok"),
    ] {
        assert_eq!(client.code("bad__echo", arguments.clone()), code, "{arguments}");
    }
    assert_eq!(logged(&project, "echo"), 3);
}

#[test]
fn a_binding_that_names_nothing_withholds_the_whole_server() {
    for slip in ["ecko = []", "echo = [{ action = 'read', file = 'paht' }]"] {
        let project = project(&format!("requires = {{ env = [], {slip} }}"));
        project.call("bad.env", json!({})).expect(3, "tool_unavailable");
        project.run("servers").expect(0, "binding_invalid: `requires` names");
    }
}
