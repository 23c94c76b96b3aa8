//! One entry of the log.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use maud::{Markup, html};
use parking_lot::Mutex;
use sharedos_host::text::list as joined;
use sharedos_host::{Accesses, Host, LogEntry, Result, wording};
use sharedos_ports::Digest;

use super::activity::{FILTERS, outcome, what};
use super::changes;
use super::fields::Fields;
use super::page::{Context, Shared, command, empty};
use super::text::{code, message, text, time};

/// The rest of a list is folded, so that it does not bury what follows.
const UNFOLDED_ROWS: usize = 10;

/// The changes of the finished entry that was shown last, by the digest of its page's fields. A page
/// is refreshed whenever any agent acts, and comparing files takes long.
type LastChanges = Arc<Mutex<Option<(Digest, Markup)>>>;

pub(super) fn route() -> MethodRouter<Arc<Shared>> {
    get(show).layer(Extension(LastChanges::default()))
}

/// The address of `page` for the same entry, with the activity's filters.
pub(super) fn link(asked: &Fields, page: &str, more: &[(&str, &str)]) -> String {
    let names = FILTERS.iter().chain(&["sequence"]).filter(|name| asked.has(name));
    let fields = names.map(|name| (*name, asked.text(name))).chain(more.iter().copied());
    let kept = fields.filter(|(name, _)| page != "activity" || *name != "sequence");
    kept.fold(Fields::default(), |all, (name, value)| all.with(name, value)).link_to(page)
}

async fn show(
    State(shared): Context,
    Extension(last): Extension<LastChanges>,
    asked: Fields,
) -> Response {
    shared.page("activity", &asked, body(&shared.host, &last, &asked).await).await
}

async fn body(host: &Host, last: &LastChanges, asked: &Fields) -> Result<Markup> {
    let back = html! { a href=(link(asked, "activity", &[])) { "Back to the activity" } };
    let Some(entry) = host.log_entry(asked.required("sequence")?).await? else {
        let next = html! { "It may have been archived. " (back) "." };
        return Ok(html! { h1 { "Entry" } (empty("There is no such entry.", next)) });
    };
    let key = asked.digest();
    let known = last.lock().clone().filter(|(of, _)| asked.is_refresh && *of == key);
    let changes = match known {
        Some((_, changes)) => changes,
        None => changes::of(host, &entry, asked).await,
    };
    // An undo is recorded as it starts, so its entry cannot tell when it has ended.
    if entry.outcome.is_some() && entry.operator.is_none() {
        *last.lock() = Some((key, changes.clone()));
    }
    Ok(html! {
        div.heading { h1 { "Entry " (entry.sequence) } (back) }
        div #entry data-live {
            (card(host, &entry).await?)
            (accesses(host, "refusals", "What it was refused", &entry.refusals))
        }
        div #changes data-live { (changes) }
        div #reached data-live {
            (accesses(host, "connections", "Connections", &entry.connections))
            (accesses(host, "resources", "Resources", &entry.resources))
        }
    })
}

async fn card(host: &Host, entry: &LogEntry) -> Result<Markup> {
    let records = host.grants().await?;
    let record = records.iter().find(|record| Some(&record.id) == entry.grant_id.as_ref());
    Ok(html! {
        div.card {
            div.title { h2 { (outcome(entry)) " " (what(entry)) } }
            dl {
                dt { "Who" } dd { (text(wording::who(entry))) }
                dt { "When" } dd { (time(entry.at)) " to " (time(entry.last_at)) }
                @if let Some(ending) = wording::ending(entry) { dt { "Ending" } dd { (text(ending)) } }
                @if let Some(reason) = &entry.reason { dd.faint { (reason.meaning()) } }
                @if let Some(rule) = &entry.rule { dt { "Decided by the rule" } dd { (code(rule)) } }
                @if !entry.after.is_empty() { dt { "After the labels" } dd { (code(joined(&entry.after, ", "))) } }
                @if let Some(id) = &entry.grant_id {
                    dt { @if entry.rule.is_some() { "Overridden grant" } @else { "Grant" } }
                    dd {
                        (code(wording::id(id)))
                        @if let Some(record) = record && let Ok(grant) = &record.grant {
                            " " (code(wording::capabilities(grant))) span.faint { ", " (message(wording::bounds(grant))) }
                            @if record.ended { " " span.tag { "has ended" } }
                        }
                    }
                }
            }
        }
    })
}

/// `id` names its fold.
pub(super) fn accesses(host: &Host, id: &str, title: &str, accesses: &Accesses) -> Markup {
    let mut rows = accesses.listed.iter().map(|access| {
        html! {
            li {
                (code(wording::access(access)))
                @if let Some(reason) = &access.reason { " " span.tag.bad { (text(reason)) } }
                @if let Some(cause) = wording::overriding(access) { " " span.faint { (text(cause)) } }
            }
        }
    });
    html! {
        @if accesses.count() > 0 {
            h2 { (title) }
            ul.rows { @for row in rows.by_ref().take(UNFOLDED_ROWS) { (row) } }
            @if let folded @ 1.. = rows.len() {
                details.fold id=(id) { summary { (folded) " more" } ul.rows { @for row in rows { (row) } } }
            }
            @if accesses.more > 0 {
                p.faint { "There are " (accesses.more) " more, which " (command(host, "audit")) " lists." }
            }
        }
    }
}
