//! `sharedos audit`, `audit verify` and `audit archive`.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use serde_json::json;
use sharedos_host::text::safe;
use sharedos_host::{Archived, EventFilter, Head, Host, Verified, wording};
use sharedos_ports::{AuditEvent, AuditOutcome, Digest, Timestamp};

use crate::failure::Result;
use crate::show::{self, RED};

pub(super) const TIME_BETWEEN_POLLS: Duration = Duration::from_millis(200);

pub(super) async fn events(host: &Host, filter: EventFilter, follow: bool, json: bool) -> Result {
    let mut events = host.events(filter);
    loop {
        match events.next().await? {
            Some(event) if json => show::json(&event)?,
            Some(event) => show_event(&event)?,
            None if follow => tokio::time::sleep(TIME_BETWEEN_POLLS).await,
            None => return Ok(()),
        }
    }
}

fn show_event(event: &AuditEvent) -> Result {
    let style = if event.outcome == AuditOutcome::Denied { RED } else { Style::new() };
    let actor = safe(&event.identity.actor);
    say!("{} {actor:<16} {style}{}{style:#}", wording::time(event.at), safe(event).trim_end());
    Ok(())
}

pub(super) async fn verify(host: &Host, kept_head: Option<Digest>, json: bool) -> Result {
    let is_watched = std::io::stderr().is_terminal();
    let show_progress = |checked, last| {
        if is_watched && checked > 0 && checked % 50_000 == 0 {
            eprint!("{checked} of {last} events\r");
        }
    };
    show_verified(host.verify(kept_head, show_progress).await?, json)
}

pub(super) fn verify_archive(file: &Path, kept_head: Option<Digest>, json: bool) -> Result {
    show_verified(sharedos_host::verify_archive(file, kept_head)?, json)
}

fn show_verified(verified: Verified, json: bool) -> Result {
    let Head { sequence, hash } = verified.head;
    match verified.base {
        None if json => show::json(&json!({ "events": sequence, "head": hash }))?,
        None => say!("The chain of {sequence} events holds. Its head is {hash}"),
        Some(base) if json => {
            show::json(&json!({ "events": sequence, "head": hash, "base": base }))?;
        }
        Some(base) => say!(
            "Events {} to {sequence} hold, and follow an archive whose head must be {}. \
             Their head is {hash}",
            base.sequence.saturating_add(1),
            base.hash
        ),
    }
    Ok(())
}

pub(super) async fn archive(host: &Host, before: Timestamp, file: &Path, json: bool) -> Result {
    let file = std::path::absolute(file)?;
    let Archived { events, head, .. } = host.archive(before, &file).await?;
    if json {
        show::json(&json!({ "events": events, "head": head }))?;
    } else if events == 0 {
        say!("No event is that old, so no file was written.");
    } else {
        say!("Moved {events} events to {}.", safe(file.display()));
    }
    Ok(())
}
