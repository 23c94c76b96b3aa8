//! An entry of the log.

use sharedos_admin::text::{list, safe, shell_word};
use sharedos_admin::{Access, Accesses, LogEntry, LogKind};
use sharedos_ports::AuditOutcome;

use super::grants::{bounds, capabilities, id};

const RESOURCES_ON_A_LINE: usize = 3;

/// The actor with its session, or for an act of the owner's the login.
pub fn who(entry: &LogEntry) -> String {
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

/// What was done. A name that an agent chose is quoted where it could pass for an ending.
pub fn what(entry: &LogEntry) -> String {
    let actor = actor_in_session(entry);
    let grant = list(entry.grant_id.iter().map(id), "");
    let request = list(entry.request.iter().map(id), "");
    let token = list(entry.operation_id.iter().map(id), "");
    let tool = list(entry.tool.iter().map(shell_word), "");
    let resources = resources(&entry.resources);
    let parts = match entry.kind {
        LogKind::Call => vec![tool, resources],
        LogKind::Command => {
            let command = entry.command.iter().map(|line| safe(format_args!("{line:?}")));
            vec![tool, list(command, "")]
        }
        LogKind::Check => vec!["check".to_owned(), tool, resources],
        LogKind::Request => vec!["asks for".to_owned(), resources],
        LogKind::Switch => vec!["switch of tool namespaces".to_owned()],
        LogKind::Grant => {
            let mut parts = vec![format!("granted {grant} to {actor}")];
            if let Some(issued) = &entry.issued {
                parts.push(format!("{}, {}", capabilities(issued), bounds(issued)));
            }
            parts
        }
        LogKind::Revoke => vec![format!("revoked {grant} of {actor}")],
        LogKind::Approve if entry.grant_id.is_none() => {
            vec![format!("applied the drafts {request} of {actor}"), resources]
        }
        LogKind::Approve => vec![format!("approved {request} of {actor} as {grant}"), resources],
        LogKind::Reject => vec![format!("rejected {request} of {actor}"), resources],
        LogKind::Clear => {
            let labels = list(entry.labels.iter().map(shell_word), ", ");
            vec![format!("cleared the session of {actor}"), labels]
        }
        LogKind::CreateToken => vec![format!("created the token {token} for {actor}")],
        LogKind::RevokeToken => vec![format!("revoked the token {token} of {actor}")],
        LogKind::Undo => match entry.undoes.as_slice() {
            [only] => vec![format!("undo of {}", shell_word(only))],
            all => vec![format!("undo of {} entries", all.len())],
        },
        LogKind::Archive => vec!["archived older events".to_owned()],
    };
    list(parts.iter().filter(|part| !part.is_empty()), "  ")
}

fn resources(accesses: &Accesses) -> String {
    let first = accesses.listed.iter().take(RESOURCES_ON_A_LINE);
    let mut shown = list(first.map(access), ", ");
    if accesses.count() > RESOURCES_ON_A_LINE {
        shown.push_str(&format!(" and {} more", accesses.count() - RESOURCES_ON_A_LINE));
    }
    shown
}

/// Such as "read files:/README.md".
pub fn access(access: &Access) -> String {
    format!("{} {}", shell_word(&access.action), shell_word(&access.resource))
}

/// Such as "rule secrets overrode grant 81d2e6b4", for an access that a rule refused.
pub fn overriding(access: &Access) -> Option<String> {
    let rule = access.rule.as_ref().map(|rule| format!("rule {}", shell_word(rule)));
    let Some(grant) = &access.grant_id else { return rule };
    Some(format!("{} overrode grant {}", rule.as_deref().unwrap_or("the policy"), id(grant)))
}

/// Why `count` grants are not called unused.
pub fn unknown_grants(count: usize) -> String {
    match count {
        1 => "1 grant is not judged, since an archive may tell of its use.".to_owned(),
        _ => format!("{count} grants are not judged, since an archive may tell of their use."),
    }
}

/// Such as "30 changes in node_modules".
pub fn counted_changes(folder: &str, count: u64) -> String {
    format!("{count} {} in {}", if count == 1 { "change" } else { "changes" }, shell_word(folder))
}

/// How it ended, and what brought that about. An act of the owner's has no ending.
pub fn ending(entry: &LogEntry) -> Option<String> {
    if entry.operator.is_some() {
        return None;
    }
    let reason = list(entry.reason.iter().map(shell_word), "");
    let mut parts = vec![match (entry.outcome, entry.exit_code) {
        (None, _) => "running, or its ending was lost".to_owned(),
        (Some(_), Some(code)) if reason.is_empty() => format!("exit {code}"),
        (Some(AuditOutcome::Interrupted), None) if reason.is_empty() => "killed".to_owned(),
        (Some(AuditOutcome::Succeeded), None) if entry.kind == LogKind::Command => "ended".into(),
        (Some(AuditOutcome::Succeeded), None) => "ok".to_owned(),
        (Some(AuditOutcome::Escalated), _) => "put to the owner".to_owned(),
        (Some(outcome), _) => format!("{outcome} {reason}").trim_end().to_owned(),
    }];
    if let Some(request) = &entry.request {
        parts.push(format!("request {} is waiting", id(request)));
    } else if let Some(rule) = &entry.rule {
        parts.push(format!("rule {}", shell_word(rule)));
    } else if let Some(grant) = entry.grant_id.as_ref().filter(|_| entry.kind != LogKind::Request) {
        parts.push(format!("grant {}", id(grant)));
    }
    parts.extend(entry.after.iter().map(|label| format!("after {}", shell_word(label))));
    parts.extend(entry.labels.iter().map(|label| format!("label {}", shell_word(label))));
    parts.extend(entry.omitted.map(|count| format!("and {count} more like it")));
    Some(parts.join(", "))
}
