//! The part of a request's card that is about drafts.

use std::io::Read;

use maud::{Markup, html};
use sharedos_host::journal::FileDiff;
use sharedos_host::{RequestReview, wording};

use super::text::{code, message, text};

/// For all the files of one card.
const MAX_BYTES_SHOWN: u64 = 256 << 10;

/// What each file would hold. There is none unless all of it can be shown, and then no one may approve
/// the drafts from the card.
pub(super) fn contents(review: &RequestReview) -> Option<Markup> {
    let bytes: u64 = review.drafts.iter().filter_map(|file| file.after.size()).sum();
    if review.drafts.is_empty() || bytes > MAX_BYTES_SHOWN {
        return None;
    }
    let contents: Vec<_> = review.drafts.iter().map(content).collect::<Option<_>>()?;
    Some(html! {
        @for (file, content) in review.drafts.iter().zip(contents) {
            dd { dl.arguments { dt { (code(file.path.escape_debug())) } dd { (content) } } }
        }
    })
}

fn content(FileDiff { after, .. }: &FileDiff) -> Option<Markup> {
    if let Some(target) = after.link_target() {
        return Some(html! { span.faint { "would be a link to " } (code(target.to_str()?)) });
    }
    let Some(mode) = after.mode() else { return Some(html! { span.faint { "would be deleted" } }) };
    let mut lines = String::new();
    after.content().ok()??.read_to_string(&mut lines).ok()?;
    Some(html! {
        div.faint { "would have the mode " (format!("{mode:o}")) " and hold" }
        code.string { (text(lines)) }
    })
}

/// `contents` are [those](contents) of the same review.
pub(super) fn rows(review: &RequestReview, contents: Option<&Markup>) -> Markup {
    let escalation = &review.request.escalation;
    html! {
        @if let Some(offer) = &escalation.drafts {
            dt { "Folder" } dd { (code(&offer.root)) }
            dt { "Drafts" }
            @match contents {
                Some(contents) => (contents),
                None => {
                    @for (action, path) in offer.changes() { dd { (action) " " (code(path.escape_debug())) } }
                    dd { "They cannot be shown here. " (message(wording::how_to_answer(&escalation.id))) }
                }
            }
        }
    }
}
