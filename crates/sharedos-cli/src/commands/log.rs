//! `sharedos log`

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use anstyle::Style;
use sharedos_host::text::{list, safe, shell_word};
use sharedos_host::{Access, Accesses, Host, LogEntry, LogKind};
use sharedos_ports::AuditOutcome;

use super::audit::TIME_BETWEEN_POLLS;
use crate::args::Log;
use crate::failure::Result;
use crate::show::{self, RED};

/// A follower hears of a call that ends within this time only once, when it has ended.
const TIME_TO_END: Duration = Duration::from_secs(1);
const RESOURCES_ON_A_LINE: usize = 3;
const LINES_OF_A_LIST: usize = 20;

/// How much of an entry has been printed.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    has_command: bool,
    changes: usize,
    connections: usize,
    refusals: usize,
}

impl Progress {
    fn of(entry: &LogEntry) -> Self {
        Self {
            has_command: entry.command.is_some(),
            changes: entry.changes.count(),
            connections: entry.connections.count(),
            refusals: entry.refusals.count(),
        }
    }
}

pub(super) async fn run(host: &Host, options: Log, json: bool) -> Result {
    let Log { filter, denied, follow, long } = options;
    let most_lines = if long { usize::MAX } else { LINES_OF_A_LIST };
    let print = |entry: &LogEntry, printed: Option<Progress>| {
        if json {
            show::json(entry)
        } else {
            show_entry(entry, printed.unwrap_or_default(), most_lines)
        }
    };
    let grace = if follow { TIME_TO_END } else { Duration::ZERO };

    let mut log = host.log(filter.with_only_denied(denied)).await?;
    let mut running = HashMap::new();
    loop {
        while let Some(entry) = log.next().await? {
            print(&entry, running.remove(&entry.sequence))?;
        }
        for entry in log.unfinished(grace) {
            let progress = Progress::of(entry);
            let printed = running.insert(entry.sequence, progress);
            if printed != Some(progress) {
                print(entry, printed)?;
            }
        }
        if !follow {
            return Ok(());
        }
        tokio::time::sleep(TIME_BETWEEN_POLLS).await;
    }
}

fn show_entry(entry: &LogEntry, printed: Progress, most_lines: usize) -> io::Result<()> {
    let is_denied = entry.outcome == Some(AuditOutcome::Denied);
    let style = if is_denied { RED } else { Style::new() };
    let (when, who) = (show::time(entry.at), who(entry));
    let mut lines = vec![format!("{when}  {who}  {style}{}{style:#}", what(entry))];
    lines.extend(lines_beneath(&entry.changes, printed.changes, most_lines, "changes"));
    lines.extend(lines_beneath(&entry.connections, printed.connections, most_lines, "connections"));
    lines.extend(lines_beneath(&entry.refusals, printed.refusals, most_lines, "refusals"));
    say!("{}", lines.join("\n"));
    Ok(())
}

fn who(entry: &LogEntry) -> String {
    match &entry.operator {
        Some(login) => shell_word(login),
        None => actor_in_session(entry),
    }
}

fn actor_in_session(entry: &LogEntry) -> String {
    let actor = shell_word(&entry.actor);
    if entry.session == "default" {
        return actor;
    }
    format!("{actor} in {}", shell_word(&entry.session))
}

/// Each name that an agent chose is quoted where needed, so that it cannot pass for an ending.
fn what(entry: &LogEntry) -> String {
    let actor = actor_in_session(entry);
    let grant = list(entry.grant_id.iter().map(show::id), "");
    let request = list(entry.request.iter().map(show::id), "");
    let token = list(entry.operation_id.iter().map(show::id), "");
    let tool = list(entry.tool.iter().map(shell_word), "");
    let resources = resources(&entry.resources);
    let parts = match entry.kind {
        LogKind::Call => vec![tool, resources, ending(entry)],
        LogKind::Command => {
            let command = entry.command.iter().map(|line| safe(format_args!("{line:?}")));
            vec![tool, list(command, ""), ending(entry)]
        }
        LogKind::Check => vec!["check".to_owned(), tool, resources, ending(entry)],
        LogKind::Request => vec!["asks for".to_owned(), resources, ending(entry)],
        LogKind::Switch => vec!["switch of tool namespaces".to_owned(), ending(entry)],
        LogKind::Grant => {
            let mut parts = vec![format!("granted {grant} to {actor}")];
            if let Some(issued) = &entry.issued {
                parts.push(format!("{}, {}", show::capabilities(issued), show::bounds(issued)));
            }
            parts
        }
        LogKind::Revoke => vec![format!("revoked {grant} of {actor}")],
        LogKind::Approve => vec![format!("approved {request} of {actor} as {grant}"), resources],
        LogKind::Reject => vec![format!("rejected {request} of {actor}"), resources],
        LogKind::Clear => {
            let labels = list(entry.labels.iter().map(shell_word), ", ");
            vec![format!("cleared the session of {actor}"), labels]
        }
        LogKind::CreateToken => vec![format!("created the token {token} for {actor}")],
        LogKind::RevokeToken => vec![format!("revoked the token {token} of {actor}")],
        LogKind::Archive => vec!["archived older events".to_owned()],
    };
    list(parts.iter().filter(|part| !part.is_empty()), "  ")
}

fn resources(accesses: &Accesses) -> String {
    let first = accesses.listed.iter().take(RESOURCES_ON_A_LINE);
    let mut shown = list(first.map(action_and_resource), ", ");
    if accesses.count() > RESOURCES_ON_A_LINE {
        shown.push_str(&format!(" and {} more", accesses.count() - RESOURCES_ON_A_LINE));
    }
    shown
}

fn action_and_resource(access: &Access) -> String {
    format!("{} {}", shell_word(&access.action), shell_word(&access.resource))
}

/// How it ended, and what brought that about.
fn ending(entry: &LogEntry) -> String {
    let reason = list(entry.reason.iter().map(shell_word), "");
    let mut parts = vec![match (entry.outcome, entry.exit_code) {
        (None, _) => "running, or its ending was lost".to_owned(),
        (Some(AuditOutcome::Succeeded), Some(code)) => format!("exit {code}"),
        (Some(AuditOutcome::Succeeded), None) if entry.kind == LogKind::Command => "ended".into(),
        (Some(AuditOutcome::Succeeded), None) => "ok".to_owned(),
        (Some(AuditOutcome::Escalated), _) => "put to the owner".to_owned(),
        (Some(outcome), _) => format!("{outcome} {reason}").trim_end().to_owned(),
    }];
    if let Some(request) = &entry.request {
        parts.push(format!("request {} is waiting", show::id(request)));
    } else if let Some(rule) = &entry.rule {
        parts.push(format!("rule {}", shell_word(rule)));
    } else if let Some(grant) = entry.grant_id.as_ref().filter(|_| entry.kind != LogKind::Request) {
        parts.push(format!("grant {}", show::id(grant)));
    }
    parts.extend(entry.after.iter().map(|label| format!("after {}", shell_word(label))));
    parts.extend(entry.labels.iter().map(|label| format!("label {}", shell_word(label))));
    parts.join(", ")
}

/// A line for each access after the first `printed`, and one that counts those left out.
fn lines_beneath(accesses: &Accesses, printed: usize, most: usize, noun: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for access in accesses.listed.iter().skip(printed).take(most) {
        let mut line = action_and_resource(access);
        if let Some(reason) = &access.reason {
            line = format!("{RED}refused{RED:#} {line}  {}", shell_word(reason));
        }
        if let Some(rule) = &access.rule {
            line.push_str(&format!(", rule {}", shell_word(rule)));
        }
        lines.push(format!("    {line}"));
    }
    let left_out = accesses.count().saturating_sub(printed + lines.len());
    if left_out > 0 {
        lines.push(format!("    and {left_out} more {noun}"));
    }
    lines
}
