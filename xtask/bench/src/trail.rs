//! Reading a long audit trail, by the command and in the console.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Instant;

use sharedos_ports::Timestamp;
use sharedos_store::sql::Store;

use crate::binary::{DATABASES, Database, Project, Running};
use crate::report::Target::AtMost;
use crate::report::{Report, in_turns, micros};
use crate::{Result, store};

const FILTERED_LOG: &str = "log --actor agent:rare";
const PAGES: [&str; 6] =
    ["requests", "activity", "activity?actor=agent:rare", "overview", "grants", "servers"];

pub async fn measure(report: &mut Report) -> Result {
    let mut worst = 0.0_f64;
    for database in &DATABASES {
        worst = worst.max(growth_on(report, database).await?);
    }
    report.ratio("audit_query_growth", worst, AtMost(3.0));
    Ok(())
}

async fn growth_on(report: &mut Report, database: &Database) -> Result<f64> {
    let mut figure = |what: &str, value, unit| {
        report.figure(format!("{what}, on {}", database.name), value, unit)
    };
    let (short, _) = project_with(database, 10_000).await?;
    let (long, last_tenth) = project_with(database, 1_000_000).await?;
    if !database.is_postgres {
        let size = std::fs::metadata(&long.store)?.len();
        figure("Disk for one call", size as f64 / (1e6 / 3.0), "bytes");
    }

    let start = Instant::now();
    long.run(FILTERED_LOG)?;
    figure("Indexing a million events", micros(start) / 1e6, "s");
    let ten_calls =
        |project: &Project| match project.run(FILTERED_LOG)?.matches("files.stat").count() {
            10 => Ok(String::new()),
            other => Err(format!("the log has {other} calls").into()),
        };
    let [on_short, on_long] = in_turns(9, [&mut || ten_calls(&short), &mut || ten_calls(&long)])?;
    figure("A filtered log, 10,000 events", on_short, "ms");
    figure("A filtered log, a million events", on_long, "ms");

    let [recent] = in_turns(9, [&mut || long.run(&format!("audit --since {last_tenth}"))])?;
    figure("audit --since, the last call", recent, "ms");
    for (page, time) in console(&long)? {
        figure(&format!("Console, {page}"), time, "ms");
    }
    Ok(on_long / on_short)
}

/// Real calls of three events each, with ten by `agent:rare` spread among them. The time is just
/// before the last of those.
async fn project_with(database: &Database, events: usize) -> Result<(Project, Timestamp)> {
    const CALLERS: usize = 111;
    let project = database.project("")?;
    project.run("grant agent:rare stat files:/")?;
    let store = match database.is_postgres {
        true => Store::postgres(&project.store).await?,
        false => Store::sqlite(&project.store).await?,
    };
    let kernel = store::kernel_on(&store, 256).await?;
    let mut last = Timestamp::now();
    for _ in 0..10 {
        let mut callers = tokio::task::JoinSet::new();
        for kernel in vec![kernel.clone(); CALLERS] {
            callers.spawn(async move {
                for _ in 0..events / 30 / CALLERS {
                    store::call(&kernel).await?;
                }
                Ok(())
            });
        }
        callers.join_all().await.into_iter().collect::<Result>()?;
        last = Timestamp::now();
        project.run(r#"call files.stat {"path":"."} --as agent:rare"#)?;
    }
    store.close().await;
    Ok((project, last))
}

/// The milliseconds that each page takes.
fn console(project: &Project) -> Result<Vec<(&'static str, f64)>> {
    let mut start = project.command("console --no-open --listen 127.0.0.1:0")?;
    let mut console = Running(start.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let mut lines = BufReader::new(console.0.stdout.take().ok_or("no pipe")?).lines();
    let link = lines.next().ok_or("it did not start")??;
    let (address, ticket) = link.trim_start_matches("http://").split_once('/').ok_or("no link")?;

    let get = |path: &str, cookie: &str| -> Result<String> {
        let mut stream = TcpStream::connect(address)?;
        let head = format!("host: {address}\r\ncookie: {cookie}\r\nconnection: close");
        stream.write_all(format!("GET {path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(answer)
    };
    let welcome = get(&format!("/{ticket}"), "")?;
    let set =
        welcome.lines().find_map(|line| line.strip_prefix("set-cookie: ")).ok_or("no cookie")?;
    let cookie = set.split(';').next().unwrap_or_default();
    let prefix = set.split("; ").find_map(|part| part.strip_prefix("Path=")).ok_or("no path")?;
    let mut times = Vec::new();
    for page in PAGES {
        let mut load = || match get(&format!("{prefix}{page}"), cookie)? {
            answer if answer.starts_with("HTTP/1.1 200") => Ok(String::new()),
            answer => Err(answer.into()),
        };
        let [time] = in_turns(9, [&mut load])?;
        times.push((page, time));
    }
    Ok(times)
}
