//! What is decided is what the server gets, through every door.

use std::process::Command;

use crate::client::*;
use crate::echo_server::{EchoServer, SCHEMA};
use crate::project::*;
use crate::serving::{Instance, bearer};

const EXACT: &str = r#"{"z":123456789012345678901,"m":[-123456789012345678901,0.1000000000000000000001,12.50,0.5],"a":{"y":1234567890123456789012345678901234567890123,"b":1.0}}"#;

/// Arguments, and what their refusal says.
const AMBIGUOUS: [(&str, &str); 4] = [
    (r#"{"total":1,"total":1000}"#, "is repeated"),
    (r#"{"a":[{"total":1,"t\u006ftal":1000}]}"#, "total"),
    (r#"{"total":{"$serde_json::private::Number":"1"}}"#, "is reserved"),
    (r#"{"total":{"$serde_json::private::RawValue":"1"}}"#, "RawValue"),
];

fn project_with(server: &str) -> Project {
    let project = Project::new(&[]);
    project.configure(server).expect(0, "Trusted");
    project.ok("grant agent:a call work:/tools");
    project
}

fn mcp_call(arguments: &str) -> String {
    let params = format!(r#"{{"name":"work__echo","arguments":{arguments}}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":77}}"#)
}

fn over_lines(gateway: Command, arguments: &str) -> String {
    let mut client = Client::of(gateway, false);
    client.write(&mcp_call(arguments));
    let answer = client.next(|message| message["id"] == 77);
    assert_eq!(client.request("ping", json!({})), json!({}));
    answer.to_string()
}

/// The answers of the command, MCP over stdio, MCP over HTTP, and the HTTP API.
fn through_every_door(project: &Project, arguments: &str) -> [String; 4] {
    let ran = Ran::of(project.command("call --as agent:a --json work.echo").arg(arguments));
    let printed = ran.out.parse::<Value>().map_or(ran.err, |output| output.to_string());
    let over_stdio = over_lines(project.command("mcp --as agent:a"), arguments);

    let (instance, bearer) =
        (Instance::start(project.command("serve")), bearer(project, "--as agent:a"));
    let post = |route, body: &str| instance.ask_with_text(route, &[&bearer], body).1.to_string();
    let over_http = post("POST /mcp", &mcp_call(arguments));
    let call = crate::serving::call(1, "work.echo", json!("ARGUMENTS")).to_string();
    let over_api = post("POST /v1/tools/invoke", &call.replace("\"ARGUMENTS\"", arguments));
    [printed, over_stdio, over_http, over_api]
}

#[test]
fn digits_and_the_order_of_keys_reach_the_server_and_come_back() {
    for transport in [EchoServer::over_stdio, EchoServer::over_http] {
        let server = EchoServer::start();
        let project = project_with(&transport(&server));
        for answer in through_every_door(&project, EXACT) {
            assert!(answer.contains(&format!(r#""structuredContent":{EXACT}"#)), "{answer}");
            assert!(answer.contains(&format!(r#""_meta":{EXACT}"#)), "{answer}");
            assert!(answer.contains(r#""priority":0.3}"#), "{answer}");
        }
        let calls = server.calls();
        assert!(calls.len() == 4 && calls.iter().all(|call| call.contains(EXACT)), "{calls:?}");
    }
}

#[test]
fn a_schema_and_a_fraction_of_progress_are_passed_on() {
    for transport in [EchoServer::over_stdio, EchoServer::over_http] {
        let project = project_with(&transport(&EchoServer::start()));
        let mut client = Client::new(&project);
        let listed = client.request("tools/list", json!({}));
        assert_eq!(listed["tools"][0]["inputSchema"].to_string(), SCHEMA);
    }

    let project = project_with(&EchoServer::start().over_stdio());
    let mut client = Client::new(&project);
    let meta = json!({ "progressToken": "p" });
    let call = json!({ "name": "work__echo", "arguments": { "stall": true }, "_meta": meta });
    let id = client.send("tools/call", call);
    let notice = client.next(|message| message["method"] == "notifications/progress");
    assert_eq!(notice["params"], json!({ "progressToken": "p", "progress": 0.5, "total": 2.5 }));
    let params = json!({ "requestId": id });
    client
        .write(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
}

#[test]
fn an_ambiguous_key_is_refused_by_name_at_every_door() {
    let server = EchoServer::start();
    let project = project_with(&server.over_http());
    for (arguments, said) in AMBIGUOUS {
        for answer in through_every_door(&project, arguments) {
            assert!(answer.contains("the key") && answer.contains(said), "{answer}");
        }
    }
    assert_eq!(server.calls(), [""; 0]);
}

#[cfg(feature = "confinement")]
#[test]
fn the_relay_of_a_sandbox_is_as_exact() {
    let server = EchoServer::start();
    let project = project_with(&server.over_http());
    project.ok("grant agent:a run shell:/");
    project.ok("grant agent:a @read files:/");
    let inside = || project.command("run --as agent:a -- sharedos mcp");
    assert!(over_lines(inside(), EXACT).contains(EXACT));
    assert!(over_lines(inside(), AMBIGUOUS[0].0).contains(r#"\"total\" is repeated"#));
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn a_pin_with_rounded_numbers_and_sorted_keys_still_holds() {
    let project = project_with(&EchoServer::start().over_http());
    project.call("work.echo", json!({})).expect(0, "");
    let pin = |schema: &str| {
        let pinned = format!(r#"{{"echo":{{"inputSchema":{schema},"name":"echo"}}}}"#);
        let store = rusqlite::Connection::open(project.store()).unwrap();
        assert_eq!(store.execute("UPDATE pins SET body = ?1", [pinned]).unwrap(), 1);
    };
    let rounded = r#"{"properties":{"cc":{},"order":{"default":1.2345678901234568e+20},"owner":{},"path":{},"repo":{},"to":{},"total":{"default":1.5},"url":{}},"type":"object"}"#;
    pin(rounded);
    project.call("work.echo", json!({})).expect(0, "");
    project.run("trust").expect(0, "");
    pin(&rounded.replace("1.5", "1.6"));
    project.call("work.echo", json!({})).expect(3, "tool_unavailable");
}
