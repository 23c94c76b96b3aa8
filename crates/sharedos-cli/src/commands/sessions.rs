//! `sharedos sessions`

use std::io::{self, IsTerminal};
use std::path::Path;

use serde_json::json;
use sharedos_host::text::{self, safe, shell_word};
use sharedos_host::{Cleared, Host, wording};
use sharedos_ports::{Address, Id};

use crate::failure::{Result, Status, usage};
use crate::show;

pub(super) async fn list(host: &Host, actor: Option<&Address>, json: bool) -> Result {
    let sessions = host.sessions(actor).await?;
    if json {
        return Ok(show::json(&sessions)?);
    }
    let mut rows = Vec::new();
    for session in &sessions {
        for raised in &session.labels {
            rows.push([
                session.actor.to_string(),
                session.id.to_string(),
                raised.label.to_string(),
                wording::time(raised.at),
                wording::origin(raised),
            ]);
        }
    }
    let header = ["ACTOR", "SESSION", "LABEL", "SINCE", "RAISED BY"];
    Ok(show::table(header, rows, "No session has a label.")?)
}

pub(super) async fn clear(host: &Host, actor: &Address, id: &Id, yes: bool, json: bool) -> Result {
    let home = host.session_home(actor, id)?;
    if let Some(home) = home.as_deref().filter(|_| !yes) {
        confirm_emptying(home).await?;
    }
    let Cleared { labels, set_aside, .. } = host.clear_session(actor, id).await?;
    if json {
        let cleared = json!({ "actor": actor, "cleared": id, "labels": labels, "emptiedHome": home.is_some(), "setAside": set_aside });
        return Ok(show::json(&cleared)?);
    }
    say!("Cleared session {} of {}.", shell_word(id), shell_word(actor));
    if !labels.is_empty() {
        say!("It is no longer labelled {}.", text::list(labels.iter().map(shell_word), " or "));
    }
    if home.is_some() {
        say!("Its home in the sandbox is empty.");
    }
    for entry in &set_aside {
        say!(
            "Its drafts are gone, and `sharedos diff {}` shows what they held.",
            shell_word(entry)
        );
    }
    note!("Start the agent on a new conversation: an old one still holds what it was shown.");
    Ok(())
}

async fn confirm_emptying(home: &Path) -> Result {
    let home = safe(home.display());
    if !io::stdin().is_terminal() {
        return Err(usage(format!(
            "there is no terminal to ask on; to clear the session and empty {home}, add --yes"
        )));
    }
    note!("The session's home in the sandbox, {home}, may hold what it was shown, and its logins.");
    if !show::confirm("Delete all that is in it, and clear the labels?").await? {
        return Err(Status::Failed.saying("not cleared; the session keeps its labels and its home"));
    }
    Ok(())
}
