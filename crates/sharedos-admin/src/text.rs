//! Showing text that came from agents, servers and files, so that it stays text.

use std::fmt::Display;

use sharedos_ports::{Capability, Scope};

/// Whether it is a control, bidirectional or otherwise invisible character.
pub fn is_hidden(character: char) -> bool {
    match character {
        ..='\x7f' => character.is_control(),
        // The letters and marks among Unicode's default-ignorable code points.
        '\u{34f}'
        | '\u{115f}'..='\u{1160}'
        | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}' => true,
        // The blank of Braille, which looks like a space.
        '\u{2800}' => true,
        // Behind a letter, an accent counts as printable.
        _ => format!("a{character}").escape_debug().count() > 2,
    }
}

/// `text` on one line, with all that a terminal would hide or act on spelled out.
pub fn safe(text: impl Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`safe`], but it keeps the line breaks.
pub fn safe_lines(text: &str) -> String {
    list(text.lines().map(safe), "\n")
}

/// The same JSON, with hidden characters written as escapes.
pub fn safe_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if character >= '\u{7f}' && is_hidden(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                shown.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `text` as one word of a command that is safe to paste.
pub fn shell_word(text: impl Display) -> String {
    let text = safe(text);
    if text.chars().all(|c| c.is_ascii_alphanumeric() || ":/.,_-@".contains(c)) {
        return text;
    }
    shlex::try_quote(&text).map(String::from).unwrap_or_default()
}

/// `text` for a message that sets commands between backticks, with its own spelled out.
pub fn no_backticks(text: impl Display) -> String {
    text.to_string().replace('`', "\\u{60}")
}

/// The command that grants `actions` on `resource` and all below it, safe to paste.
pub fn grant_command(holder: impl Display, actions: &str, resource: impl Display) -> String {
    format!(
        "sharedos grant {} {} {}",
        shell_word(holder),
        shell_word(actions),
        shell_word(resource)
    )
}

/// The command that grants `need`, with its scope.
pub fn grant_command_for(holder: impl Display, need: &Capability) -> String {
    let exact = if need.scope == Scope::Exact { " --exact" } else { "" };
    grant_command(holder, &list(&need.actions, ","), &need.resource) + exact
}

/// The items, with `separator` between them.
pub fn list(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// The start of an id that SharedOS made up, and any other id whole.
pub fn short_id(id: &str) -> &str {
    let is_random = id.len() == 22 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    id.get(..8).filter(|_| is_random).unwrap_or(id)
}
