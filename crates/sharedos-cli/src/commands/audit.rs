//! `sharedos audit` and `audit verify`.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use sharedos_ports::{AuditEvent, AuditOutcome, Digest};
use sharedos_store::sql::Head;

use crate::args::Filter;
use crate::failure::Result;
use crate::host::Host;
use crate::show::{self, RED, safe};

/// Shows `visit` each event after the number `after` that passes `filter`, and returns the last number.
pub(super) async fn scan(
    host: &Host,
    filter: &Filter,
    mut after: i64,
    mut visit: impl FnMut(&AuditEvent) -> Result,
) -> Result<i64> {
    loop {
        let entries = host.store.entries(after).await?;
        let Some(last) = entries.last() else { return Ok(after) };
        after = last.sequence;
        for entry in &entries {
            let event = entry.event()?;
            if event.identity.namespace_id == host.settings().tenant
                && filter.since.is_none_or(|since| event.at >= since)
                && filter.actor.as_ref().is_none_or(|actor| event.identity.actor == *actor)
            {
                visit(&event)?;
            }
        }
    }
}

pub(super) async fn events(
    host: &Host,
    filter: &Filter,
    denied: bool,
    follow: bool,
    json: bool,
) -> Result {
    let mut print = |event: &AuditEvent| {
        let refused = event.outcome == AuditOutcome::Denied;
        let style = if refused { RED } else { anstyle::Style::new() };
        match json {
            _ if denied && !refused => {}
            true => show::json(event)?,
            false => say!(
                "{} {:<16} {style}{}{style:#}",
                show::time(event.at),
                safe(&event.identity.actor),
                safe(event).trim_end()
            ),
        }
        Ok(())
    };
    let mut after = scan(host, filter, 0, &mut print).await?;
    if !follow {
        return Ok(());
    }
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        after = scan(host, filter, after, &mut print).await?;
    }
}

pub(super) async fn verify(host: &Host, kept: Option<Digest>, json: bool) -> Result {
    let (watched, mut walk) = (std::io::stderr().is_terminal(), Walk { kept, base: None });
    let head = host.store.verify(|point, last| {
        walk.visit(point);
        if watched && point.sequence % 50_000 == 0 && point.sequence > 0 {
            eprint!("{} of {last} events\r", point.sequence);
        }
    });
    report(head.await?, walk, json)
}

pub(super) fn verify_archive(file: &Path, kept: Option<Digest>, json: bool) -> Result {
    let mut walk = Walk { kept, base: None };
    let head = super::archive::verify(file, |point| walk.visit(point))?;
    report(head, walk, json)
}

struct Walk {
    /// A head that the chain should pass through, and has not yet.
    kept: Option<Digest>,
    /// The first point.
    base: Option<Head>,
}

impl Walk {
    fn visit(&mut self, point: Head) {
        self.kept.take_if(|kept| *kept == point.hash);
        self.base.get_or_insert(point);
    }
}

fn report(head: Head, Walk { kept, base }: Walk, json: bool) -> Result {
    if let Some(kept) = kept {
        return Err(format!("the chain never had the head {kept}: it was cut short or rewritten, or that part was archived").into());
    }
    let (Head { sequence, hash }, base) = (head, base.filter(|base| base.sequence > 0));
    match (json, base) {
        (true, None) => show::json(&json!({ "events": sequence, "head": hash }))?,
        (true, Some(base)) => {
            show::json(&json!({ "events": sequence, "head": hash, "base": base }))?
        }
        (false, None) => say!("The chain of {sequence} events holds. Its head is {hash}"),
        (false, Some(base)) => say!(
            "Events {} to {sequence} hold, and follow an archive whose head must be {}. Their head is {hash}",
            base.sequence.saturating_add(1),
            base.hash
        ),
    }
    Ok(())
}
