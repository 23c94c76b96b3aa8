//! `files.grep` beside ripgrep, and under many rules.

use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::binary::{Client, Project, output};
use crate::report::Target::AtMost;
use crate::report::{Report, in_turns, micros, quantile};
use crate::{Result, tree};

pub fn measure(report: &mut Report) -> Result {
    let project = Project::new("")?;
    project.run("grant agent:a grep files:/")?;
    tree::write(&project.root(), 20_000)?;

    let (mut client, mut times) =
        (Client::new(project.command("mcp --as agent:a")?)?, [Vec::new(), Vec::new()]);
    let mut ripgrep = Command::new(std::env::var("RIPGREP")?);
    ripgrep
        .args(["--no-config", "--no-ignore-parent", "-nF", "needle", "code"])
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
    report.ratio("grep_vs_ripgrep", ours / theirs, AtMost(1.1));
    Ok(())
}

/// Each rule has a glob of its own, in one of four shapes, and they refuse the same one folder.
pub fn under_rules(report: &mut Report) -> Result {
    let searcher = |count: usize| {
        let rule = |n: usize| {
            let glob = match n % 4 {
                _ if n == 0 => "**/module8".to_owned(),
                0 => format!("**/secret{n}/*.rs"),
                1 => format!("code/**/*.ext{n}"),
                2 => format!("**/*token{n}*"),
                _ => format!("code/*/module*/{{private{n},hidden{n}}}-?.*"),
            };
            format!("[[deny]]\nname = 'r{n}'\nresources = ['files:/{glob}']\n")
        };
        let project = Project::new(&(0..count).map(rule).collect::<String>())?;
        project.run("grant agent:a search files:/")?;
        tree::write(&project.root(), 20_000)?;
        let mut running = (Client::new(project.command("mcp --as agent:a")?)?, project);
        Result::Ok(move || {
            // Held as a pair, so that the gateway ends before its project is removed.
            let (client, _project) = &mut running;
            let found =
                client.call("files_search", json!({ "path": "code", "query": "400.rs" }))?;
            Ok(found["structuredContent"]["matches"].to_string())
        })
    };
    let [few, many] = in_turns(9, [&mut searcher(10)?, &mut searcher(1000)?])?;
    report.figure("files.search of 20,000 files, 10 more rules", few, "ms");
    report.figure("files.search of 20,000 files, 1,000 more rules", many, "ms");
    report.ratio("rules_growth", many / few, AtMost(3.0));
    Ok(())
}
