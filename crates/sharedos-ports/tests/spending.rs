//! What a store keeps of a grant's payments.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use serde_json::json;
use sharedos_ports::{Amount, Budget, Draw, Spending, Timestamp, Usage};

fn at(seconds: u64) -> Timestamp {
    let start: Timestamp = "2026-06-01T12:00:00Z".parse().unwrap();
    start.saturating_add(Duration::from_secs(seconds))
}

fn draw(per: Option<&str>, seconds: u64) -> Draw {
    let budget = Budget {
        grant_id: "g".parse().unwrap(),
        max_uses: None,
        max_amount: Some(Amount::from(1000)),
        per: per.map(|per| per.parse().unwrap()),
    };
    Draw { budget, amount: Amount::from(2), at: at(seconds) }
}

#[test]
fn history_is_bounded_and_its_total_stays_exact() {
    for (per, most) in [(Some("1d"), 256), (None, 1)] {
        let mut spending = Spending::default();
        for uses in 1..=300 {
            spending.add(&draw(per, uses));
            let kept = json!(spending)["payments"].as_array().unwrap().len() as u64;
            assert_eq!(kept, uses.min(most));
            assert_eq!(spending.total(), Usage { uses, amount: Amount::from(2 * uses) });
        }
    }
}

#[test]
fn a_merged_payment_leaves_the_window_late_and_never_early() {
    let mut spending = Spending::default();
    // The first two lie closest together.
    for seconds in [1].into_iter().chain((1..=256).map(|n| 2 * n)) {
        spending.add(&draw(Some("1000s"), seconds));
    }
    let uses_at = |seconds| spending.within(&draw(Some("1000s"), 0).budget, at(seconds)).uses;
    assert_eq!([1000, 1001, 1002].map(uses_at), [257, 257, 255]);
}
