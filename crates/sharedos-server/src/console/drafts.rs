//! The part of a request's card that is about drafts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use maud::{Markup, html};
use sharedos_host::journal::FileDiff;
use sharedos_host::{Error, RequestReview, Result, wording};

use super::diff::{self, Shown};
use super::text::{code, message, text};

/// Once the diffs of one card come to this much markup, the other files are only named.
const MAX_MARKUP_BYTES: usize = 2 << 20;
/// So they are after this long, on a card that cannot be shown whole anyway.
const TIME_FOR_A_PARTIAL_CARD: Duration = Duration::from_secs(1);

/// What applying the drafts of a request would change.
pub(super) struct Diffs {
    files: Vec<Markup>,
    /// If not, no one may apply them from the card.
    pub(super) is_whole: bool,
}

impl Diffs {
    pub(super) async fn of(review: &RequestReview) -> Result<Self> {
        let drafts = Arc::clone(&review.drafts);
        tokio::task::spawn_blocking(move || Self::compare(&drafts)).await.map_err(Error::failed)
    }

    fn compare(drafts: &[FileDiff]) -> Self {
        let mut diffs = Self { files: Vec::new(), is_whole: !drafts.is_empty() };
        let (started, mut bytes) = (Instant::now(), 0);
        for file in drafts {
            let is_in_time = diffs.is_whole || started.elapsed() < TIME_FOR_A_PARTIAL_CARD;
            let shown = match bytes {
                ..MAX_MARKUP_BYTES if is_in_time => Shown::of(file),
                _ => Err("the card is full".to_owned()),
            };
            // The heading of a deletion says all that it does.
            diffs.is_whole &= shown.is_ok() || !file.after.exists();
            let Shown { heading, lines } = shown.unwrap_or_else(|why| Shown {
                heading: diff::heading(file),
                lines: html! { div.remark { "Its lines are left out: " (text(why)) "." } },
            });
            bytes += lines.0.len();
            diffs.files.push(html! { div.diff { div.name { (heading) } (lines) } });
        }
        diffs
    }

    /// `review` is the one that they are [of](Self::of).
    pub(super) fn rows(&self, review: &RequestReview) -> Markup {
        let escalation = &review.request.escalation;
        html! {
            @if let Some(offer) = &escalation.drafts {
                dt { "Folder" } dd { (code(&offer.root)) }
                dt { "Drafts" }
                @for file in &self.files { dd { (file) } }
                @if self.files.is_empty() {
                    @for (action, path) in offer.changes() { dd { (action) " " (code(path.escape_debug())) } }
                }
                @if !self.is_whole {
                    dd {
                        p.notice.warn {
                            "They cannot be shown whole, so they cannot be applied here. "
                            (message(wording::how_to_answer(&escalation.id)))
                        }
                    }
                }
            }
        }
    }
}
