//! Text that others wrote, as markup that can only be read.

use std::fmt::Display;

use maud::{Markup, html};
use sharedos_host::text::is_hidden;
use sharedos_host::wording;
use sharedos_ports::{RaisedLabel, Timestamp};

/// A message that starts with any other word may start with a name, which must keep its spelling.
const OPENING_WORDS: [&str; 20] = [
    "a", "an", "cannot", "fill", "give", "if", "in", "it", "its", "more", "no", "nobody",
    "nothing", "only", "that", "the", "there", "this", "write", "your",
];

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

/// A message of the host's, which sets commands between backticks and gives times in UTC.
pub(super) fn message(written: impl Display) -> Markup {
    html! {
        @for (index, piece) in written.to_string().split('`').enumerate() {
            @if index % 2 == 0 { (prose(piece)) } @else { (code(piece)) }
        }
    }
}

/// Words of the host's, with the times among them in the reader's zone.
pub(super) fn prose(written: &str) -> Markup {
    html! {
        @for piece in written.split_inclusive(' ') {
            @let word = piece.trim_end_matches([' ', ',', '.', ';', ':', ')']);
            @match word.parse().ok().filter(|_| word.ends_with('Z')) {
                Some(at) => { (time(at)) (piece.trim_start_matches(word)) }
                None => (text(piece)),
            }
        }
    }
}

/// An error or a warning of the host's. An option of the command is named as the forms have it.
pub(super) fn sentence(written: impl Display) -> Markup {
    let written = written.to_string();
    let pieces = written.split('`').enumerate().map(|(index, piece)| match index % 2 {
        0 => piece.split_inclusive(' ').map(field_for_option).collect(),
        _ => piece.to_owned(),
    });
    let mut sentence = pieces.collect::<Vec<_>>().join("`");
    if sentence.split(' ').next().is_some_and(|first| OPENING_WORDS.contains(&first))
        && let Some(initial) = sentence.get_mut(..1)
    {
        initial.make_ascii_uppercase();
    }
    message(sentence)
}

fn field_for_option(piece: &str) -> String {
    let word = piece.trim_end_matches([' ', ',', '.', ';']);
    match word.strip_prefix("--").and_then(known_label) {
        Some(label) => piece.replacen(word, &format!("“{label}”"), 1),
        None => piece.to_owned(),
    }
}

/// The label of the field `name`, where its name with a capital would not do, or is an option's.
pub(super) fn known_label(name: &str) -> Option<&'static str> {
    Some(match name {
        "amount" => "Amount",
        "delegable" => "Links to pass it on",
        "for" => "For how long",
        "from" => "Derived from",
        "on" => "On the resource",
        "per" => "Per",
        "tool" => "Tool",
        "uses" => "Uses",
        "view" => "Only the fields",
        "waive" => "Waives the rule",
        _ => return None,
    })
}

/// A session's label, with what raised it.
pub(super) fn label(raised: &RaisedLabel) -> Markup {
    html! {
        span.tag.warn { (text(&raised.label)) } span.faint { " raised by " }
        (code(wording::origin(raised))) span.faint { " at " (time(raised.at)) }
    }
}
