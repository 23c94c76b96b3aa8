//! The part of a request's card that answers it, and says how far each answer reaches.

use std::time::Duration;

use maud::{Markup, html};
use sharedos_host::{Approval, RequestReview, wording};
use sharedos_ports::Amount;
use sharedos_ports::limits::MAX_REASON_CHARS;

use crate::console::fields::hidden;
use crate::console::text::text;

const LENGTHS: [(&str, &str); 5] =
    [("1h", "1 hour"), ("15m", "15 minutes"), ("8h", "8 hours"), ("1d", "1 day"), ("7d", "7 days")];

pub(super) fn answers(review: &RequestReview, shows_drafts: bool) -> Markup {
    let shown = hidden("shown", review.fingerprint());
    let offers = |approval| review.approvals.contains(&approval);
    let amount = review.approvals.iter().find_map(|approval| match approval {
        Approval::UpTo(amount, _) => Some(amount.to_string()),
        _ => None,
    });
    let has_amount = amount.is_some() || review.needs_an_amount;
    let is_for_a_while =
        has_amount || review.approvals.iter().any(|it| matches!(it, Approval::For(_)));
    html! {
        @if is_for_a_while {
            @for warning in &review.wider_warnings {
                p.notice.warn { "If you approve it for a while, " (text(warning)) "." }
            }
        }
        (reaches(review, shows_drafts))
        div.answers {
            @if shows_drafts {
                form method="post" action="approve" { (shown) (button("primary", 'y', "Apply")) }
            }
            @if offers(Approval::Once) {
                form method="post" action="approve" { (shown) (button("primary", 'y', "Approve once")) }
            }
            @if is_for_a_while {
                form.joined method="post" action="approve" {
                    (shown) (button("", 'h', "Approve for"))
                    select name="for" aria-label="For how long" {
                        @for (length, words) in LENGTHS { option value=(length) { (words) } }
                    }
                    @if has_amount {
                        input.short name="amount" value=[amount] required inputmode="decimal"
                            aria-label="Up to this amount in all" placeholder="Up to";
                    }
                }
            }
            @if offers(Approval::Always) {
                form method="post" action="approve" { (shown) (hidden("always", true)) (button("", 'a', "Always")) }
            }
            form.joined.reject method="post" action="reject" {
                (shown)
                input name="reason" maxlength=(MAX_REASON_CHARS) autocomplete="off" data-key="r"
                    aria-keyshortcuts="r" aria-label="Reason" placeholder="Reason for the agent (r)";
                (button("danger", 'n', "Reject"))
            }
        }
    }
}

fn button(class: &str, key: char, words: &str) -> Markup {
    html! {
        button class=(class) data-key=(key) aria-keyshortcuts=(key) { (words) kbd aria-hidden="true" { (key) } }
    }
}

fn reaches(review: &RequestReview, shows_drafts: bool) -> Markup {
    let request = &review.request;
    // The words are the same for any amount and any time.
    let chosen = review.needs_an_amount.then_some(Approval::UpTo(Amount::ZERO, Duration::ZERO));
    html! {
        dl.reach {
            @if shows_drafts { dt { "Apply" } dd { (wording::REACH_OF_APPLYING) } }
            @for approval in review.approvals.iter().copied().chain(chosen) {
                dt {
                    @match approval {
                        Approval::Once => "Approve once",
                        Approval::Always => "Always",
                        _ => "Approve for a time",
                    }
                }
                dd { (text(wording::reach_of_approval(request, approval))) }
            }
            dt { "Reject" } dd { (text(wording::reach_of_rejection(request))) }
        }
    }
}
