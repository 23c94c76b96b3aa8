//! Outcomes over time. Each has a row and a scale of its own, so that a few denials show beside many
//! calls.

use std::time::Duration;

use maud::{Markup, html};
use sharedos_host::Statistics;
use sharedos_kernel::Tally;
use sharedos_ports::Timestamp;

use super::text::{code, time};

const BAR_WIDTH: usize = 10;
const HEIGHT: u64 = 100;
/// The least height of a bar that stands for anything.
const VISIBLE: u64 = 8;
/// How many times the axis names. It divides the number of bars of each period.
const TICKS: u32 = 4;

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

    /// Bars begin at round times, and `now` is in the last.
    pub(super) fn start(self, now: Timestamp) -> Timestamp {
        let since_a_midnight = now.saturating_duration_since(Timestamp::MIN);
        let into_bar = Duration::from_nanos_u128(since_a_midnight.as_nanos() % self.bar.as_nanos());
        now.saturating_sub(into_bar + self.bar * (self.bars - 1))
    }

    /// When each bar begins, and then when the last one ends.
    fn edges(self, now: Timestamp) -> Vec<Timestamp> {
        let start = self.start(now);
        (0..=self.bars).map(|place| start.saturating_add(self.bar * place)).collect()
    }

    /// The oldest first. The last also takes in what a wrong clock puts beyond it.
    fn tallies(self, now: Timestamp, statistics: &Statistics) -> Vec<Tally> {
        let ends: Vec<_> = self.edges(now).into_iter().take(self.bars as usize).skip(1).collect();
        let mut tallies = vec![Tally::default(); ends.len() + 1];
        for (minute, tally) in &statistics.by_minute {
            if let Some(bar) = tallies.get_mut(ends.partition_point(|end| end <= minute)) {
                bar.merge(tally);
            }
        }
        tallies
    }
}

pub(super) fn chart(period: Period, now: Timestamp, statistics: &Statistics) -> Markup {
    let tallies = period.tallies(now, statistics);
    let edges = period.edges(now);
    let ticks = edges.iter().step_by((period.bars / TICKS) as usize).take(TICKS as usize);
    let row = |class: &str, name: Markup, count: &dyn Fn(&Tally) -> u64| {
        let counts: Vec<_> = tallies.iter().map(count).collect();
        let peak = counts.iter().copied().max().unwrap_or(0);
        html! {
            div class={ "series " (class) } {
                span { (name) @if peak > 1 { small { "peak " (peak) } } } b { (counts.iter().sum::<u64>()) } (bars(&counts, &edges))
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
            div.series.axis { p { @for tick in ticks { (time(*tick)) } } }
        }
    }
}

fn bars(counts: &[u64], edges: &[Timestamp]) -> Markup {
    let most = counts.iter().copied().max().unwrap_or(0);
    let timed = counts.iter().zip(edges.array_windows());
    html! {
        svg viewBox={ "0 0 " (counts.len() * BAR_WIDTH) " " (HEIGHT) } preserveAspectRatio="none"
            role="img" aria-label={ "At most " (most) " in one of " (counts.len()) " intervals" } {
            @for (place, (count, [from, to])) in timed.enumerate().filter(|(_, (count, _))| **count > 0) {
                @let height = (count * HEIGHT / most).max(VISIBLE);
                rect x=(place * BAR_WIDTH + 1) y=(HEIGHT - height) width=(BAR_WIDTH - 2) height=(height) {
                    title { (count) " from " (time(*from)) " to " (time(*to)) }
                }
            }
        }
    }
}
