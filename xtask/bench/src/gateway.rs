//! What the gateway costs in time and memory.

use std::io::Write;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Result;
use crate::binary::{Client, Project};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, in_turns, micros, quantile};

/// An MCP server whose tools give back what they are given: `echo` a text, and `record` an object.
pub fn echo_server() -> Result {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (key, answer) = match request["method"].as_str() {
            _ if request["id"].is_null() => continue,
            Some("initialize") => (
                "result",
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "echo", "version": "1" } }),
            ),
            Some("tools/list") => {
                let echo = json!({ "name": "echo", "inputSchema": { "type": "object" } });
                let properties = json!({ "order": {}, "total": {}, "lines": {} });
                let schema = json!({ "type": "object", "properties": properties });
                ("result", json!({ "tools": [echo, { "name": "record", "inputSchema": schema }] }))
            }
            Some("tools/call") if request["params"]["name"] == "record" => {
                let record = &request["params"]["arguments"];
                let content = json!([{ "type": "text", "text": record.to_string() }]);
                ("result", json!({ "content": content, "structuredContent": record }))
            }
            Some("tools/call") => (
                "result",
                json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] }),
            ),
            _ => ("error", json!({ "code": -32601, "message": "no such method" })),
        };
        std::io::stdout().write_all(
            format!("{}\n", json!({ "jsonrpc": "2.0", "id": request["id"], key: answer }))
                .as_bytes(),
        )?;
    }
    Ok(())
}

/// FastMCP's proxy, on one connection to the server that stays open.
const FASTMCP_PROXY: &str = "
import asyncio, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main():
    async with Client(StdioTransport(sys.argv[1], ['echo'])) as client:
        await create_proxy(client).run_async(show_banner=False)

asyncio.run(main())
";

/// The echo server, as `s`.
pub fn echo_settings() -> Result<String> {
    let program = std::env::current_exe()?;
    Ok(format!("[servers.s]\ncommand = {program:?}\nargs = ['echo']\nsandbox = false"))
}

/// A project with the echo server, and no grant.
pub fn project_with_echo() -> Result<Project> {
    Project::new(&echo_settings()?)
}

fn guarded() -> Result<(Client, Project)> {
    let project = project_with_echo()?;
    project.run("grant agent:a call s:/tools/echo")?;
    Ok((Client::new(project.command("mcp --as agent:a")?)?, project))
}

/// The microseconds that one call takes.
pub fn echo(client: &mut Client, name: &str) -> Result<f64> {
    let start = Instant::now();
    let right = client.call(name, json!({ "text": "hello" }))?["content"][0]["text"] == "hello";
    right.then(|| micros(start)).ok_or_else(|| "a wrong answer".into())
}

pub fn latency(report: &mut Report) -> Result {
    let (mut guarded_client, _project) = guarded()?;
    let mut server = Command::new(std::env::current_exe()?);
    server.arg("echo");
    let mut direct = Client::new(server)?;
    let mut proxy = Command::new(std::env::var("FASTMCP_PYTHON")?);
    proxy.args(["-c", FASTMCP_PROXY]).arg(std::env::current_exe()?);
    proxy.env("FASTMCP_LOG_LEVEL", "ERROR");
    let mut proxied = Client::new(proxy)?;

    // In turns, so that a change in the disk's mood meets them all.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..30 {
        for _ in 0..100 {
            times[0].push(echo(&mut direct, "echo")?);
        }
        for _ in 0..100 {
            times[1].push(echo(&mut guarded_client, "s__echo")?);
        }
        for _ in 0..100 {
            times[2].push(echo(&mut proxied, "echo")?);
        }
    }
    let names =
        ["A direct MCP call", "The same through the gateway", "The same call through FastMCP"];
    let [direct, guarded, proxied] =
        [0, 1, 2].map(|n| report.figure(names[n], quantile(&mut times[n], 0.5), "µs"));
    report.ratio("gateway_vs_fastmcp", (proxied - direct) / (guarded - direct), AtLeast(3.0));

    let text = "x".repeat(1 << 20);
    let mut large = || {
        Ok(guarded_client.call("s__echo", json!({ "text": text }))?["content"][0]["text"]
            .take()
            .to_string())
    };
    let [large] = in_turns(15, [&mut large])?;
    report.figure("Through the gateway, 1 MiB each way", large, "ms");
    Ok(())
}

pub fn memory(report: &mut Report) -> Result {
    let ((mut client, _project), mut sizes, mut calls) = (guarded()?, Vec::new(), 0);
    for after in [0, 1000, 100_000] {
        (std::mem::replace(&mut calls, after)..after)
            .try_for_each(|_| echo(&mut client, "s__echo").map(drop))?;
        let resident = crate::binary::output(Command::new("ps").args([
            "-o",
            "rss=",
            "-p",
            &client.process.0.id().to_string(),
        ]))?;
        sizes.push(report.figure(
            format!("Gateway memory after {after} calls"),
            resident.trim().parse::<f64>()? * 1024.0 / 1e6,
            "MB",
        ));
    }
    report.ratio("memory_growth", sizes[2] / sizes[1], AtMost(1.2));
    Ok(())
}
