//! Outcomes, the grants that are overridden or unused, and the chain.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use sharedos_host::text::list;
use sharedos_host::{EventFilter, Host, Result, Statistics, wording};
use sharedos_ports::Timestamp;

use super::chain::chain;
use super::chart::{Period, chart};
use super::fields::Fields;
use super::page::{Context, Shared, command, table};
use super::text::{code, text, time};

const MAX_ROWS: usize = 50;

pub(super) async fn show(State(shared): Context, asked: Fields) -> Response {
    let period = if asked.text("last") == "day" { Period::DAY } else { Period::HOUR };
    shared.page("overview", &asked, overview(&shared, period).await).await
}

async fn overview(shared: &Shared, period: Period) -> Result<Markup> {
    let now = Timestamp::now();
    let mut filter = EventFilter::default();
    filter.since = Some(period.start(now));
    let statistics = shared.host.statistics(filter).await?;
    Ok(html! {
        div.heading {
            h1 { "Overview" }
            nav.switch aria-label="Period" {
                @for Period { name, .. } in [Period::HOUR, Period::DAY] {
                    a href={ "overview?last=" (name) } aria-current=[(name == period.name).then_some("true")] {
                        "Last " (name)
                    }
                }
            }
        }
        div #figures data-live {
            @if let Some(end) = statistics.archived_before {
                p.notice.info { "Events from before " (time(end)) " are archived, and are not counted." }
            }
            (chart(period, now, &statistics))
            div.columns {
                section { h2 { "Rules that overrode grants" } (overrides(&statistics)) }
                section {
                    h2 { "Grants unused in the last " (period.name) }
                    (unused(&shared.host, &statistics))
                    @if !statistics.unknown_grants.is_empty() {
                        p.faint { (wording::unknown_grants(statistics.unknown_grants.len())) }
                    }
                }
            }
        }
        h2 { "The audit chain" }
        div #chain data-live { (chain(shared)) }
    })
}

fn overrides(Statistics { tally, .. }: &Statistics) -> Markup {
    if tally.overrides.is_empty() {
        return html! { p.faint { "No rule has overridden a grant in this time." } };
    }
    let mut by_count = Vec::from_iter(&tally.overrides);
    by_count.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let rows = html! {
        @for ((rule, grant), count) in by_count.into_iter().take(MAX_ROWS) {
            tr { td { (code(list(rule, ""))) } td { (code(wording::id(grant))) } td { (count) "×" } }
        }
    };
    table(&["Rule", "Grant", "Times"], rows)
}

fn unused(host: &Host, Statistics { unused_grants, unknown_grants, .. }: &Statistics) -> Markup {
    if unused_grants.is_empty() {
        let known = if unknown_grants.is_empty() { "" } else { "known to be " };
        return html! { p.faint { "No live grant is " (known) "unused." } };
    }
    let rows = html! {
        @for grant in unused_grants.iter().take(MAX_ROWS).flat_map(|record| &record.grant) {
            tr {
                td.who { a href=(Fields::default().with("holder", &grant.subject).link_to("grants")) { (text(&grant.subject)) } }
                td.wide { (code(wording::capabilities(grant))) }
            }
        }
    };
    html! {
        (table(&["Holder", "Allows"], rows))
        @if unused_grants.len() > MAX_ROWS {
            p.faint { (command(host, "audit stats")) " lists all " (unused_grants.len()) "." }
        }
    }
}
