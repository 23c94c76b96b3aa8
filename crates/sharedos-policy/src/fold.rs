//! One spelling for all the names that some file system takes for the same.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// Appends `name` without its letter case and Unicode form.
pub(crate) fn push_folded(out: &mut String, name: &str) {
    if name.is_ascii() {
        let start = out.len();
        out.push_str(name);
        if let Some(added) = out.get_mut(start..) {
            added.make_ascii_lowercase();
        }
    } else {
        // Unicode's canonical caseless match, composed again so that `?` takes `é` whole.
        out.extend(name.chars().filter(|&c| !is_ignored(c)).nfd().default_case_fold().nfc());
    }
}

pub(crate) fn folded(name: &str) -> String {
    let mut out = String::new();
    push_folded(&mut out, name);
    out
}

/// The invisible characters that HFS+ skips when it compares names.
fn is_ignored(c: char) -> bool {
    matches!(
        c,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}
