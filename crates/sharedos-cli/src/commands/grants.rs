//! `sharedos grant`, `grants` and `revoke`.

use std::num::NonZeroU64;
use std::path::Path;

use serde_json::json;
use sharedos_host::input::read_json;
use sharedos_host::text::{self, safe, shell_word};
use sharedos_host::{GrantRecord, Host, Issued, NewGrant, parse_actions, wording};
use sharedos_ports::{Address, Amount, Capability, CapabilityGrant, Scope, Timestamp};

use crate::args::Grant;
use crate::failure::{Result, usage};
use crate::show;

pub(super) async fn grant(host: &Host, asked: Grant, json: bool) -> Result {
    let now = Timestamp::now();
    if asked.until.is_some_and(|end| end <= now) {
        return Err(usage("--until is in the past; give a later time"));
    }
    let scope = if asked.exact { Scope::Exact } else { Scope::Descendants };
    let actions = parse_actions(&asked.actions)?;
    let mut capabilities = asked.resources.into_iter().map(|resource| {
        let mut capability = Capability::new(resource, actions.clone(), scope);
        capability.view.clone_from(&asked.view);
        capability
    });

    let mut new = NewGrant::new(asked.who, capabilities.next().ok_or(usage("name a resource"))?);
    new.capabilities.extend(capabilities);
    new.constraints.delegation_depth = asked.delegable;
    new.constraints.expires_at = asked.until.or(asked.length.map(|it| now.saturating_add(it)));
    new.constraints.arguments = asked.if_arguments;
    new.constraints.max_amount = asked.amount;
    new.constraints.per = asked.per;
    new.constraints.waives = Some(asked.waive).filter(|rules| !rules.is_empty());
    new.constraints.max_uses = asked.uses;
    new.constraints.purposes = Some(asked.purpose).filter(|purposes| !purposes.is_empty());
    new.parent = asked.from;
    show_issued(&host.grant(new).await?, json)
}

pub(super) fn show_issued(issued: &Issued, json: bool) -> Result {
    show::warnings(&issued.warnings);
    if json { Ok(show::json(&issued.grant)?) } else { announce(&issued.grant) }
}

pub(super) fn announce(grant: &CapabilityGrant) -> Result {
    let via = match grant.parent_grant_id {
        Some(_) => format!(", for use with --via {}", shell_word(&grant.issuer)),
        None => String::new(),
    };
    let id = wording::id(&grant.id);
    say!("Granted {id} to {}, {}{via}:", safe(&grant.subject), wording::bounds(grant));
    for capability in &grant.capabilities {
        say!("  {}", wording::capability(capability));
    }
    let is_an_access = |capability: &Capability| match capability.resource.namespace.as_str() {
        "net" => capability
            .actions
            .iter()
            .any(|it| matches!(it.as_str(), "connect" | "get" | "listen" | "*")),
        namespace => matches!(namespace, "files" | "shell"),
    };
    if grant.constraints.max_uses.is_some() && grant.capabilities.iter().any(is_an_access) {
        say!("A confined program spends one use on all that it does under this grant.");
    }
    Ok(())
}

pub(super) async fn import(host: &Host, file: &Path, json: bool) -> Result {
    let grants: Vec<CapabilityGrant> = read_json(file)?;
    let imported = host.import(&grants).await?;
    if json {
        return Ok(show::json(&grants)?);
    }
    imported.into_iter().try_for_each(show_imported)
}

/// Says "Granted" only of a grant that can be used now, and with what it really has left.
fn show_imported(record: GrantRecord) -> Result {
    let mut grant = record.grant?;
    let for_now = if record.spent_for_good { "" } else { " for now" };
    let state = if record.revoked {
        "was revoked".to_owned()
    } else if record.ended {
        "has ended".to_owned()
    } else if record.uses_left == Some(0) {
        format!("has no use left{for_now}")
    } else if record.amount_left == Some(Amount::ZERO) {
        format!("has no amount left{for_now}")
    } else if grant.starts_at() > Timestamp::now() {
        format!("starts at {}", wording::time(grant.starts_at()))
    } else {
        // A window's limits stay what they are, whatever is spent of them at the moment.
        if grant.constraints.per.is_none() {
            grant.constraints.max_uses = record.uses_left.and_then(NonZeroU64::new);
            grant.constraints.max_amount = record.amount_left;
        }
        return announce(&grant);
    };
    say!("Recorded {} for {}; it {state}.", wording::id(&grant.id), safe(&grant.subject));
    Ok(())
}

pub(super) async fn list(host: &Host, ended_too: bool, json: bool) -> Result {
    let mut records = host.grants().await?;
    records.retain(|record| ended_too || !(record.ended || record.spent_for_good));
    for record in &records {
        if let Err(damage) = &record.grant {
            let holder = safe(&record.subject);
            let revoke = host.project().command(&format!("revoke {}", shell_word(&record.id)));
            note!("warning: {}; free {holder} with `{revoke}`", safe(damage));
        }
    }
    if json {
        let exported: Vec<_> = records.iter().filter_map(|record| record.exported().ok()).collect();
        return Ok(show::json(&exported)?);
    }
    let header = ["ID", "HOLDER", "FROM", "ALLOWS", "USES LEFT", "AMOUNT LEFT", "BOUNDS"];
    let if_empty = match host.project().is_embedded() {
        true => "No grants.",
        false => "No grants. Issue one with `sharedos grant`.",
    };
    Ok(show::table(header, records.iter().filter_map(row), if_empty)?)
}

/// A damaged grant has none.
fn row(record: &GrantRecord) -> Option<[String; 7]> {
    let grant = record.grant.as_ref().ok()?;
    let from = match &grant.parent_grant_id {
        Some(parent) => format!("{} ({})", grant.issuer, wording::id(parent)),
        None => grant.issuer.to_string(),
    };
    let uses_left = record.uses_left.map_or("-".to_owned(), |left| left.to_string());
    let amount_left = record.amount_left.map_or("-".to_owned(), |left| left.to_string());
    let bounds = match grant.revoked_at {
        Some(at) if record.revoked => format!("revoked {}", wording::time(at)),
        _ if record.ended => format!("ended; was {}", wording::bounds(grant)),
        _ => wording::bounds(grant),
    };
    let bounds = if record.is_standing() { format!("standing; {bounds}") } else { bounds };
    let holder = grant.subject.to_string();
    let allows = wording::capabilities(grant);
    Some([wording::id(&grant.id), holder, from, allows, uses_left, amount_left, bounds])
}

pub(super) async fn revoke(
    host: &Host,
    ids: &[String],
    holder: Option<Address>,
    json: bool,
) -> Result {
    let revoked = match holder {
        Some(holder) => host.revoke_all_of(&holder).await?,
        None => host.revoke_each(ids).await?,
    };
    if json {
        show::json(&json!({ "revoked": revoked }))?;
    } else if revoked.is_empty() {
        say!("It had been revoked already.");
    } else {
        say!("Revoked {}.", text::list(revoked.iter().map(wording::id), ", "));
    }
    Ok(())
}
