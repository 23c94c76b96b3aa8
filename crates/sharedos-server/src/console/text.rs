//! Text that others wrote, as markup that can only be read.

use std::fmt::Display;

use maud::{Markup, html};
use sharedos_host::text::is_hidden;
use sharedos_host::wording;
use sharedos_ports::{RaisedLabel, Timestamp};

/// The template escapes it. This also spells out each invisible character, other than a line break,
/// and marks it so that it cannot be confused with the same spelling typed out.
pub(super) fn text(written: impl Display) -> Markup {
    let is_spelled_out = |character| character != '\n' && is_hidden(character);
    html! {
        @for piece in written.to_string().split_inclusive(is_spelled_out) {
            (piece.trim_end_matches(is_spelled_out))
            @if let Some(hidden) = piece.chars().next_back().filter(|it| is_spelled_out(*it)) {
                mark { (hidden.escape_default()) }
            }
        }
    }
}

pub(super) fn code(written: impl Display) -> Markup {
    html! { code { (text(written)) } }
}

/// The script puts it into the reader's time zone.
pub(super) fn time(at: Timestamp) -> Markup {
    let utc = wording::time(at);
    html! { time datetime=(utc) title=(utc) { (utc) } }
}

/// A message of the host's, which sets commands between backticks.
pub(super) fn message(written: impl Display) -> Markup {
    html! {
        @for (index, piece) in written.to_string().split('`').enumerate() {
            @if index % 2 == 0 { (text(piece)) } @else { (code(piece)) }
        }
    }
}

/// The same, with a capital letter.
pub(super) fn sentence(written: impl Display) -> Markup {
    html! { span.sentence { (message(written)) } }
}

/// A session's label, with what raised it.
pub(super) fn label(raised: &RaisedLabel) -> Markup {
    html! {
        span.tag.warn { (text(&raised.label)) } span.faint { " raised by " }
        (code(wording::origin(raised))) span.faint { " at " (time(raised.at)) }
    }
}
