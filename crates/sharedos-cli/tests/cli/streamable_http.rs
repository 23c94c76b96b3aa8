//! Servers that pause, cut their streams or speak another revision than the client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use xtask::eventually;

use crate::client::*;
use crate::project::*;

const EVENTS: &str = "HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

/// The head and the body of each request so far.
type Seen = Arc<Mutex<Vec<(String, Value)>>>;

fn answer(request: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

fn ok(body: Value) -> String {
    format!("HTTP/1.0 200 OK\r\n\r\n{body}")
}

/// A server of the stateless revision with the tool `t`, unless `special` has a response.
fn serve(
    special: impl Fn(&str, &Value, &Seen) -> Option<String> + Send + 'static,
) -> (Project, Seen) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, seen) = (listener.local_addr().unwrap(), Seen::default());
    let noted = Arc::clone(&seen);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut head) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut head).unwrap_or(0) > 2 {}
            let length =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let request =
                serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
            let response =
                special(&head, &request, &noted).unwrap_or_else(|| usual_response(&request));
            noted.lock().unwrap().push((head, request));
            drop(stream.write_all(response.as_bytes()));
        }
    });
    let project = Project::new(&[]);
    project.configure(&format!("[servers.far]\nurl = 'http://{address}/'")).expect(0, "Trusted");
    project.ok("grant agent:a * far:/");
    (project, seen)
}

fn usual_response(request: &Value) -> String {
    let input = json!({ "type": "object", "properties": { "any": true } });
    let tool = json!({ "name": "t", "inputSchema": input, "outputSchema": { "type": "array" } });
    let link = json!({ "type": "resource_link", "uri": "a://b", "name": "b" });
    let result = match request["method"].as_str() {
        Some("server/discover") => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
        }
        Some("tools/list") => json!({ "tools": [tool] }),
        Some("tools/call") => json!({ "content": [link], "structuredContent": [1, 2] }),
        _ => {
            return ok(
                json!({ "id": request["id"], "error": { "code": -32601, "message": "No" } }),
            );
        }
    };
    ok(answer(request, result))
}

fn calls(seen: &Seen) -> Vec<Value> {
    let seen = seen.lock().unwrap();
    seen.iter()
        .map(|(_, body)| body.clone())
        .filter(|body| body["method"] == "tools/call")
        .collect()
}

/// A client of `revision`.
fn client(project: &Project, revision: &str, capabilities: Value) -> Client {
    let mut client = Client::capable(
        project.command("mcp --as agent:a"),
        revision == "2026-07-28",
        capabilities.clone(),
    );
    if revision != "2026-07-28" {
        client.request(
            "initialize",
            json!({ "protocolVersion": revision, "capabilities": capabilities }),
        );
    }
    client
}

#[test]
fn each_client_gets_only_what_its_revision_allows() {
    let (project, _) = serve(|_, _, _| None);
    for (revision, is_newest, content) in [
        ("2026-07-28", true, "resource_link"),
        ("2025-11-25", false, "resource_link"),
        ("2025-03-26", false, "text"),
    ] {
        let mut client = client(&project, revision, json!({}));
        let tool = client.request("tools/list", json!({}))["tools"][0].clone();
        assert_eq!(tool["outputSchema"].is_object(), is_newest);
        assert_eq!(
            tool["inputSchema"]["properties"]["any"],
            if is_newest { json!(true) } else { json!({}) }
        );
        let result = client.call("far__t", json!({}));
        assert_eq!(result["structuredContent"].is_array(), is_newest);
        assert!(
            result["content"][0]["type"] == content && result.to_string().contains("a://b"),
            "{result}"
        );
    }
}

#[test]
fn a_question_by_url_gets_an_id_and_reaches_only_a_client_that_takes_urls() {
    let (project, _) = serve(|_, request, _| {
        let params = json!({ "mode": "url", "url": "https://a.invalid", "message": "Go" });
        let questions = json!({ "q": { "method": "elicitation/create", "params": params } });
        let is_first =
            request["method"] == "tools/call" && request["params"]["inputResponses"].is_null();
        is_first.then(|| {
            ok(answer(
                request,
                json!({ "resultType": "input_required", "inputRequests": questions }),
            ))
        })
    });
    let mut able = client(&project, "2025-11-25", json!({ "elicitation": { "url": {} } }));
    let id = able.send("tools/call", json!({ "name": "far__t" }));
    let question = able.next(|it| it["method"] == "elicitation/create");
    assert!(question["params"]["elicitationId"].is_string());
    able.write(&answer(&question, json!({ "action": "accept" })));
    assert_eq!(able.next(|it| it["id"] == id)["result"]["isError"], Value::Null);

    let mut unable = client(&project, "2025-06-18", json!({ "elicitation": {} }));
    assert_ne!(unable.code("far__t", json!({})), "ok");
    assert!(unable.notices.iter().all(|it| it["method"] != "elicitation/create"));
}

#[test]
fn a_servers_error_is_put_in_the_clients_terms() {
    let (project, _) = serve(|_, request, _| {
        let code = request["params"]["arguments"].get("any")?;
        Some(ok(json!({ "id": request["id"], "error": { "code": code, "message": "No" } })))
    });
    for (revision, given, told) in [
        ("2025-11-25", -32002, -32002),
        ("2026-07-28", -32002, -32602),
        ("2026-07-28", -32020, -32603),
    ] {
        assert_eq!(
            client(&project, revision, json!({})).call("far__t", json!({ "any": given }))["code"],
            told
        );
    }
}

#[test]
fn after_a_429_nothing_is_sent_until_its_time_is_up() {
    for (seconds, next) in [(600, "rate_limited"), (0, "ok")] {
        let (project, seen) = serve(move |_, request, seen| {
            let is_first = request["method"] == "tools/call" && calls(seen).is_empty();
            is_first.then(|| {
                format!("HTTP/1.0 429 Too Many Requests\r\nretry-after: {seconds}\r\n\r\n")
            })
        });
        let mut client = Client::new(&project);
        eventually!(seen.lock().unwrap().last().unwrap().1["method"] == "subscriptions/listen");
        assert_eq!(client.code("far__t", json!({})), "rate_limited");
        let before = seen.lock().unwrap().len();
        for _ in 0..10 {
            assert_eq!(client.code("far__t", json!({})), next);
        }
        drop(client.child.stdin.take());
        drop(client);
        let later = seen.lock().unwrap().split_off(before);
        let later = later.iter().filter(|(_, body)| body["method"] != "subscriptions/listen");
        assert_eq!(later.count(), if next == "ok" { 10 } else { 0 });
    }
}

#[test]
fn a_stream_that_is_cut_within_its_answer_is_resumed_before_it() {
    for end in ["\n", "\r", "\r\n"] {
        let (project, _) = serve(move |head, request, seen| {
            let events = if request["method"] == "tools/call" {
                "\u{feff}id: 1\nretry: 1\ndata:\n\nid: 2\ndata: {\"jsonrpc\": \"2.0\",".to_owned()
            } else if head.contains("last-event-id: 1\r\n") {
                let whole = answer(&calls(seen)[0], json!({ "content": [] })).to_string();
                format!("\u{feff}data: {}\ndata: {}\nid: 2\n\n", &whole[..1], &whole[1..])
            } else {
                return None;
            };
            Some(format!("{EVENTS}{}", events.replace('\n', end)))
        });
        assert_eq!(Client::new(&project).code("far__t", json!({})), "ok", "{end:?}");
    }
}

#[test]
fn a_server_of_the_old_http_with_sse_is_named_and_left_alone() {
    let (project, seen) = serve(|head, _, _| match head.starts_with("GET") {
        true => Some(format!("{EVENTS}event: endpoint\ndata: /messages\n\n")),
        false => Some("HTTP/1.0 405 Method Not Allowed\r\n\r\n".to_owned()),
    });
    project.run("servers").expect(0, "the old HTTP with SSE");

    let head = seen.lock().unwrap()[0].0.clone();
    let url =
        format!("http://{}/", head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap());
    project.put(
        "../home/.claude.json",
        json!({ "mcpServers": { "old": { "type": "http", "url": url } } }).to_string(),
    );
    let mut connect = project.command("connect claude --gateway-only --yes");
    Ran::of(connect.env("HOME", project.path("../home")))
        .expect(0, "old is left alone: it speaks the old HTTP");
}

#[test]
fn a_401_to_the_newer_greeting_counts_only_if_the_older_one_fails_too() {
    for (knows_the_older, state) in [(true, "up"), (false, "needs a login")] {
        let (project, _) = serve(move |_, request, _| match request["method"].as_str()? {
            "server/discover" => Some("HTTP/1.0 401 Unauthorized\r\n\r\n".to_owned()),
            "initialize" if knows_the_older => {
                Some(ok(answer(request, json!({ "capabilities": { "tools": {} } }))))
            }
            _ => None,
        });
        let status = project.json("servers")[0].clone();
        assert_eq!(status["tools"] == json!(["t"]), knows_the_older);
        project.run("servers").expect(0, state);
    }
}

#[test]
fn batches_pass_in_the_one_revision_that_has_them() {
    let (project, _) = serve(|_, request, _| {
        (request["method"] == "tools/call")
            .then(|| ok(json!([answer(request, json!({ "content": [] }))])))
    });
    let call = json!({ "jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": { "name": "far__t" } });
    let batch = json!([call, { "method": "notifications/x" }, { "id": "b", "method": "ping" }, 7]);
    let mut old = client(&project, "2025-03-26", json!({}));
    old.write(&batch);
    let answers = old.next(Value::is_array);
    let of = |id: Value| answers.as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
    assert_eq!(
        (&of(json!("a"))["result"], &of(json!("b"))["result"]),
        (&json!({ "content": [] }), &json!({}))
    );
    assert_eq!(
        (&of(Value::Null)["error"]["code"], answers.as_array().unwrap().len()),
        (&json!(-32600), 3)
    );

    let mut newer = client(&project, "2025-06-18", json!({}));
    for (client, refused) in [(&mut newer, batch), (&mut old, json!([]))] {
        client.write(&refused);
        assert_eq!(client.next(|it| it["error"].is_object())["error"]["code"], -32600);
    }
}

#[test]
fn a_tool_that_marks_an_argument_for_no_possible_header_is_withheld() {
    let (project, _) = serve(|_, request, _| {
        let tool = |name: &str, mark: &str| {
            let argument = json!({ "type": "string", "x-mcp-header": mark });
            json!({ "name": name, "inputSchema": { "type": "object", "properties": { "a": argument } } })
        };
        let tools = json!({ "tools": [tool("good", "Region"), tool("bad", "My Region")] });
        (request["method"] == "tools/list").then(|| ok(answer(request, tools)))
    });
    assert_eq!(Client::new(&project).tools(), ["far__good"]);
    project.run("servers").expect(0, "x-mcp-header");
}
