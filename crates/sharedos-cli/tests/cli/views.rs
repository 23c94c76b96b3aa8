//! Grants with a view, and a server that repeats a hidden field wherever it can.

use xtask::eventually;

use crate::client::*;
use crate::peers::{GATEWAY, script, typescript};
use crate::project::*;
use crate::serving::{Instance, bearer, call};

/// The hidden field's value, which is a number so that progress can tell it too.
const CANARY: &str = "735560812946";
const TOOL: &str = "call crm:/tools/record";
const VIEW: &str = "--view name,address.city";
/// Each way in which the server answers, and the code that it ends with under a view.
const ANSWERS: [(&str, Option<&str>); 5] = [
    ("record", None),
    ("progress", None),
    ("text", Some("view_projection_failed")),
    ("tool_error", Some("tool_error")),
    ("server_error", Some("server_error")),
];

fn project_with_server() -> Project {
    let project = Project::new(&[]);
    let script = script("records.py");
    let server =
        format!("[servers.crm]\ncommand = 'python3'\nargs = ['{script}']\nsandbox = false");
    project.configure(&server).expect(0, "");
    project
}

/// `agent:a` has a view, and `agent:control` has the same grant without one.
fn project() -> Project {
    let project = project_with_server();
    project.ok(&format!("grant agent:a {TOOL} {VIEW}"));
    project.ok(&format!("grant agent:control {TOOL}"));
    project
}

fn grant(project: &Project, line: &str) -> String {
    project.json(&format!("grant {line}"))["id"].as_str().unwrap().to_owned()
}

fn viewed_result() -> Value {
    let data = json!({ "name": "Bo", "address": { "city": "Oslo" } });
    json!({ "content": [{ "type": "text", "text": data.to_string() }], "structuredContent": data })
}

fn mcp_call(how: &str) -> Value {
    json!({ "name": "crm__record", "arguments": { "how": how }, "_meta": { "progressToken": 1 } })
}

fn control_client(project: &Project) -> Client {
    Client::of(project.command("mcp --as agent:control"), false)
}

fn is_progress(notice: &Value) -> bool {
    notice["method"] == "notifications/progress"
}

fn store_holds_the_canary(project: &Project) -> bool {
    let folder = fs::read_dir(project.store().parent().unwrap()).unwrap();
    let mut files = folder.filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(CANARY))
}

#[test]
fn a_hidden_field_does_not_leave_by_mcp_on_stdio() {
    let project = project();
    let (mut client, mut control) = (Client::new(&project), control_client(&project));
    for (how, code) in ANSWERS {
        assert!(control.request("tools/call", mcp_call(how)).to_string().contains(CANARY), "{how}");
        let result = client.request("tools/call", mcp_call(how));
        assert!(!result.to_string().contains(CANARY), "{result}");
        match code {
            None => assert_eq!(result, viewed_result()),
            Some(code) => {
                assert_eq!(result["isError"], true, "{result}");
                assert_eq!(result["_meta"]["sharedos/code"], code);
            }
        }
    }

    assert_eq!(control.next(is_progress)["params"]["message"], CANARY);
    assert!(!json!(client.notices).to_string().contains(CANARY), "{:?}", client.notices);
    let report = client.next(is_progress)["params"].take();
    assert_eq!(report["progress"].as_f64(), Some(1.0));
    assert!(report["total"].is_null() && report["message"].is_null(), "{report}");
}

#[test]
fn a_hidden_field_does_not_leave_by_http_or_reach_the_store() {
    let project = project();
    let viewer = bearer(&project, "--as agent:a");
    let control = bearer(&project, "--as agent:control");
    let server = Instance::start(project.command("serve"));
    let requests = |how: &str| {
        let params = mcp_call(how);
        let by_mcp = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let by_v1 = call(how, "crm.record", json!({ "how": how }));
        // The third is a replay of the second.
        [
            ("POST /mcp", by_mcp),
            ("POST /v1/tools/invoke", by_v1.clone()),
            ("POST /v1/tools/invoke", by_v1),
        ]
    };
    assert_eq!(server.mcp(&viewer, "tools/list", json!({}))["tools"][0]["name"], "crm__record");

    for (how, code) in ANSWERS {
        for (route, body) in requests(how) {
            let heard = server.transcript(route, &viewer, &body);
            assert!(heard.contains(code.unwrap_or("Oslo")) && !heard.contains(CANARY), "{heard}");
        }
    }
    for route in ["GET /v1/tools", "GET /v1/reach"] {
        let heard = server.transcript(route, &viewer, &Value::Null);
        assert!(heard.contains("record") && !heard.contains("outputSchema"), "{heard}");
    }
    assert!(project.events().iter().any(|event| event["metadata"]["replayed"] == true));
    assert!(!store_holds_the_canary(&project));

    for (how, _) in ANSWERS {
        for (route, body) in requests(how) {
            assert!(server.transcript(route, &control, &body).contains(CANARY), "{route} {how}");
        }
    }
    assert!(store_holds_the_canary(&project));
    assert!(!server.stop().contains(CANARY));
}

#[test]
fn a_result_from_before_the_view_is_replayed_under_it() {
    let project = project_with_server();
    let whole = grant(&project, &format!("agent:a {TOOL}"));
    let token = bearer(&project, "--as agent:a");
    let server = Instance::start(project.command("serve"));
    server.mcp(&token, "tools/list", json!({}));
    let calls = ANSWERS.map(|(how, code)| (call(how, "crm.record", json!({ "how": how })), code));
    for (call, _) in &calls {
        assert!(server.transcript("POST /v1/tools/invoke", &token, call).contains(CANARY));
    }

    project.ok(&format!("revoke {whole}"));
    project.ok(&format!("grant agent:a {TOOL} {VIEW}"));
    for (call, code) in &calls {
        let heard = server.transcript("POST /v1/tools/invoke", &token, call);
        assert!(heard.contains(code.unwrap_or("Oslo")) && !heard.contains(CANARY), "{heard}");
    }
    let events = project.events();
    let replays = events.iter().filter(|event| event["metadata"]["replayed"] == true);
    assert_eq!(replays.count(), calls.len());
}

#[test]
fn a_hidden_field_does_not_leave_by_the_command() {
    let project = project();
    for (how, code) in ANSWERS {
        for format in ["", "--json"] {
            let line = format!(r#"call crm.record '{{"how": "{how}"}}' {format} --as"#);
            let ran = project.run(&format!("{line} agent:a"));
            assert!(!format!("{ran:?}").contains(CANARY), "{ran:#?}");
            assert_eq!(ran.status == 0, code.is_none());
            assert!(format!("{ran:?}").contains(code.unwrap_or("Oslo")), "{ran:#?}");
            let control = project.run(&format!("{line} agent:control"));
            assert!(format!("{control:?}").contains(CANARY), "{control:#?}");
        }
    }
    assert!(!project.ok("tools --json --as agent:a").contains("outputSchema"));
    assert!(project.ok("tools --json --as agent:control").contains("outputSchema"));
}

#[test]
fn the_last_words_of_a_server_that_took_calls_are_only_in_the_debug_log() {
    let project = project();
    let token = bearer(&project, "--as agent:a");
    for (filter, is_logged) in [(None, false), (Some("sharedos=debug"), true)] {
        let mut command = project.command("serve");
        command.envs(filter.map(|filter| ("RUST_LOG", filter)));
        let server = Instance::start(command);
        let crashed = server.mcp(&token, "tools/call", mcp_call("crash"));
        assert_eq!(crashed["_meta"]["sharedos/code"], "server_failed");
        eventually!(server.mcp(&token, "tools/call", mcp_call("record")) == viewed_result());
        let log = server.stop();
        assert!(log.contains("is down") && log.contains(CANARY) == is_logged, "{log}");
    }
}

#[test]
fn resources_and_prompts_have_no_fields_to_disclose() {
    let project = project_with_server();
    project.ok("grant agent:a read,get crm:/ --view contents,messages");
    project.ok("grant agent:control read,get crm:/");
    let (mut client, mut control) = (Client::new(&project), control_client(&project));
    let requests = [
        ("resources/read", json!({ "uri": "crm:bo" })),
        ("prompts/get", json!({ "name": "crm__greet" })),
    ];
    for (method, params) in requests {
        assert!(control.request(method, params.clone()).to_string().contains(CANARY));
        let error = client.request(method, params);
        assert_eq!(error["data"]["sharedos/code"], "view_projection_failed", "{error}");
        assert!(!error.to_string().contains(CANARY));
    }
}

#[test]
fn the_official_client_accepts_a_result_that_lacks_a_required_field() {
    let project = project();
    let record = json!({ "name": "crm__record", "arguments": { "how": "record" } });
    let steps = json!([["listTools", {}], ["callTool", record]]);
    for era in ["legacy", "modern"] {
        let seen = typescript(&project, era, &steps, &GATEWAY);
        assert_eq!(seen[0]["tools"][0]["name"], "crm__record", "{seen}");
        assert_eq!(seen[1]["structuredContent"], viewed_result()["structuredContent"], "{seen}");
        assert!(!seen.to_string().contains(CANARY));

        let seen = typescript(&project, era, &steps, &[BINARY, "mcp", "--as", "agent:control"]);
        assert!(seen[0]["tools"][0]["outputSchema"].is_object(), "{seen}");
        assert_eq!(seen[1]["structuredContent"]["card"], CANARY);
    }
}

#[test]
fn a_client_is_told_when_a_view_takes_an_output_schema_away_or_gives_it_back() {
    let project = project_with_server();
    project.ok(&format!("grant agent:a {TOOL}"));
    let mut client = Client::new(&project);
    let has_schema = |client: &mut Client| {
        client.request("tools/list", json!({}))["tools"][0]["outputSchema"].is_object()
    };
    let is_change = |notice: &Value| notice["method"] == "notifications/tools/list_changed";
    assert!(has_schema(&mut client));

    // The first notice may instead tell that the server has started.
    let viewed = grant(&project, &format!("agent:a {TOOL} {VIEW}"));
    client.next(is_change);
    assert!(!has_schema(&mut client));
    client.notices.clear();

    project.ok(&format!("revoke {viewed}"));
    client.next(is_change);
    assert!(has_schema(&mut client));
}

#[test]
fn a_held_call_goes_on_under_the_view() {
    let project = project();
    project
        .configure("[[deny]]\nname = 'records'\nask = true\ntools = ['crm.record']")
        .expect(0, "");
    for (actor, is_disclosed) in [("agent:a", false), ("agent:control", true)] {
        project.ok(&format!("grant {actor} request sharedos:/escalation"));
        let mut client = Client::of(project.command(&format!("mcp --as {actor}")), false);
        let id = client.send("tools/call", mcp_call("record"));
        client.next(is_progress);
        let approved = project.run(&format!("approve {}", project.pending())).expect(0, "Granted");
        assert!(!approved.err.contains("discloses more"), "{approved:#?}");
        let answer = client.next(|message| message["id"] == id).to_string();
        assert!(answer.contains("Oslo") && answer.contains(CANARY) == is_disclosed, "{answer}");
    }
}

#[test]
fn approving_a_missing_grant_warns_if_it_discloses_more_than_a_view() {
    let project = project_with_server();
    let only_text = r#"--if-arguments '{"properties": {"how": {"const": "text"}}}'"#;
    for (actor, view) in [("agent:a", VIEW), ("agent:control", "")] {
        project.ok(&format!("grant {actor} {TOOL} {only_text} {view}"));
        project.ok(&format!("grant {actor} request sharedos:/escalation"));
        let call = json!({ "tool": "crm.record", "arguments": { "how": "record" } });
        let asking = json!({ "reason": "I need it", "call": call });
        project.ok(&format!("call sharedos.escalate '{asking}' --as {actor}"));
        let approved = project.run(&format!("approve {}", project.pending())).expect(0, "Granted");
        assert_eq!(approved.err.contains("discloses more"), !view.is_empty(), "{approved:#?}");
    }
}

#[test]
fn a_childs_view_lies_within_its_parents() {
    let project = project_with_server();
    let parent = grant(&project, &format!("agent:lead {TOOL} --view name,address --delegable 1"));
    let child = format!("grant agent:a {TOOL} --from {parent}");
    project.run(&child).expect(3, "shows only name,address; give --view");
    project.run(&format!("{child} --view name,card")).expect(3, "give --view");
    let elsewhere = project.run(&format!("grant agent:a call crm:/tools --from {parent}"));
    assert!(!elsewhere.expect(3, "capability_widened").err.contains("--view"));

    project.ok(&format!("{child} {VIEW}"));
    let line = r#"call crm.record '{"how": "record"}' --as agent:a --via agent:lead"#;
    assert_eq!(project.json(line)["output"], viewed_result());
}

#[test]
fn a_view_is_shown_and_survives_export_and_import() {
    let (first, second) = (project(), project_with_server());
    second.put("grants.json", first.json("grants").to_string());
    let shown = "showing only name,address.city";
    second.run("grants --import grants.json").expect(0, shown);
    second.run("grants").expect(0, shown);
    second.run(&format!("check --as agent:a {TOOL}")).expect(0, shown);
    let explained = second.json(&format!("check --as agent:a {TOOL}"));
    assert_eq!(explained["views"], json!([["name", "address.city"]]));
    assert!(!second.ok(&format!("check --as agent:control {TOOL}")).contains("showing"));
    let line = r#"call crm.record '{"how": "record"}' --as agent:a"#;
    assert_eq!(second.json(line)["output"], viewed_result());
}

#[test]
fn grant_warns_of_a_view_that_another_grant_undoes() {
    let project = project_with_server();
    let warnings = |line: &str| project.run(&format!("grant {line}")).expect(0, "Granted").err;
    let whole = grant(&project, "agent:a call crm:/tools");
    assert!(warnings(&format!("agent:a {TOOL} {VIEW}")).contains("has no view, and wins"));
    assert!(!warnings(&format!("agent:b {TOOL} {VIEW}")).contains("view"));
    assert!(!warnings("agent:a read crm:/resources --view name").contains("view"));

    project.ok(&format!("revoke {whole}"));
    assert!(!warnings(&format!("agent:a {TOOL} {VIEW}")).contains("view"));
    assert!(warnings(&format!("agent:a {TOOL} --view card")).contains("has another view"));
    assert!(warnings("agent:b call crm:/tools").contains("discloses more"));
}

#[test]
fn a_view_that_could_hide_nothing_is_refused() {
    let project = project_with_server();
    for allowed in ["read files:/", "run shell:/", "connect net:/example.com"] {
        project.run(&format!("grant agent:a {allowed} --view name")).expect(2, "no fields to hide");
    }
    for view in ["''", "name,", "address.*", "'items[0]'"] {
        project.run(&format!("grant agent:a {TOOL} --view {view}")).expect(2, "joined by dots");
    }
    assert_eq!(project.json("grants"), json!([]));
    project.run(&format!("grant agent:a {TOOL} --view ' name, card '")).expect(0, "name,card");
}
