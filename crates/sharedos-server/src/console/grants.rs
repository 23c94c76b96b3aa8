//! Who holds what, and issuing and revoking.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use sharedos_host::input::{parse_duration, parse_period, parse_resource};
use sharedos_host::{Error, GrantRecord, Host, Issued, NewGrant, Result, parse_actions, wording};
use sharedos_ports::{Address, Capability, GrantId, Scope, Timestamp};

use super::asking;
use super::fields::{Fields, hidden};
use super::page::{Context, Done, command, confirmed, empty, table};
use super::text::{code, sentence, text};

const MAX_ROWS: usize = 200;

pub(super) async fn list(State(shared): Context, asked: Fields) -> Response {
    shared.page("grants", &asked, grants(&shared.host, &asked).await).await
}

async fn grants(host: &Host, asked: &Fields) -> Result<Markup> {
    let holder = asked.optional::<Address>("holder")?;
    let mut records = host.grants().await?;
    records.retain(|record| asked.has("ended") || !(record.ended || record.spent_for_good));
    let tree = as_tree(&records, holder.as_ref());
    // Issuing and asking need the names and the rules, which an embedder keeps to itself.
    let is_embedded = host.project().is_embedded();
    Ok(html! {
        h1 { "Grants" }
        div.panels {
            @if !is_embedded { (issuing_panel(asked)) (asking::panel(host, asked).await) }
            (stopping_panel())
        }
        form.fields.filters role="search" {
            (asked.input("holder", "Holder", "agent:coder"))
            (asked.checkbox("ended", "Also those that have ended"))
            button { "Filter" }
        }
        @if tree.is_empty() {
            (empty("No grant is in force here.", html! {
                "An agent can do nothing without one. "
                @if is_embedded {
                    "The program that keeps this store issues them."
                } @else {
                    "Issue one above, or run " code { "sharedos connect claude" } "."
                }
            }))
        } @else {
            @let rows = html! { @for (depth, record) in tree.iter().take(MAX_ROWS) { (row(*depth, record)) } };
            (table(&["Holder", "Allows", "Left", "Bounds", "Id", "Act"], rows))
            @if tree.len() > MAX_ROWS {
                p.faint { "These are " (MAX_ROWS) " of " (tree.len()) ". Name a holder, or list all with " (command(host, "grants")) "." }
            }
        }
    })
}

/// The grants of `holder` or of everyone, each with its depth and followed by what was derived from it.
fn as_tree<'a>(
    records: &'a [GrantRecord],
    holder: Option<&Address>,
) -> Vec<(usize, &'a GrantRecord)> {
    let parent_of = |record: &'a GrantRecord| record.grant.as_ref().ok()?.parent_grant_id.as_ref();
    let mut children = HashMap::<&GrantId, Vec<_>>::new();
    for record in records {
        if let Some(parent) = parent_of(record) {
            children.entry(parent).or_default().push(record);
        }
    }
    let mut tops: Vec<_> =
        records.iter().filter(|it| holder.is_none_or(|who| it.subject == *who)).collect();
    tops.sort_by_cached_key(|record| (parent_of(record).is_some(), record.subject.to_string()));

    let mut tree = Vec::new();
    let mut placed = HashSet::new();
    let mut to_visit: Vec<_> = tops.into_iter().rev().map(|record| (0, record)).collect();
    while let Some((depth, record)) = to_visit.pop() {
        if placed.insert(&record.id) {
            tree.push((depth, record));
            let derived = children.get(&record.id).into_iter().flatten().rev();
            to_visit.extend(derived.map(|child| (depth + 1, *child)));
        }
    }
    tree
}

fn row(depth: usize, record: &GrantRecord) -> Markup {
    html! {
        tr {
            td.who {
                @for _ in 0..depth { span.indent {} }
                @if depth > 0 { span.faint role="img" aria-label="derived for" { "↳ " } }
                (text(&record.subject))
            }
            @match &record.grant {
                Ok(grant) => {
                    td.wide { @for capability in &grant.capabilities { div { (code(wording::capability(capability))) } } }
                    td.tight {
                        @if let Some(uses) = record.uses_left { div { (uses) @if uses == 1 { " use" } @else { " uses" } } }
                        @if let Some(amount) = record.amount_left { div { "amount " (text(amount)) } }
                    }
                    td.faint {
                        @if record.is_standing() { span.tag { "standing" } " " }
                        (text(wording::bounds(grant)))
                    }
                }
                Err(damage) => td colspan="3" { span.tag.bad { "damaged" } " " (sentence(damage)) },
            }
            td.tight.faint { (code(wording::id(&record.id))) }
            td.tight {
                @if record.revoked {
                    span.tag { "revoked" }
                } @else {
                    @if record.ended { span.tag { "ended" } }
                    (confirmed("Revoke", "revoke", "It ends for good, with all that was derived from it.", hidden("id", &record.id)))
                }
            }
        }
    }
}

fn issuing_panel(asked: &Fields) -> Markup {
    html! {
        details.panel name="panel" open[asked.text("panel") == "issue"] {
            summary { "Issue a grant" }
            form.fields method="post" action="grant" {
                (asked.input("to", "To", "agent:coder"))
                (asked.input("actions", "Actions", "@read,@write"))
                (asked.input("on", "On the resource", "files:/src"))
                (asked.input("for", "For how long", "8h"))
                (asked.input("uses", "Uses", "any number"))
                (asked.input("amount", "Amount", "no limit"))
                (asked.input("per", "Per", "all time"))
                (asked.input("view", "Only the fields", "all"))
                (asked.input("waive", "Waives the rule", "none"))
                (asked.input("delegable", "Links to pass it on", "0"))
                (asked.input("from", "Derived from", "the owner"))
                (asked.checkbox("exact", "Nothing below the resource"))
                button.primary { "Issue" }
            }
        }
    }
}

fn stopping_panel() -> Markup {
    html! {
        details.panel name="panel" {
            summary { "Stop an actor" }
            form.fields method="post" action="stop" {
                (Fields::default().input("actor", "Actor to stop", "agent:coder"))
                button.danger { "Revoke all that it holds" }
            }
            p.faint { "Its programs end within two seconds, and so do those of its delegates. This cannot be undone." }
        }
    }
}

fn new_grant(form: &Fields) -> Result<NewGrant> {
    let missing = || Error::invalid("fill in the actions and the resource");
    let actions = form.read("actions", parse_actions)?.ok_or_else(missing)?;
    let resource = form.read("on", parse_resource)?.ok_or_else(missing)?;
    let scope = if form.has("exact") { Scope::Exact } else { Scope::Descendants };
    let mut capability = Capability::new(resource, actions, scope);
    capability.view = form.optional("view")?;

    let mut new = NewGrant::new(form.required("to")?, capability);
    let length = form.read("for", parse_duration)?;
    new.constraints.expires_at = length.map(|length| Timestamp::now().saturating_add(length));
    new.constraints.max_uses = form.optional("uses")?;
    new.constraints.max_amount = form.optional("amount")?;
    new.constraints.per = form.read("per", parse_period)?;
    new.constraints.waives = form.optional("waive")?.map(|rule| vec![rule]);
    new.constraints.delegation_depth = form.optional("delegable")?;
    new.parent = form.optional("from")?;
    Ok(new)
}

pub(super) async fn issue(State(shared): Context, form: Fields) -> Redirect {
    let issued = async { shared.host.grant(new_grant(&form)?).await };
    match issued.await {
        Ok(Issued { grant, warnings, .. }) => {
            let done = format!("Granted {} to {}.", wording::id(&grant.id), grant.subject);
            shared.after(Ok(Done(done, warnings)), "grants")
        }
        Err(error) => shared.after(Err(error), &form.with("panel", "issue").link_to("grants")),
    }
}

pub(super) async fn revoke(State(shared): Context, form: Fields) -> Redirect {
    shared.after(shared.host.revoke(form.text("id")).await.map(revoked), "grants")
}

pub(super) async fn stop_actor(State(shared): Context, form: Fields) -> Redirect {
    let ended = async { shared.host.revoke_all_of(&form.required("actor")?).await };
    shared.after(ended.await.map(revoked), "grants")
}

fn revoked(ids: Vec<GrantId>) -> Done {
    let what = match ids.as_slice() {
        [] => "That had been revoked already.".to_owned(),
        [only] => format!("Revoked {}.", wording::id(only)),
        several => format!("Revoked {} grants.", several.len()),
    };
    Done(what, Vec::new())
}
