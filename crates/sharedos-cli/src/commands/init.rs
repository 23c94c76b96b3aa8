//! `sharedos init`

use std::io::{self, IsTerminal};

use serde_json::json;
use sharedos_host::text::{safe, safe_json};
use sharedos_host::{GitFinding, Project};

use crate::failure::Result;
use crate::show;

const MAX_FINDINGS_SHOWN: usize = 20;

pub(super) async fn run(project: &Project, json: bool) -> Result {
    let initialised = project.init_asking(ask_to_open_git).await?;
    if !initialised.is_git_open {
        note!("Commands cannot use git. A comment in the rule `git` says how to let them.");
    }
    show::warnings(&initialised.warnings);

    let file = project.file().to_string_lossy();
    let store = initialised.store.to_string();
    let arguments = ["mcp", "--as", "agent:coder", "--config", &file];
    let server = json!({ "command": "sharedos", "args": arguments });
    let client = json!({ "mcpServers": { "sharedos": server } });
    if json {
        let findings: Vec<_> = initialised.git_findings.iter().map(ToString::to_string).collect();
        let git = json!({ "open": initialised.is_git_open, "findings": findings });
        let answer = json!({ "config": file, "store": store, "client": client, "git": git });
        return Ok(show::json(&answer)?);
    }
    let grants = if initialised.has_grants {
        "Its store has grants from before, which count; see `sharedos grants`."
    } else {
        "Nothing is allowed yet."
    };
    say!(
        "Wrote {}. {grants} Next:

  sharedos grant agent:coder @read files:/
  sharedos grant agent:coder @write files:/src --for 8h
  sharedos grant agent:coder request sharedos:/escalation
  sharedos tools --as agent:coder

Grants and the audit trail are kept in {}.

Then give your MCP client this server:

{}",
        safe(file),
        safe(store),
        safe_json(&format!("{client:#}")),
    );
    Ok(())
}

pub(super) fn show_git_findings(findings: &[GitFinding]) {
    note!("A command that may use git can read all that is in .git, and:");
    for finding in findings.iter().take(MAX_FINDINGS_SHOWN) {
        note!("  {}", safe(finding));
    }
    if findings.len() > MAX_FINDINGS_SHOWN {
        note!("  and {} more", findings.len() - MAX_FINDINGS_SHOWN);
    }
}

async fn ask_to_open_git(findings: Vec<GitFinding>) -> bool {
    show_git_findings(&findings);
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    show::confirm("Let commands use git all the same?").await.unwrap_or(false)
}
