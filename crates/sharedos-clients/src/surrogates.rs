//! Half an emoji: JavaScript writes an escape such as `\ud83d` when it cuts a text short, and no
//! Rust string can hold what that stands for.

/// The character that stands in for the backslash of each such escape while a file is parsed.
pub(crate) struct StandIn(Option<char>);

impl StandIn {
    /// Makes plain text of the escapes in `json` that lack their other half.
    pub(crate) fn hide(json: &str) -> (Self, String) {
        // Unicode sets these aside for a program's own use.
        let Some(stand_in) = ('\u{fdd0}'..='\u{fdef}').find(|it| !json.contains(*it)) else {
            return (Self(None), json.to_owned());
        };
        let mut hidden = String::with_capacity(json.len());
        let mut rest = json;
        while let Some((before, escape)) = rest.split_once('\\') {
            let next = escape.get(5..).and_then(|it| it.strip_prefix('\\')).and_then(code_unit);
            let (start, length) = match (code_unit(escape), next) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => ('\\', r"ud83d\ude00".len()),
                (Some(0xd800..=0xdfff), _) => (stand_in, 0),
                _ => ('\\', usize::from(escape.starts_with('\\'))),
            };
            let (kept, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
            hidden.push_str(before);
            hidden.push(start);
            hidden.push_str(kept);
            rest = after;
        }
        hidden.push_str(rest);
        (Self(Some(stand_in)), hidden)
    }

    pub(crate) fn restore(&self, json: String) -> String {
        match self.0 {
            Some(stand_in) => json.replace(&format!("{stand_in}u"), r"\u"),
            None => json,
        }
    }
}

/// The number in the `uXXXX` with which `escape` begins.
fn code_unit(escape: &str) -> Option<u16> {
    u16::from_str_radix(escape.strip_prefix('u')?.get(..4)?, 16).ok()
}
