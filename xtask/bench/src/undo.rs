//! What it costs to keep what changes replace, and to look at the latest of many.

use std::fs;

use serde_json::json;

use crate::binary::{GIT, Project};
use crate::report::Target::AtMost;
use crate::report::{Report, in_turns};
use crate::{Result, tree};

pub fn measure(report: &mut Report) -> Result {
    overhead(report)?;
    growth(report)
}

fn project_with(table: &str, file_count: usize) -> Result<Project> {
    let project = Project::for_commands(table)?;
    tree::write(&project.root(), file_count).map(|()| project)
}

/// Two commits that differ in each of 2,000 files, and a package of as many files to install.
fn repository(table: &str) -> Result<Project> {
    let project = project_with(table, 2000)?;
    let manifest = |name, dependencies| {
        json!({ "name": name, "version": "1.0.0", "dependencies": dependencies }).to_string()
    };
    fs::write(project.root().join("code/package.json"), manifest("code", json!({})))?;
    let dependencies = json!({ "code": "file:code.tgz" });
    fs::write(project.root().join("package.json"), manifest("project", dependencies))?;
    let setup = format!(
        "tar czf code.tgz code; npm install --offline --package-lock-only
        git init -qb old; git add code; {GIT} commit -qm Old; git switch -qc new
        find code -name '*.rs' | xargs sed -i 1i//; {GIT} commit -qam New"
    );
    project.natively(&setup).map(|_| project)
}

fn overhead(report: &mut Report) -> Result {
    let (on, off) = (repository("")?, repository("[undo]\nkeep = '0s'")?);
    let mut worst = 0.0_f64;
    for (name, command) in [
        ("An offline `npm ci`", "npm ci --offline --silent"),
        ("A checkout of 2,000 files", "git switch -q -"),
    ] {
        let [on, off] = in_turns(5, [&mut || on.confined(command), &mut || off.confined(command)])?;
        report.figure(format!("{name}, undo on"), on, "ms");
        report.figure(format!("{name}, undo off"), off, "ms");
        worst = worst.max(on / off);
    }
    report.ratio("undo_overhead", worst, AtMost(1.1));
    Ok(())
}

/// A journal of `runs` commands that each changed `file_count` files, and then one that changed ten.
fn journal_of(runs: usize, file_count: usize) -> Result<Project> {
    let project = project_with("", file_count)?;
    for sign in ['+', '-'].iter().cycle().take(runs) {
        project.confined(&format!("find code -type f | xargs chmod {sign}x"))?;
    }
    project.confined("for n in $(seq 10); do seq $n >$n.txt; done").map(|_| project)
}

fn growth(report: &mut Report) -> Result {
    let (small, large) = (journal_of(1, 1000)?, journal_of(100, 10_000)?);
    let patch = |project: &Project| {
        let printed = project.run("diff")?;
        Ok(printed.get(printed.find("diff --git").ok_or("no patch")?..).unwrap_or("").to_owned())
    };
    let [on_small, on_large] = in_turns(15, [&mut || patch(&small), &mut || patch(&large)])?;
    report.figure("`diff` of ten files, after 1,000 changes", on_small, "ms");
    report.figure("`diff` of ten files, after 1,000,000 changes", on_large, "ms");
    report.ratio("diff_growth", on_large / on_small, AtMost(2.0));
    Ok(())
}
