//! `sharedos serve` under load from this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use sharedos_ports::Timestamp;

use crate::Result;
use crate::binary::{DATABASES, Project, Running};
use crate::report::{Report, micros, quantile};

const CONNECTIONS: usize = 32;
const LENGTH: Duration = Duration::from_secs(5);

pub fn measure(report: &mut Report) -> Result {
    DATABASES.iter().try_for_each(|store| on(report, store.name, &store.project("")?))
}

fn on(report: &mut Report, name: &str, project: &Project) -> Result {
    project.run("grant agent:a stat files:/")?;
    let token = project.run("token create --as agent:a")?;
    let mut serve = project.command("serve --listen 127.0.0.1:0")?;
    let mut server = Running(serve.stderr(Stdio::piped()).spawn()?);
    let mut log = BufReader::new(server.0.stderr.take().ok_or("no pipe")?).lines();
    let line = log.next().ok_or("it did not start")??;
    let address = line.rsplit("://").next().unwrap_or_default();

    let body = json!({ "id": "1", "traceId": "t", "requestedAt": Timestamp::now(), "tool": "files.stat", "arguments": { "path": "." } }).to_string();
    let head = format!(
        "host: {address}\r\nauthorization: Bearer {}\r\ncontent-length: {}",
        token.trim(),
        body.len()
    );
    let request = format!("POST /v1/tools/invoke HTTP/1.1\r\n{head}\r\n\r\n{body}");
    let mut alone = load(address, &request)?;
    report.figure(format!("An HTTP call on {name}"), quantile(&mut alone, 0.5), "µs");
    let times = std::thread::scope(|threads| {
        let callers: Vec<_> =
            (0..CONNECTIONS).map(|_| threads.spawn(|| load(address, &request))).collect();
        callers
            .into_iter()
            .map(|caller| caller.join().map_err(|_| "a caller panicked")?)
            .collect::<Result<Vec<_>>>()
    });
    let mut times = times?.concat();
    report.figure(
        format!("HTTP calls on {name}, {CONNECTIONS} connections"),
        times.len() as f64 / LENGTH.as_secs_f64(),
        "a second",
    );
    report.figure(format!("HTTP p99 on {name}"), quantile(&mut times, 0.99) / 1e3, "ms");
    Ok(())
}

/// The time of each call that one connection makes.
fn load(address: &str, request: &str) -> Result<Vec<f64>> {
    let (mut stream, began, mut times) =
        (BufReader::new(TcpStream::connect(address)?), Instant::now(), Vec::new());
    while began.elapsed() < LENGTH {
        let start = Instant::now();
        stream.get_mut().write_all(request.as_bytes())?;
        let head =
            (&mut stream).lines().map_while(|line| line.ok().filter(|line| !line.is_empty()));
        let length =
            head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        let mut body = String::new();
        (&mut stream).take(length.ok_or("no answer")?).read_to_string(&mut body)?;
        if !body.contains("\"succeeded\"") {
            return Err(body.into());
        }
        times.push(micros(start));
    }
    Ok(times)
}
