//! An MCP server whose one tool, `echo`, answers with its arguments.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::project::*;

/// Its keys are out of order, and its numbers are not spelt as a float would be.
pub(crate) const SCHEMA: &str = r#"{"type":"object","properties":{"total":{"default":1.50},"order":{"default":123456789012345678901},"to":{},"cc":{},"url":{},"owner":{},"repo":{},"path":{}}}"#;

#[derive(Clone)]
pub(crate) struct EchoServer {
    port: u16,
    calls: Arc<Mutex<Vec<String>>>,
}

impl EchoServer {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), calls: Arc::default() };
        let shared = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let server = shared.clone();
                std::thread::spawn(move || drop(server.serve(&stream.unwrap())));
            }
        });
        server
    }

    /// Its table in a configuration, as the server `work`.
    pub(crate) fn over_http(&self) -> String {
        format!("[servers.work]\nurl = 'http://127.0.0.1:{}/'\n", self.port)
    }

    pub(crate) fn over_stdio(&self) -> String {
        let bridge =
            format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&3 & cat >&3; kill $!", self.port);
        format!("[servers.work]\ncommand = 'bash'\nsandbox = false\nargs = ['-c', '{bridge}']\n")
    }

    /// The text of each call that has arrived.
    pub(crate) fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }

    fn serve(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut input = BufReader::new(stream);
        if input.fill_buf()?.starts_with(b"{") {
            for line in input.lines() {
                for message in self.answers(&line?) {
                    stream.write_all(format!("{message}\n").as_bytes())?;
                }
            }
            return Ok(());
        }

        let mut length = 0;
        for line in input.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()) {
            if let Some(stated) = line.strip_prefix("content-length: ") {
                length = stated.parse().unwrap();
            }
        }
        if length == 0 {
            return stream.write_all(b"HTTP/1.0 405 Method Not Allowed\r\n\r\n");
        }
        let answers = self.answers(&std::io::read_to_string(input.take(length))?);
        let status = if answers.is_empty() { "202 Accepted" } else { "200 OK" };
        write!(stream, "HTTP/1.0 {status}\r\ncontent-type: text/event-stream\r\n\r\n")?;
        answers.iter().try_for_each(|message| write!(stream, "data: {message}\n\n"))
    }

    fn answers(&self, text: &str) -> Vec<Value> {
        let request: Value = serde_json::from_str(text).unwrap();
        let Some(id) = request.get("id") else { return Vec::new() };
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "echo", "version": "1" },
            }),
            "tools/list" => {
                let schema: Value = SCHEMA.parse().unwrap();
                json!({ "tools": [{ "name": "echo", "inputSchema": schema }] })
            }
            "tools/call" => {
                self.calls.lock().unwrap().push(text.to_owned());
                let arguments = &request["params"]["arguments"];
                if arguments["stall"] == true {
                    let token = &request["params"]["_meta"]["progressToken"];
                    let params = json!({ "progressToken": token, "progress": 0.5, "total": 2.5 });
                    let method = "notifications/progress";
                    return vec![json!({ "jsonrpc": "2.0", "method": method, "params": params })];
                }
                let annotations = json!({ "priority": 0.3 });
                json!({
                    "content": [{ "type": "text", "text": "", "annotations": annotations, "_meta": arguments }],
                    "structuredContent": arguments,
                })
            }
            _ => {
                let error = json!({ "code": -32601, "message": "no such method" });
                return vec![json!({ "jsonrpc": "2.0", "id": id, "error": error })];
            }
        };
        vec![json!({ "jsonrpc": "2.0", "id": id, "result": result })]
    }
}
