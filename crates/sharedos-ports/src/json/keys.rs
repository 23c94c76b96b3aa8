//! Keys that two programs would read differently.

use std::borrow::Cow;
use std::collections::HashSet;

/// Depending on its features, `serde_json` reads an object with such a key as some other value.
const RESERVED_PREFIX: &str = "$serde_json::private::";

/// A key that leaves the meaning of its object up to the reader.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AmbiguousKey {
    /// One object has it twice. Some readers take the first, and others the last.
    #[error("the key {0:?} is repeated; give it once")]
    Repeated(String),
    /// It means something to the JSON library.
    #[error("the key {0:?} is reserved; use another")]
    Reserved(String),
}

/// Looks through the text of a JSON document for a key that parsing would hide. It does not check
/// that the text is JSON.
pub fn check_keys(document: &[u8]) -> Result<(), AmbiguousKey> {
    let for_message = |key: &str| key.chars().take(100).collect();
    // An object is known by where it starts.
    let mut open_objects = Vec::new();
    let mut seen = HashSet::new();
    let mut last_string: &[u8] = &[];
    let mut bytes = document.iter().enumerate();
    while let Some((position, byte)) = bytes.next() {
        match byte {
            b'{' => open_objects.push(position),
            b'}' => _ = open_objects.pop(),
            b'"' => {
                let Some(end) = closing_quote(&mut bytes) else { break };
                last_string = document.get(position..=end).unwrap_or_default();
            }
            b':' => {
                let Some(key) = unquoted(std::mem::take(&mut last_string)) else { continue };
                if key.starts_with(RESERVED_PREFIX) {
                    return Err(AmbiguousKey::Reserved(for_message(&key)));
                }
                if let Some((_, key)) = seen.replace((open_objects.last().copied(), key)) {
                    return Err(AmbiguousKey::Repeated(for_message(&key)));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn closing_quote<'a>(
    bytes: &mut impl Iterator<Item = (usize, &'a u8)>,
) -> Option<usize> {
    loop {
        match bytes.next()? {
            (position, b'"') => return Some(position),
            (_, b'\\') => _ = bytes.next(),
            _ => {}
        }
    }
}

fn unquoted(string: &[u8]) -> Option<Cow<'_, str>> {
    if string.contains(&b'\\') {
        return serde_json::from_slice(string).ok().map(Cow::Owned);
    }
    str::from_utf8(string.strip_prefix(b"\"")?.strip_suffix(b"\"")?).ok().map(Cow::Borrowed)
}

/// Whether a program that ignores letter case, as Go's JSON decoder does, takes two keys for one.
pub fn is_same_key_in_any_case(a: &str, b: &str) -> bool {
    fold(a).eq(fold(b))
}

/// Down and then up, so that the Kelvin sign meets `K` and the long s meets `S`.
pub(crate) fn fold(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase)
}
