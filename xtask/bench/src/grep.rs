//! `files.grep` beside ripgrep, on one thread each.

use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::binary::{Client, Project, output};
use crate::report::Target::AtMost;
use crate::report::{Report, micros, quantile};
use crate::{Result, tree};

pub fn measure(report: &mut Report) -> Result {
    let project = Project::new("")?;
    project.run("grant agent:a grep files:/")?;
    tree::write(&project.root(), 20_000)?;

    let (mut client, mut times) =
        (Client::new(project.command("mcp --as agent:a")?)?, [Vec::new(), Vec::new()]);
    let mut ripgrep = Command::new(std::env::var("RIPGREP")?);
    ripgrep
        .args(["--no-config", "--no-ignore-parent", "-j1", "-nF", "needle", "code"])
        .current_dir(project.root());
    for _ in 0..9 {
        let start = Instant::now();
        let ours = client.call("files_grep", json!({ "path": "code", "pattern": "needle" }))?;
        times[0].push(micros(start) / 1e3);
        let start = Instant::now();
        let theirs = output(&mut ripgrep)?;
        times[1].push(micros(start) / 1e3);

        let ours = ours["structuredContent"]["matches"].as_array().ok_or("no matches")?;
        let is_theirs = |it: &serde_json::Value| {
            theirs.contains(&format!("{}:{}:", it["path"].as_str().unwrap_or("?"), it["line"]))
        };
        if ours.len() != theirs.lines().count() || !ours.iter().all(is_theirs) {
            return Err("files.grep and ripgrep disagree".into());
        }
    }
    let [ours, theirs] = [(0, "files.grep"), (1, "ripgrep")].map(|(n, name)| {
        report.figure(format!("{name}, 20,000 files"), quantile(&mut times[n], 0.5), "ms")
    });
    report.ratio("grep_vs_ripgrep", ours / theirs, AtMost(2.0));
    Ok(())
}
