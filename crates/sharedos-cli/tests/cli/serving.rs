//! `sharedos serve` on SQLite.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use sharedos_ports::Timestamp;
use xtask::eventually;

use crate::client::*;
use crate::project::*;

pub(crate) struct Instance {
    pub(crate) process: Running,
    pub(crate) address: String,
    log: Option<std::thread::JoinHandle<String>>,
}

impl Instance {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child =
            command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let (mut errors, mut log) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !log.contains("Listening on") {
            assert!(errors.read_line(&mut log).unwrap() > 0, "{log}");
        }
        let address = log.trim().rsplit_once("://").unwrap().1.to_owned();
        let log = std::thread::spawn(move || errors.read_to_string(&mut log).map(|_| log).unwrap());
        Self { process: Running(child), address, log: Some(log) }
    }

    fn head(&self, route: &str, headers: &[&str], length: usize) -> String {
        let host = if headers.iter().any(|it| it.starts_with("host:")) {
            String::new()
        } else {
            format!("host: {}\r\n", self.address)
        };
        let own: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        format!(
            "{route} HTTP/1.0\r\n{host}{own}content-type: application/json\r\naccept: application/json, text/event-stream\r\ncontent-length: {length}\r\n\r\n"
        )
    }

    /// The status and the body; 0 if there was no answer.
    pub(crate) fn ask(&self, route: &str, headers: &[&str], body: &Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.ask_with_text(route, headers, &body)
    }

    pub(crate) fn ask_with_text(&self, route: &str, headers: &[&str], body: &str) -> (u16, Value) {
        let stream = TcpStream::connect(&self.address).and_then(|mut it| {
            it.write_all((self.head(route, headers, body.len()) + body).as_bytes()).map(|()| it)
        });
        stream.map_or((0, Value::Null), answer)
    }

    /// All that is sent in answer, with every event of a stream.
    #[cfg(feature = "peers")]
    pub(crate) fn transcript(&self, route: &str, bearer: &str, body: &Value) -> String {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all((self.head(route, &[bearer], body.len()) + &body).as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    /// `succeeded`, or the code of the refusal.
    pub(crate) fn invoke(&self, bearer: &str, call: &Value) -> String {
        let (_, result) = self.ask("POST /v1/tools/invoke", &[bearer], call);
        result["error"]["code"]
            .as_str()
            .or(result["status"].as_str())
            .unwrap_or("no answer")
            .to_owned()
    }

    pub(crate) fn mcp(&self, bearer: &str, method: &str, params: Value) -> Value {
        self.ask(
            "POST /mcp",
            &[bearer],
            &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }),
        )
        .1["result"]
            .clone()
    }

    pub(crate) fn signal(&self) {
        Ran::of(Command::new("kill").arg(self.process.0.id().to_string())).expect(0, "");
    }

    /// Returns its log.
    pub(crate) fn stop(mut self) -> String {
        self.signal();
        assert!(self.process.0.wait().unwrap().success());
        self.log.take().unwrap().join().unwrap()
    }
}

fn answer(mut stream: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    drop(stream.read_to_string(&mut text));
    let Some((head, body)) = text.split_once("\r\n\r\n") else { return (0, Value::Null) };
    assert!(head.contains("x-request-id: ") && head.contains("cache-control: no-store"), "{head}");
    let body = body.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap_or(body);
    (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or(json!(body)))
}

pub(crate) fn bearer(project: &Project, options: &str) -> String {
    format!(
        "authorization: Bearer {}",
        project.json(&format!("token create {options}"))["token"].as_str().unwrap()
    )
}

pub(crate) fn call(id: impl ToString, tool: &str, arguments: Value) -> Value {
    json!({ "id": id.to_string(), "tool": tool, "arguments": arguments, "traceId": "t", "requestedAt": Timestamp::now() })
}

const NONE: &Value = &Value::Null;

#[test]
fn only_health_and_readiness_answer_without_a_live_token() {
    let project = Project::new(&["read files:/ --purpose review"]);
    let (live, expired) = (
        bearer(&project, "--as agent:a --purpose other --purpose review"),
        bearer(&project, "--as agent:a --for 1ms"),
    );
    let mut command = project.command("serve");
    command.env("RUST_LOG", "trace");
    let server = Instance::start(command);
    assert_eq!(
        server.ask("GET /health", &[], NONE),
        (200, json!({ "status": "ok", "protocolVersion": "1" }))
    );
    assert!(server.ask("GET /ready", &[], NONE).1["policyVersion"].is_string());
    for route in ["GET /v1/tools", "GET /metrics", "GET /openapi.json", "POST /mcp", "GET /none"] {
        for headers in [&[][..], &[&*expired], &["authorization: Bearer guess"]] {
            assert_eq!(server.ask(route, headers, NONE).0, 401, "{route}");
        }
    }

    assert_eq!(server.ask("POST /ready", &[], NONE).1["error"]["code"], "method_not_allowed");

    let tools = |purpose: &str| {
        server.ask("GET /v1/tools", &[&live, &format!("x-sharedos-purpose: {purpose}")], NONE)
    };
    assert_eq!(
        (tools("review").1[0]["name"].clone(), tools("other").1, tools("general").0),
        (json!("files.read"), json!([]), 403)
    );
    assert_eq!(server.mcp(&live, "tools/list", json!({}))["tools"], json!([]));
    let metrics = server.ask("GET /metrics", &[&live], NONE).1;
    assert!(metrics.as_str().unwrap().contains(
        r#"sharedos_events_total{type="tool.catalog.listed",outcome="succeeded",reason=""} 3"#
    ));

    project.ok(&format!("token revoke {}", project.json("token list")[0]["id"].as_str().unwrap()));
    assert_eq!(tools("review").0, 401);
    let secret = live.rsplit('_').next().unwrap();
    assert!(!server.stop().contains(secret));
    assert!(!String::from_utf8_lossy(&fs::read(project.store()).unwrap()).contains(secret));
}

#[test]
fn other_sites_and_plain_text_beyond_loopback_are_refused() {
    let project = Project::new(&[]);
    project.run("serve --listen 0.0.0.0:0").expect(2, "--behind-proxy");
    let (server, token) = (
        Instance::start(project.command("serve --host Agents.example")),
        bearer(&project, "--as agent:a"),
    );
    for (headers, status) in [
        (&["host: evil.example"][..], 403),
        (&["host: localhost.evil.example:80"], 403),
        (&["origin: https://evil.example"], 403),
        (&["origin: null"], 403),
        (&["host: localhost:1", "origin: http://localhost:2"], 403),
        (&["host: agents.example", "origin: https://agents.example"], 200),
    ] {
        assert_eq!(
            server.ask("GET /v1/tools", &[headers, &[&token]].concat(), NONE).0,
            status,
            "{headers:?}"
        );
    }
}

#[test]
fn a_request_gets_the_same_decision_embedded_over_http_and_over_mcp() {
    let project = Project::new(&["read files:/docs", "stat files:/ --purpose other"]);
    project.put("docs/a", "a");
    let (server, ours, theirs) = (
        Instance::start(project.command("serve")),
        bearer(&project, "--as agent:a"),
        bearer(&project, "--as agent:b"),
    );
    let mut client = Client::new(&project);
    for (tool, path, expected) in [
        ("read", "docs/a", "succeeded"),
        ("read", "README.md", "no_matching_grant"),
        ("read", "docs/.env", "host_policy_denied"),
        ("read", "..", "invalid_tool_arguments"),
        ("stat", "docs/a", "tool_unavailable"),
    ] {
        let (arguments, name) = (json!({ "path": path }), format!("files_{tool}"));
        let direct: Value = serde_json::from_str(
            &Ran::of(project.calling(&format!("files.{tool}"), &arguments).arg("--json")).out,
        )
        .unwrap();
        let over_http =
            server.mcp(&ours, "tools/call", json!({ "name": name, "arguments": arguments }));
        assert_eq!(over_http, client.call(&name, arguments.clone()));
        let codes = [&direct["error"]["code"], &over_http["_meta"]["sharedos/code"]]
            .map(|code| code.as_str().unwrap_or("succeeded"));
        assert_eq!(codes, [expected; 2]);
        let call = call(1, &format!("files.{tool}"), arguments);
        assert_eq!(
            [server.invoke(&ours, &call), server.invoke(&theirs, &call)],
            [expected, "tool_unavailable"]
        );
    }
}

#[test]
fn a_request_that_has_begun_is_finished_on_sigterm() {
    let project = Project::new(&["create files:/"]);
    let (mut server, token) =
        (Instance::start(project.command("serve")), bearer(&project, "--as agent:a"));
    let body = call(1, "files.create", json!({ "path": "new", "content": "x" })).to_string();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    let head = server.head("POST /v1/tools/invoke", &[&token, "expect: 100-continue"], body.len());
    stream.write_all(head.replace("HTTP/1.0", "HTTP/1.1").as_bytes()).unwrap();
    stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.signal();
    eventually!(TcpStream::connect(&server.address).is_err());
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(answer(stream).1["status"], "succeeded");
    assert!(server.process.0.wait().unwrap().success());
}

#[test]
fn a_slow_client_is_cut_off_and_a_token_with_too_many_stalls_no_other() {
    let project = Project::new(&[]);
    let (server, token) =
        (Instance::start(project.command("serve")), bearer(&project, "--as agent:a"));
    let begin = |text: &str| {
        TcpStream::connect(&server.address)
            .and_then(|mut it| it.write_all(text.as_bytes()).map(|()| it))
            .unwrap()
    };
    let silent = begin("GET /v1/to");
    let stall = || begin(&server.head("POST /v1/authorize", &[&token], 9));
    let mut stalled: Vec<_> = (0..250).map(|_| stall()).collect();
    eventually!({
        stalled.push(stall());
        server.ask("GET /v1/reach", &[&token], NONE).1["error"]["code"] == "overloaded"
    });
    assert_eq!(server.ask("GET /v1/reach", &[&bearer(&project, "--as agent:a")], NONE).0, 200);
    drop(stalled);
    eventually!(server.ask("GET /v1/reach", &[&token], NONE).0 == 200);
    assert_eq!(answer(silent).0, 0);
}

#[test]
fn subscriptions_leave_room_for_calls_and_end_with_their_token() {
    let project = Project::new(&[]);
    let (server, token) =
        (Instance::start(project.command("serve")), bearer(&project, "--as agent:a"));
    let params =
        json!({ "_meta": stateless_meta(), "notifications": { "toolsListChanged": true } });
    let body =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params });
    let revision = ["mcp-protocol-version: 2026-07-28", "mcp-method: subscriptions/listen"];
    let listen = |token: &str| {
        let body = body.to_string();
        let request =
            server.head("POST /mcp", &[&[token], &revision[..]].concat(), body.len()) + &body;
        let mut stream = BufReader::new(TcpStream::connect(&server.address).unwrap());
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        let is_taken = (&mut stream).lines().any(|line| line.unwrap().contains("acknowledged"));
        is_taken.then_some(stream)
    };
    let streams: Vec<_> = std::iter::from_fn(|| listen(&token)).collect();
    assert_eq!(streams.len(), 128);
    assert_eq!(server.ask("GET /v1/reach", &[&token], NONE).0, 200);
    let id = project.json("token list")[0]["id"].clone();
    assert!(listen(&bearer(&project, "--as agent:a")).is_some());

    project.ok(&format!("token revoke {}", id.as_str().unwrap()));
    for stream in streams {
        assert!(std::io::read_to_string(stream).unwrap().contains("\"result\""));
    }
}

pub(crate) fn archives(project: &Project) {
    let events = project.events().len();
    assert_eq!(project.json("audit archive --before 1d none.jsonl")["events"], 0);
    let archived = project.json("audit archive --before 1ms old.jsonl");
    project.run("audit archive --before 1ms old.jsonl").expect(2, "exists already");
    assert_eq!(
        project.json("audit verify old.jsonl --config none"),
        json!({ "events": events, "head": archived["head"] })
    );
    project.ok(&format!("audit verify --head {}", archived["head"].as_str().unwrap()));
    assert_eq!(project.events().len(), 1);
    assert_eq!(project.json("audit verify")["base"]["hash"], archived["head"]);
}

#[test]
fn an_archive_verifies_by_itself_and_a_deletion_cannot_pass_for_one() {
    let project = Project::new(&["read files:/"; 3]);
    archives(&project);
    project.run("audit stats").expect(0, "3 grants are not judged");
    let text = project.text("old.jsonl");
    let lines: Vec<_> = text.lines().collect();
    let first = &serde_json::from_str::<Value>(lines[1]).unwrap()["event"];
    let base = json!({ "base": { "sequence": 1, "hash": first["hash"] } });
    project.put("old.jsonl", format!("{base}\n{}", lines[2..].join("\n")));
    project.run("audit verify old.jsonl").expect(0, "Events 2 to 3 hold");
    for (changed, problem) in [
        (text.replacen("read", "list", 1), "event 1"),
        (text.trim().rsplit_once('\n').unwrap().0.to_owned(), "cut short"),
    ] {
        project.put("old.jsonl", changed);
        project.run("audit verify old.jsonl").expect(1, problem);
    }
    project.ok("grant agent:a list files:/");
    project.tamper("UPDATE state SET base = 4, base_hash = (SELECT hash FROM events WHERE seq = 4); DELETE FROM events WHERE seq = 4");
    project.run("audit verify").expect(1, "was not archived");
}

#[test]
fn rules_that_were_once_trusted_do_not_count_again_when_they_are_put_back() {
    let project = Project::new(&["read files:/"]);
    let (server, token) =
        (Instance::start(project.command("serve")), bearer(&project, "--as agent:a"));
    let (read, lax) =
        (call(1, "files.read", json!({ "path": "README.md" })), project.text("sharedos.toml"));
    assert_eq!(server.invoke(&token, &read), "succeeded");
    project.configure("[[deny]]\nname = 'x'\nresources = ['files:/*.md']").expect(0, "Trusted");
    project.put("sharedos.toml", lax);
    assert_eq!(server.invoke(&token, &read), "host_policy_unavailable");
    assert_eq!(server.ask("GET /ready", &[], NONE).1["policy"], "unavailable");
}
