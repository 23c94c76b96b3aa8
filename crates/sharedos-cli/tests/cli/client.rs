//! A bare MCP client, which sees exactly what the gateway writes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::project::*;

pub(crate) struct Client {
    pub(crate) child: Child,
    lines: Receiver<String>,
    pub(crate) notices: Vec<Value>,
    /// What each request carries in the stateless revision.
    meta: Value,
    last_id: u64,
}

pub(crate) fn stateless_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    })
}

impl Client {
    pub(crate) fn new(project: &Project) -> Self {
        Self::of(project.command("mcp --as agent:a"), false)
    }

    pub(crate) fn of(command: Command, stateless: bool) -> Self {
        Self::capable(command, stateless, json!({ "roots": {} }))
    }

    pub(crate) fn capable(mut command: Command, stateless: bool, capabilities: Value) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut client = Self { child, lines, notices: Vec::new(), meta: json!({}), last_id: 0 };
        let info = json!({ "name": "test", "version": "1" });
        if stateless {
            client.meta = stateless_meta();
            client.meta["io.modelcontextprotocol/clientCapabilities"] = capabilities;
        } else {
            client.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": info }));
            client.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        client
    }

    pub(crate) fn write(&mut self, message: &impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        for (key, value) in self.meta.as_object().unwrap() {
            params["_meta"][key] = value.clone();
        }
        self.write(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
        self.last_id
    }

    /// The first message, of those not yet taken, that passes `test`.
    pub(crate) fn next(&mut self, test: impl Fn(&Value) -> bool) -> Value {
        while !self.notices.iter().any(&test) {
            self.notices.push(
                serde_json::from_str(&self.lines.recv_timeout(Duration::from_mins(1)).unwrap())
                    .unwrap(),
            );
        }
        self.notices.remove(self.notices.iter().position(test).unwrap())
    }

    /// The result, or else the error.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let answer = self.next(|message| message["id"] == id);
        answer.get("result").unwrap_or(&answer["error"]).clone()
    }

    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    /// `ok`, or the gateway's code.
    pub(crate) fn code(&mut self, name: &str, arguments: Value) -> String {
        let result = self.call(name, arguments);
        assert_eq!(
            result["isError"] == true,
            result["_meta"]["sharedos/code"].is_string(),
            "{result}"
        );
        assert!(result["content"].is_array(), "{result}");
        result["_meta"]["sharedos/code"].as_str().unwrap_or("ok").to_owned()
    }

    pub(crate) fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.wait());
    }
}
