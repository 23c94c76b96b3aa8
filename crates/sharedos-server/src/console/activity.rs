//! The log, and one entry of it.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use sharedos_host::input::{parse_outcome, parse_past_time, parse_resource};
use sharedos_host::text::list as joined;
use sharedos_host::{Accesses, EventFilter, Host, LogEntry, LogPage, Result, wording};
use sharedos_ports::AuditOutcome;

use super::fields::Fields;
use super::page::{Context, command, empty, problem, table};
use super::text::{code, text, time};

const PAGE_LENGTH: usize = 50;
const OUTCOMES: [(&str, &str); 6] = [
    ("", "Any"),
    ("refused", "Denied or refused"),
    ("succeeded", "Succeeded"),
    ("failed", "Failed"),
    ("escalated", "Put to you"),
    ("interrupted", "Interrupted"),
];

pub(super) async fn list(State(shared): Context, asked: Fields) -> Response {
    let found = async {
        shared.host.log_page(&filter(&asked)?, asked.optional("before")?, PAGE_LENGTH).await
    };
    let entries = found.await.map_or_else(problem, |page| entries(&shared.host, &page, &asked));
    let body = html! {
        div.heading {
            h1 { "Activity" }
            @if asked.has("before") {
                a href=(asked.clone().with("before", "").link_to("activity")) { "Back to the newest" }
            } @else {
                p.live { "Live" }
            }
        }
        form.fields.filters role="search" {
            (asked.input("actor", "Actor", "agent:coder"))
            (asked.input("session", "Session", "default"))
            (asked.select("outcome", "Outcome", &OUTCOMES))
            (asked.input("tool", "Tool", "files.read"))
            (asked.input("resource", "Resource", "files:/src"))
            (asked.input("since", "Since", "2h"))
            (asked.input("until", "Until", "30m"))
            button { "Filter" }
        }
        div #entries data-live { (entries) }
    };
    shared.page("activity", &asked, Ok(body)).await
}

fn filter(asked: &Fields) -> Result<EventFilter> {
    let mut filter = EventFilter::default();
    filter.actor = asked.optional("actor")?;
    filter.session = asked.optional("session")?;
    filter.tool = asked.optional("tool")?;
    filter.resource = asked.read("resource", parse_resource)?;
    filter.since = asked.read("since", parse_past_time)?;
    filter.until = asked.read("until", parse_past_time)?;
    filter.only_denied = asked.text("outcome") == "refused";
    if !filter.only_denied {
        filter.outcome = asked.read("outcome", parse_outcome)?;
    }
    Ok(filter)
}

fn entries(host: &Host, page: &LogPage, asked: &Fields) -> Markup {
    if page.entries.is_empty() && asked.is_empty() {
        let next = html! {
            "Start an agent"
            @if !host.project().is_embedded() { ", as with " code { "sharedos run -- claude" } }
            ", and each call shows here."
        };
        return empty("Nothing has been done yet.", next);
    }
    if page.entries.is_empty() {
        return empty(
            "Nothing matches.",
            html! { a href="activity" { "Remove the filters" } " to see all." },
        );
    }
    let rows = html! {
        @for entry in &page.entries {
            tr {
                td.tight.faint { (time(entry.last_at)) }
                td.tight { (outcome(entry)) }
                td.who { (text(wording::who(entry))) }
                td.wide {
                    a.plain href={ "entry?sequence=" (entry.sequence) } { (code(wording::what(entry))) }
                    @for (accesses, noun) in [(&entry.changes, "changed"), (&entry.refusals, "refused")] {
                        @if accesses.count() > 0 { " " span.tag { (accesses.count()) " " (noun) } }
                    }
                }
                td.faint { (text(wording::ending(entry).unwrap_or_default())) }
            }
        }
    };
    html! {
        (table(&["When", "Outcome", "Who", "What", "Why"], rows))
        @if let Some(before) = page.older {
            p.more { a href=(asked.clone().with("before", before).link_to("activity")) { "Older entries" } }
        }
    }
}

fn outcome(entry: &LogEntry) -> Markup {
    let (class, word) = match entry.outcome {
        _ if entry.operator.is_some() => ("", "owner"),
        None => ("info", "open"),
        _ if entry.exit_code.is_some_and(|status| status != 0) => ("warn", "non-zero"),
        Some(AuditOutcome::Allowed | AuditOutcome::Succeeded) => ("good", "ok"),
        Some(AuditOutcome::Denied) => ("bad", "denied"),
        Some(AuditOutcome::Escalated) => ("info", "asked"),
        Some(AuditOutcome::Failed) => ("warn", "failed"),
        Some(AuditOutcome::Interrupted) => ("warn", "cut off"),
    };
    html! { span class={ "tag " (class) } { (word) } }
}

pub(super) async fn entry(State(shared): Context, asked: Fields) -> Response {
    shared.page("activity", &asked, details(&shared.host, &asked).await).await
}

async fn details(host: &Host, asked: &Fields) -> Result<Markup> {
    let back = html! { a href="activity" { "Back to the activity" } };
    let Some(entry) = host.log_entry(asked.required("sequence")?).await? else {
        let next = html! { "It may have been archived. " (back) "." };
        return Ok(html! { h1 { "Entry" } (empty("There is no such entry.", next)) });
    };
    let records = host.grants().await?;
    let record = records.iter().find(|record| Some(&record.id) == entry.grant_id.as_ref());
    Ok(html! {
        div.heading { h1 { "Entry " (entry.sequence) } (back) }
        div #entry data-live {
            div.card {
                div.title { h2 { (outcome(&entry)) " " (code(wording::what(&entry))) } }
                dl {
                    dt { "Who" } dd { (text(wording::who(&entry))) }
                    dt { "When" } dd { (time(entry.at)) " to " (time(entry.last_at)) }
                    @if let Some(ending) = wording::ending(&entry) { dt { "Ending" } dd { (text(ending)) } }
                    @if let Some(reason) = &entry.reason { dd.faint { (reason.meaning()) } }
                    @if let Some(rule) = &entry.rule { dt { "Decided by the rule" } dd { (code(rule)) } }
                    @if !entry.after.is_empty() { dt { "After the labels" } dd { (code(joined(&entry.after, ", "))) } }
                    @if let Some(id) = &entry.grant_id {
                        dt { @if entry.rule.is_some() { "Overridden grant" } @else { "Grant" } }
                        dd {
                            (code(wording::id(id)))
                            @if let Some(record) = record && let Ok(grant) = &record.grant {
                                " " (code(wording::capabilities(grant))) span.faint { ", " (text(wording::bounds(grant))) }
                                @if record.ended { " " span.tag { "has ended" } }
                            }
                        }
                    }
                }
            }
            (accesses(host, "Resources", &entry.resources))
            (accesses(host, "Files that it changed", &entry.changes))
            @for (folder, count) in &entry.counted_changes {
                p.faint { (text(wording::counted_changes(folder, *count))) }
            }
            (accesses(host, "Connections", &entry.connections))
            (accesses(host, "What it was refused", &entry.refusals))
        }
    })
}

fn accesses(host: &Host, title: &str, accesses: &Accesses) -> Markup {
    html! {
        @if accesses.count() > 0 {
            h2 { (title) }
            ul.rows {
                @for access in &accesses.listed {
                    li {
                        (code(wording::access(access)))
                        @if let Some(reason) = &access.reason { " " span.tag.bad { (text(reason)) } }
                        @if let Some(rule) = &access.rule { span.faint { " by the rule " } (code(rule)) }
                    }
                }
                @if accesses.more > 0 {
                    li.faint { "There are " (accesses.more) " more, which " (command(host, "audit")) " lists." }
                }
            }
        }
    }
}
