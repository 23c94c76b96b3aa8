//! Who holds what, and issuing and revoking.

use std::collections::{HashMap, HashSet};

use axum::extract::State;
use axum::response::{Redirect, Response};
use maud::{Markup, html};
use sharedos_host::input::{parse_duration, parse_period, parse_resource};
use sharedos_host::{Error, GrantRecord, Host, Issued, NewGrant, Result, parse_actions, wording};
use sharedos_ports::{Address, Capability, CapabilityGrant, GrantId, Id, Scope, Timestamp};

use super::asking;
use super::fields::{Fields, hidden};
use super::page::{Context, Done, confirmed, empty, stale_at, table};
use super::text::{code, message, sentence, text};

const PAGE_LENGTH: usize = 200;
/// What says which grants are listed. An act leads back to the same list.
const LISTING: [&str; 3] = ["holder", "ended", "skip"];

pub(super) async fn list(State(shared): Context, asked: Fields) -> Response {
    shared.page("grants", &asked, grants(&shared.host, &asked).await).await
}

async fn grants(host: &Host, asked: &Fields) -> Result<Markup> {
    let holder = asked.optional::<Address>("holder")?;
    let mut records = host.grants().await?;
    records.retain(|record| asked.has("ended") || !(record.ended || record.spent_for_good));
    let tree = as_tree(&records, holder.as_ref());
    let last_page = tree.len().saturating_sub(1) / PAGE_LENGTH * PAGE_LENGTH;
    let skip = asked.optional("skip")?.unwrap_or(0).min(last_page);
    let live = records.iter().filter(|record| !record.ended).flat_map(|record| &record.grant);
    let next_end = live.filter_map(CapabilityGrant::ends_at).min();
    // Issuing and asking need the names and the rules, which an embedder keeps to itself.
    let is_embedded = host.project().is_embedded();
    Ok(html! {
        h1 { "Grants" }
        div.panels {
            @if !is_embedded { (issuing_panel(asked)) (asking::panel(host, asked).await) }
            (stopping_panel(asked))
        }
        form.fields.filters role="search" {
            (asked.input("holder", "Holder", "agent:coder"))
            (asked.checkbox("ended", "Also those that have ended"))
            button { "Filter" }
        }
        div #grants data-live {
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
                @let shown = tree.iter().skip(skip).take(PAGE_LENGTH);
                @let rows = html! { @for (depth, record) in shown { (row(*depth, record, asked)) } };
                (table(&["Holder", "Allows", "Left", "Bounds", "Id", "Act"], rows))
                @if tree.len() > PAGE_LENGTH { (pages(asked, skip, tree.len())) }
            }
            @if let Some(end) = next_end { (stale_at(end)) }
        }
    })
}

fn pages(asked: &Fields, skip: usize, count: usize) -> Markup {
    let from = |skip: usize| asked.clone().with("skip", skip).link_to("grants");
    let end = count.min(skip + PAGE_LENGTH);
    html! {
        p.more {
            @if skip > 0 { a href=(from(skip.saturating_sub(PAGE_LENGTH))) { "Previous" } }
            span.faint { (skip + 1) " to " (end) " of " (count) }
            @if end < count { a href=(from(end)) { "Next" } }
        }
    }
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

fn row(depth: usize, record: &GrantRecord, asked: &Fields) -> Markup {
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
                        (message(wording::bounds(grant)))
                    }
                }
                Err(damage) => td colspan="3" { span.tag.bad { "damaged" } " " (sentence(damage)) },
            }
            td.tight.faint { (code(wording::id(&record.id))) }
            td.tight {
                @if record.revoked {
                    span.tag { "revoked" }
                } @else {
                    @if record.ended { span.tag { "ended" } " " }
                    (revoking(record, asked.way_back(&LISTING)))
                }
            }
        }
    }
}

/// `fields` say where the form leads back to.
pub(super) fn revoking(record: &GrantRecord, fields: Markup) -> Markup {
    let allows = record.grant.as_ref().map_or_else(|_| "damaged".to_owned(), wording::capabilities);
    let name = format!("the grant {} of {} ({allows})", wording::id(&record.id), record.subject);
    let consequence = "It ends for good, with all that was derived from it.";
    confirmed("Revoke", &name, "revoke", consequence, html! { (hidden("id", &record.id)) (fields) })
}

fn issuing_panel(asked: &Fields) -> Markup {
    html! {
        details.panel name="panel" open[asked.text("panel") == "issue"] {
            summary { "Issue a grant" }
            form.fields method="post" action="grant" {
                (hidden("form", Id::random())) (asked.way_back(&LISTING))
                (asked.input("to", "To", "such as agent:coder"))
                (asked.input("actions", "Actions", "such as @read,@write"))
                (asked.input("on", "On the resource", "such as files:/src"))
                (asked.input("for", "For how long", "until it is revoked"))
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

fn stopping_panel(asked: &Fields) -> Markup {
    html! {
        details.panel name="panel" {
            summary { "Stop an actor" }
            form.fields method="post" action="stop" {
                (asked.way_back(&LISTING))
                (Fields::default().input("actor", "Actor to stop", "such as agent:coder"))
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
    // The store takes an id once, so a form that is sent twice makes one grant.
    new.id = form.has("form").then(|| format!("{:.22}", form.digest()).parse()).transpose()?;
    Ok(new)
}

pub(super) async fn issue(State(shared): Context, form: Fields) -> Redirect {
    match issue_once(&shared.host, &form).await {
        Ok(done) => shared.after(Ok(done), &form.back().link_to("grants")),
        Err(error) => shared.after(
            Err(error),
            &form.back().with_all(form).with("panel", "issue").link_to("grants"),
        ),
    }
}

async fn issue_once(host: &Host, form: &Fields) -> Result<Done> {
    let new = new_grant(form)?;
    let (grant, warnings) = match (host.grant(new.clone()).await, &new.id) {
        (Ok(Issued { grant, warnings, .. }), _) => (grant, warnings),
        (Err(error), None) => return Err(error),
        (Err(error), Some(id)) => match host.grant_record(id).await? {
            Some(sent_before) if !sent_before.ended => (sent_before.grant?, Vec::new()),
            _ => return Err(error),
        },
    };
    let (id, bounds) = (wording::id(&grant.id), wording::bounds(&grant));
    Ok(Done(format!("Granted {id} to {}, {bounds}.", grant.subject), warnings))
}

pub(super) async fn revoke(State(shared): Context, form: Fields) -> Redirect {
    let page = if form.has("network") { "network" } else { "grants" };
    shared.after(shared.host.revoke(form.text("id")).await.map(revoked), &form.back().link_to(page))
}

pub(super) async fn stop_actor(State(shared): Context, form: Fields) -> Redirect {
    let ended = async { shared.host.revoke_all_of(&form.required("actor")?).await };
    shared.after(ended.await.map(revoked), &form.back().link_to("grants"))
}

fn revoked(ids: Vec<GrantId>) -> Done {
    let what = match ids.as_slice() {
        [] => "That had been revoked already.".to_owned(),
        [only] => format!("Revoked {}.", wording::id(only)),
        several => format!("Revoked {} grants.", several.len()),
    };
    Done(what, Vec::new())
}
