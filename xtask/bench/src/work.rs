//! A day's commands on a real project, confined and native. No time includes a sandbox's start.

use serde_json::json;

use crate::binary::{Client, Project};
use crate::report::Target::{AtMost, Reported};
use crate::report::{Report, in_turns};
use crate::{Result, codebase};

const STATUS: &str = "git status --short";
const GREP: &str = "grep -rl needle node_modules | sort";
const BUILD: &str = "rm -rf target && cargo test --offline --quiet >/dev/null";
const INSTALL: &str = "npm ci --offline --ignore-scripts --no-audit --no-update-notifier \
    --cache $(ls -d ../npm || echo ~/.npm) >/dev/null";
const TESTS: [(&str, &str); 3] = [
    ("tsc", "node_modules/.bin/tsc"),
    ("pytest", ".venv/bin/pytest -q pytest >/dev/null"),
    ("jest", "node_modules/.bin/jest --cacheDirectory=node_modules/.cache/jest 2>/dev/null"),
];

pub fn measure(report: &mut Report) -> Result {
    let project = codebase::create()?;
    project.natively("echo >>dates/index.js")?;
    warm(report, &project)?;
    cold(report, &project)
}

/// Each command is a call of `shell.run` on one gateway, which keeps the view between them.
fn warm(report: &mut Report, project: &Project) -> Result {
    let mut client = Client::new(project.command("mcp --as agent:a")?)?;
    let mut contest = Contest::new(report, project, "warm", |command| {
        let result = &client.call("shell_run", json!({ "command": command }))?["structuredContent"];
        let output = result["stdout"].as_str().filter(|_| result["exitCode"] == 0);
        Ok(output.ok_or_else(|| result.to_string())?.to_owned())
    })?;
    let status = contest.ratio("`git status`", STATUS, 9)?;
    let grep = contest.ratio("`grep -r`", GREP, 5)?;
    let build = contest.ratio("A clean `cargo test`", BUILD, 3)?;
    let mut tests = build;
    for (name, command) in TESTS {
        tests = tests.max(contest.ratio(name, command, 3)?);
    }
    report.ratio("sandbox_git_status", status, AtMost(2.5));
    report.ratio("sandbox_grep", grep, AtMost(6.0));
    report.ratio("sandbox_build", build, AtMost(1.15));
    report.ratio("sandbox_tests", tests, AtMost(1.25));
    Ok(())
}

/// Each command is a `sharedos run`, whose view has looked nothing up.
fn cold(report: &mut Report, project: &Project) -> Result {
    let mut contest = Contest::new(report, project, "cold", |command| project.confined(command))?;
    let status = contest.ratio("`git status`", STATUS, 5)?;
    let grep = contest.ratio("`grep -r`", GREP, 3)?;
    let there_and_back = "git switch -qf old; git switch -q new";
    let checkout = contest.ratio("Two checkouts", there_and_back, 3)?;
    let install = contest.ratio("`npm ci`", INSTALL, 3)?;
    report.ratio("sandbox_git_status_cold", status, Reported);
    report.ratio("sandbox_grep_cold", grep, AtMost(12.0));
    report.ratio("sandbox_checkout", checkout, AtMost(4.0));
    report.ratio("sandbox_install", install, AtMost(1.6));
    Ok(())
}

struct Contest<'a, Confined> {
    report: &'a mut Report,
    project: &'a Project,
    view: &'static str,
    confined: Confined,
    /// The milliseconds that `true` takes longer when it is confined.
    start: f64,
}

impl<'a, Confined: FnMut(&str) -> Result<String>> Contest<'a, Confined> {
    fn new(
        report: &'a mut Report,
        project: &'a Project,
        view: &'static str,
        mut confined: Confined,
    ) -> Result<Self> {
        let [ours, native] =
            in_turns(15, [&mut || confined("true"), &mut || project.natively("true")])?;
        let start = report.figure(format!("A sandbox's start, {view}"), ours - native, "ms");
        Ok(Self { report, project, view, confined, start })
    }

    fn ratio(&mut self, name: &str, command: &str, rounds: usize) -> Result<f64> {
        let Self { report, project, view, confined, start } = self;
        let [ours, native] =
            in_turns(rounds, [&mut || confined(command), &mut || project.natively(command)])?;
        let ours = report.figure(format!("{name}, {view}"), ours - *start, "ms");
        Ok(ours / report.figure(format!("{name}, native beside {view}"), native, "ms"))
    }
}
