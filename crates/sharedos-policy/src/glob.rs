//! One segment of a pattern, as a regular expression.
//!
//! The `globset` crate matches bytes, so its `?` and `[...]` would miss a name outside ASCII.

use std::iter::Peekable;
use std::str::Chars;

/// What `glob` matches. That includes its own text, since folders are really named `[id]`.
pub(crate) fn to_regex(glob: &str) -> Result<String, &'static str> {
    if glob.contains("**") {
        return Err("`**` stands alone between slashes, as in files:/**/*.pem");
    }
    let mut regex = String::new();
    let mut in_braces = false;
    let mut chars = glob.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, in_braces) {
            ('*', _) => regex.push_str("[^/]*"),
            ('?', _) => regex.push_str("[^/]"),
            ('[', _) => regex.push_str(&class(&mut chars)?),
            ('{', true) => return Err("braces do not nest; write several patterns"),
            ('}', false) => return Err("`}` closes nothing; write `[}]` for the character itself"),
            ('{' | ',' | '}', _) if c == '{' || in_braces => {
                let spaced = c != '}' && chars.peek().is_some_and(|next| next.is_whitespace());
                if spaced || (c != '{' && regex.ends_with(char::is_whitespace)) {
                    return Err("remove the space around the choices in `{...}`");
                }
                in_braces = c != '}';
                regex.push_str(match c {
                    '{' => "(?:",
                    ',' => "|",
                    _ => ")",
                });
            }
            _ => regex.push_str(&escape(c)),
        }
    }
    if in_braces {
        return Err("close `{` before the next slash, or write several patterns");
    }
    Ok(if glob.contains(['[', '{']) {
        format!("(?:{regex}|{})", regex::escape(glob))
    } else {
        regex
    })
}

/// Reads the rest of a `[...]`, in which a leading `]` and a `-` at either end are plain.
fn class(chars: &mut Peekable<Chars<'_>>) -> Result<String, &'static str> {
    const UNCLOSED: &str = "close `[`, or write `[[]` for the character itself";
    let negation = if chars.next_if(|c| matches!(c, '!' | '^')).is_some() { "^" } else { "" };
    let mut members = String::new();
    while members.is_empty() || chars.next_if_eq(&']').is_none() {
        let first = chars.next().ok_or(UNCLOSED)?;
        if first == '[' && chars.peek() == Some(&':') {
            return Err("classes have no names; list the characters, as in `[0-9]`");
        }
        members.push_str(&escape(first));
        if chars.next_if_eq(&'-').is_some() {
            match chars.next_if(|&c| c != ']') {
                Some(last) if last < first => return Err("write a range from low to high"),
                Some(last) => members.extend(["-", &escape(last)]),
                None => members.push_str(&escape('-')),
            }
        }
    }
    Ok(format!("[[{negation}{members}]--/]"))
}

fn escape(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}
