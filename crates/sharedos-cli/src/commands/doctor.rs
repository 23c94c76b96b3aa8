//! `sharedos doctor`

use serde_json::json;
use sharedos_host::text::safe;
use sharedos_host::{Finding, GitFinding, Project, describe_machine};

use crate::failure::{Result, Status};
use crate::open;
use crate::show::{self, GREEN, RED};

pub(super) async fn run(project: &Project, accept_git: bool, json: bool) -> Result {
    if accept_git {
        let host = open::to_widen(project).await?;
        let accepted = host.accept_git_findings().await;
        host.close().await;
        accepted?;
        note!("Accepted all that git holds now. Only what is added later can close it.");
    }
    let needs = project.diagnose().await?;
    // The machine can be tried anywhere, also before `init`.
    let git = if project.file().exists() { Some(look_at_git(project).await) } else { None };

    let printed = if json { show_as_json(&needs, &git) } else { show_as_text(&needs, &git) };
    // The status tells of the machine, even if nobody reads the output.
    if needs.iter().any(|finding| finding.problem.is_some()) {
        return Err(Status::Failed.silently());
    }
    Ok(printed?)
}

/// What commands could learn from git, or why that is not known.
type GitReport = sharedos_host::Result<Vec<GitFinding>>;

async fn look_at_git(project: &Project) -> GitReport {
    let host = project.open().await?;
    let findings = host.git_findings().await;
    host.close().await;
    findings
}

fn git_warnings(report: &GitReport) -> Vec<String> {
    match report {
        Ok(findings) => findings.iter().map(ToString::to_string).collect(),
        Err(error) => vec![format!("git was not checked: {error}")],
    }
}

fn show_as_json(needs: &[Finding], git: &Option<GitReport>) -> std::io::Result<()> {
    let as_json = |finding: &Finding| json!({ "need": finding.need, "problem": finding.problem });
    let needs: Vec<_> = needs.iter().map(as_json).collect();
    let git = git.as_ref().map(git_warnings);
    show::json(&json!({ "machine": describe_machine(), "needs": needs, "git": git }))
}

fn show_as_text(needs: &[Finding], git: &Option<GitReport>) -> std::io::Result<()> {
    say!("machine  {}", safe(describe_machine()));
    for finding in needs {
        match &finding.problem {
            None => say!("{GREEN}ok{GREEN:#}       {}", finding.need),
            Some(problem) => say!("{RED}missing{RED:#}  {}: {}", finding.need, safe(problem)),
        }
    }
    let Some(report) = git else {
        say!("There is no configuration here, so no project was checked.");
        return Ok(());
    };
    for warning in git_warnings(report) {
        say!("{RED}warning{RED:#}  {}", safe(warning));
    }
    match report {
        Ok(findings) if findings.is_empty() => {
            say!("{GREEN}ok{GREEN:#}       git shows commands no secret that the rules hide");
        }
        Ok(_) => say!(
            "A secret closes git to commands, unless it was there when you opened git or last ran \
             `sharedos doctor --accept-git`. To keep them out of .git for good, remove \
             `except_tools` from the rule \"git\", and run `sharedos trust`."
        ),
        Err(_) => {}
    }
    Ok(())
}
