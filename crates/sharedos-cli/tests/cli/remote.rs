//! A server that is reached by URL.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Mutex};

use crate::client::*;
use crate::project::*;

const CALLERS: usize = 40;

/// It keeps one session, and its tool `meet` answers once `CALLERS` calls are open together.
struct Remote {
    session: Mutex<u32>,
    /// The head of each call that it has run.
    calls: Mutex<Vec<String>>,
    /// Its response to a session that it does not know.
    refusal: Mutex<&'static str>,
    meeting: Barrier,
}

impl Remote {
    fn start(more: &str) -> (Arc<Self>, Project) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let remote = Arc::new(Self {
            session: 0.into(),
            calls: Mutex::default(),
            refusal: "HTTP/1.0 404 Not Found\r\n\r\n".into(),
            meeting: Barrier::new(CALLERS),
        });
        let shared = Arc::clone(&remote);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let remote = Arc::clone(&shared);
                std::thread::spawn(move || remote.serve(&stream.unwrap()));
            }
        });
        let project = Project::new(&[]);
        project.configure(&format!("[servers.far]\nurl = '{url}'\n{more}")).expect(0, "Trusted");
        project.ok("grant agent:a call far:/");
        (remote, project)
    }

    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let mut input = BufReader::new(stream);
        let head: Vec<_> =
            input.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header =
            |name| head.iter().find_map(|line| line.strip_prefix(name)?.parse::<u32>().ok());
        let request: Value =
            serde_json::from_reader(input.take(header("content-length: ")?.into())).ok()?;

        let mut session = self.session.lock().unwrap();
        let result = match request["method"].as_str()? {
            "initialize" => {
                *session += 1;
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } })
            }
            _ if header("mcp-session-id: ") != Some(*session) => {
                return stream.write_all(self.refusal.lock().unwrap().as_bytes()).ok();
            }
            "tools/list" => {
                json!({ "tools": [{ "name": "meet", "inputSchema": { "type": "object" } }] })
            }
            "tools/call" => {
                self.calls.lock().unwrap().push(head.join("\n"));
                let arguments = &request["params"]["arguments"];
                if arguments["end_session"] == true {
                    *session += 1;
                }
                if let Some(status) = arguments["status"].as_u64() {
                    return write!(stream, "HTTP/1.0 {status} No\r\n\r\nno such session").ok();
                }
                arguments.get("result").cloned().unwrap_or(json!({ "content": [] }))
            }
            _ => return stream.write_all(b"HTTP/1.0 202 Accepted\r\n\r\n").ok(),
        };
        let start = format!("HTTP/1.0 200 OK\r\nmcp-session-id: {session}\r\n\r\n");
        drop(session);
        if request["params"]["arguments"]["together"] == true {
            self.meeting.wait();
        }
        write!(stream, "{start}{:#}", json!({ "id": request["id"], "result": result })).ok()
    }
}

#[test]
fn a_call_that_meets_an_expired_session_runs_once_in_a_new_one() {
    let (remote, project) = Remote::start("");
    let mut client = Client::new(&project);
    assert_eq!(client.code("far__meet", json!({})), "ok");
    *remote.session.lock().unwrap() += 1;
    assert_eq!(client.code("far__meet", json!({})), "ok");
    assert_eq!(remote.calls.lock().unwrap().len(), 2);
}

#[test]
fn a_call_that_ran_is_not_repeated_or_given_back_whatever_its_status() {
    let (remote, project) = Remote::start("");
    project.ok("revoke --actor agent:a");
    project.ok("grant agent:a call far:/ --uses 100");
    let mut client = Client::new(&project);
    let statuses = [302, 303, 400, 401, 403, 404, 405, 413, 500, 503, 429];
    for status in statuses {
        let code = if status == 429 { "rate_limited" } else { "server_failed" };
        assert_eq!(client.code("far__meet", json!({ "status": status })), code);
    }
    assert_eq!(remote.calls.lock().unwrap().len(), statuses.len());
    assert_eq!(*remote.session.lock().unwrap(), 2, "one for `trust`, and one for the client");
    assert_eq!(project.json("grants")[0]["metadata"]["usesLeft"], 100 - statuses.len());
}

#[test]
fn a_session_that_ends_with_status_400_is_renewed_and_its_last_call_is_not_repeated() {
    let (remote, project) = Remote::start("");
    *remote.refusal.lock().unwrap() = "HTTP/1.0 400 No\r\n\r\nno such session";
    let mut client = Client::new(&project);
    let last = json!({ "status": 400, "end_session": true });
    assert_eq!(client.code("far__meet", last), "server_failed");
    assert_eq!(client.code("far__meet", json!({})), "ok");
    assert_eq!(remote.calls.lock().unwrap().len(), 2);
}

#[test]
fn a_call_is_not_repeated_for_a_server_that_asks_for_no_input_in_particular() {
    let (remote, project) = Remote::start("");
    let arguments = json!({ "result": { "resultType": "input_required" } });
    assert_eq!(Client::new(&project).code("far__meet", arguments), "server_failed");
    assert_eq!(remote.calls.lock().unwrap().len(), 1);
}

#[test]
fn slow_calls_do_not_wait_for_each_other() {
    let (_remote, project) = Remote::start("");
    let mut client = Client::new(&project);
    let call = json!({ "name": "far__meet", "arguments": { "together": true } });
    for id in Vec::from_iter((0..CALLERS).map(|_| client.send("tools/call", call.clone()))) {
        assert_eq!(client.next(|message| message["id"] == id)["result"], json!({ "content": [] }));
    }
}

#[test]
fn headers_carry_the_users_variables() {
    let (remote, project) = Remote::start("headers = { X-Api-Key = 'Key ${FAR_KEY}' }");
    project.run("servers").expect(0, "FAR_KEY is not set");
    Ran::of(project.calling("far.meet", &json!({})).env("FAR_KEY", "k")).expect(0, "");
    assert!(remote.calls.lock().unwrap()[0].contains("x-api-key: Key k"));
    project
        .configure("[servers.x]\nurl = 'http://localhost/'\nheaders = { Mcp-Name = 'a' }")
        .expect(2, "Mcp-Name");
}

#[cfg(target_os = "linux")]
#[test]
fn without_certificates_a_server_is_down_and_says_why() {
    let (project, silent) = (Project::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let table = format!("[servers.far]\nurl = 'https://{}/'", silent.local_addr().unwrap());
    project.put("sharedos.toml", project.text("sharedos.toml") + &table);
    project.put("none/empty.pem", "");
    let mut trust = project.command("trust --yes");
    trust.env("SSL_CERT_FILE", "none/empty.pem").env("SSL_CERT_DIR", "none");
    Ran::of(&mut trust).expect(0, "CA certificates");
}
