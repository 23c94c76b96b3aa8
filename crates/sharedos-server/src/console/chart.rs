//! Outcomes over time. Each has a row and a scale of its own, so that a few denials show beside many
//! calls.

use std::time::Duration;

use maud::{Markup, html};
use sharedos_host::Statistics;
use sharedos_kernel::Tally;
use sharedos_ports::Timestamp;

use super::text::code;

const BAR_WIDTH: usize = 10;
const HEIGHT: u64 = 100;
/// The least height of a bar that stands for anything.
const VISIBLE: u64 = 8;

/// The time that a chart covers.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub(super) name: &'static str,
    bars: u32,
    bar: Duration,
}

impl Period {
    pub(super) const HOUR: Self = Self { name: "hour", bars: 60, bar: Duration::from_mins(1) };
    pub(super) const DAY: Self = Self { name: "day", bars: 48, bar: Duration::from_mins(30) };

    pub(super) fn start(self, now: Timestamp) -> Timestamp {
        now.saturating_sub(self.bar * self.bars)
    }

    /// The oldest first. The ends also take in what a minute's rounding or a wrong clock puts beyond.
    fn tallies(self, now: Timestamp, statistics: &Statistics) -> Vec<Tally> {
        let ends: Vec<_> =
            (1..self.bars).rev().map(|ago| now.saturating_sub(self.bar * ago)).collect();
        let mut tallies = vec![Tally::default(); ends.len() + 1];
        for (minute, tally) in &statistics.by_minute {
            if let Some(bar) = tallies.get_mut(ends.partition_point(|end| end < minute)) {
                bar.merge(tally);
            }
        }
        tallies
    }
}

pub(super) fn chart(period: Period, now: Timestamp, statistics: &Statistics) -> Markup {
    let tallies = period.tallies(now, statistics);
    let row = |class: &str, name: Markup, count: &dyn Fn(&Tally) -> u64| {
        let counts: Vec<_> = tallies.iter().map(count).collect();
        let peak = counts.iter().copied().max().unwrap_or(0);
        html! {
            div class={ "series " (class) } {
                span { (name) @if peak > 1 { small { "peak " (peak) } } } b { (counts.iter().sum::<u64>()) } (bars(&counts))
            }
        }
    };
    let total = &statistics.tally;
    html! {
        div.card.chart {
            h2 { "Carried out" }
            (row("good", html! { "Allowed" }, &|tally| tally.allowed))
            (row("plain", html! { "Failed" }, &|tally| tally.failed))
            h2 { "Denied by policy" }
            @for reason in total.policy.keys() {
                (row("bad", code(reason), &|tally| tally.policy.get(reason).copied().unwrap_or(0)))
            }
            @if total.policy.is_empty() { (row("bad", html! { "For any reason" }, &|_| 0)) }
            h2 { "Infrastructure: refused since a fact could not be established" }
            @for reason in total.infrastructure.keys() {
                (row("warn", code(reason), &|tally| tally.infrastructure.get(reason).copied().unwrap_or(0)))
            }
            @if total.infrastructure.is_empty() { (row("warn", html! { "For any reason" }, &|_| 0)) }
            h2 { "Escalations" }
            (row("info", html! { "Put to you" }, &|tally| tally.escalations))
            div.series.axis aria-hidden="true" { p { span { "1 " (period.name) " ago" } span { "now" } } }
        }
    }
}

fn bars(counts: &[u64]) -> Markup {
    let most = counts.iter().copied().max().unwrap_or(0);
    html! {
        svg viewBox={ "0 0 " (counts.len() * BAR_WIDTH) " " (HEIGHT) } preserveAspectRatio="none"
            role="img" aria-label={ "At most " (most) " in one of " (counts.len()) " intervals" } {
            @for (place, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                @let height = (count * HEIGHT / most).max(VISIBLE);
                rect x=(place * BAR_WIDTH + 1) y=(HEIGHT - height) width=(BAR_WIDTH - 2) height=(height) {
                    title { (count) }
                }
            }
        }
    }
}
