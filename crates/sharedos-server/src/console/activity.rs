//! The log.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use sharedos_host::input::{parse_outcome, parse_past_time, parse_resource, parse_tool};
use sharedos_host::{EventFilter, Host, LogEntry, LogPage, Result, wording};
use sharedos_ports::AuditOutcome;

use super::fields::Fields;
use super::page::{Context, empty, problem, table};
use super::text::{code, prose, text, time};

const PAGE_LENGTH: usize = 50;
/// The fields that choose what is listed. An entry's pages carry them, for the way back.
pub(super) const FILTERS: [&str; 8] =
    ["actor", "session", "outcome", "tool", "resource", "since", "until", "before"];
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
            (asked.input("since", "Since", "2h, 08:10 or a date"))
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
    filter.tool = asked.read("tool", parse_tool)?;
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
                    a.plain href=(asked.clone().with("sequence", entry.sequence).link_to("entry")) { (what(entry)) }
                    @for (accesses, noun) in [(&entry.refusals, "refused"), (&entry.changes, "changed")] {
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

pub(super) fn what(entry: &LogEntry) -> Markup {
    let words = wording::what(entry);
    // A time in an agent's command stays as it was written.
    if entry.issued.is_some() {
        html! { code { (prose(&words)) } }
    } else {
        code(words)
    }
}

pub(super) fn outcome(entry: &LogEntry) -> Markup {
    let (class, word) = match entry.outcome {
        _ if entry.operator.is_some() => ("", "owner"),
        None => ("info", "open"),
        Some(AuditOutcome::Allowed | AuditOutcome::Succeeded) => ("good", "ok"),
        Some(AuditOutcome::Denied) => ("bad", "denied"),
        Some(AuditOutcome::Escalated) => ("info", "asked"),
        Some(AuditOutcome::Failed) => ("warn", "failed"),
        Some(AuditOutcome::Interrupted) => ("warn", "cut off"),
    };
    html! { span class={ "tag " (class) } { (word) } }
}
