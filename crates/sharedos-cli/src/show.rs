//! Writing for a terminal. Text that we did not write passes through [`safe`].

use std::fmt::{Display, Write as _};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use sharedos_ports::{Capability, Constraints, Scope, Timestamp};
use unicode_width::UnicodeWidthStr;

use crate::failure::Result;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default().bold();

/// A line on standard output, with colour only for a terminal. It returns from the caller on an error.
macro_rules! say {
    ($($format:tt)*) => {
        std::io::Write::write_all(&mut anstream::stdout(), (format!($($format)*) + "\n").as_bytes())?
    };
}

/// A line on standard error.
macro_rules! note {
    ($($format:tt)*) => {
        drop(std::io::Write::write_all(&mut anstream::stderr(), (format!($($format)*) + "\n").as_bytes()))
    };
}

/// Control, bidirectional and other invisible characters.
fn is_hidden(c: char) -> bool {
    match c {
        ..='\x7f' => c.is_control(),
        // The letters and marks among Unicode's default-ignorable code points.
        '\u{34f}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}' | '\u{180b}'..='\u{180f}' => {
            true
        }
        '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}' => true,
        // Behind a letter, an accent counts as printable.
        _ => format!("a{c}").escape_debug().count() > 2,
    }
}

/// `text` on one line, with all that a terminal would hide or act on spelled out.
pub(crate) fn safe(text: impl Display) -> String {
    let spelled = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.into() };
    text.to_string().chars().map(spelled).collect()
}

pub(crate) fn safe_lines(text: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join("\n")
}

/// `text` as one word of a command that is safe to paste.
pub(crate) fn word(text: impl Display) -> String {
    let text = safe(text);
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || ":/.,_-@".contains(c));
    if plain { text } else { shlex::try_quote(&text).map(Into::into).unwrap_or_default() }
}

/// The same JSON, with hidden characters written as escapes.
pub(crate) fn safe_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        match c >= '\u{7f}' && is_hidden(c) {
            true => c
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| _ = write!(shown, "\\u{unit:04x}")),
            false => shown.push(c),
        }
    }
    shown
}

pub(crate) fn json(value: &impl Serialize) -> Result {
    say!("{}", safe_json(&serde_json::to_string(value)?));
    Ok(())
}

/// Prints aligned columns, or `none` if there are no rows.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    none: &str,
) -> Result {
    let rows: Vec<_> =
        [header.map(String::from)].into_iter().chain(rows).map(|row| row.map(safe)).collect();
    if rows.len() == 1 {
        say!("{none}");
        return Ok(());
    }
    let mut widths = [0; N];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    for (row, style) in rows.iter().zip([BOLD].into_iter().chain(std::iter::repeat(Style::new()))) {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        say!("{style}{}{style:#}", cells.collect::<String>().trim_end());
    }
    Ok(())
}

pub(crate) fn list(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The start of an id that we made up; any other id whole.
pub(crate) fn short(id: &str) -> &str {
    id.get(..8)
        .filter(|_| id.len() == 22 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .unwrap_or(id)
}

pub(crate) fn time(at: Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from(at))
}

/// Quoted where needed, so that a name cannot pass for part of the description.
pub(crate) fn capability(Capability { actions, resource, scope }: &Capability) -> String {
    let below = if *scope == Scope::Descendants { " and below" } else { "" };
    format!("{} on {}{below}", list(actions.iter().map(word), ","), word(resource))
}

pub(crate) fn bounds(bounds: &Constraints) -> String {
    let parts = [
        bounds.max_uses.map(|uses| format!("{uses} use{}", if uses.get() == 1 { "" } else { "s" })),
        bounds.not_before.map(|start| format!("from {}", time(start))),
        bounds.expires_at.map(|end| format!("until {}", time(end))),
        bounds.purposes.as_ref().map(|all| format!("for {}", list(all.iter().map(word), ","))),
        bounds
            .delegation_depth
            .filter(|depth| *depth > 0)
            .map(|depth| format!("delegable {depth}")),
    ];
    Some(list(parts.iter().flatten(), ", "))
        .filter(|text| !text.is_empty())
        .unwrap_or("until revoked".into())
}
