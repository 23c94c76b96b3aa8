//! Measuring JSON before it is parsed, since a parsed value can take 200 times the room of its text.

use super::keys::closing_quote;
use crate::limits::MAX_JSON_DEPTH;

/// JSON that is too costly to parse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TooLarge {
    /// It has more values than this.
    #[error("the JSON holds more than {0} values; send less at a time")]
    Values(usize),
    /// It nests too deeply.
    #[error("the JSON nests {MAX_JSON_DEPTH} levels deep or more; flatten it")]
    Depth,
}

/// About how many bytes of memory it takes to parse `document` and to act on it, provided that it
/// holds at most `max_values` values. This does not check that the text is JSON.
pub fn weigh(document: &[u8], max_values: usize) -> Result<usize, TooLarge> {
    const BYTES_FOR_A_BYTE: usize = 4;
    const BYTES_FOR_A_VALUE: usize = 256;

    let mut values = 0;
    let mut depth = 0_usize;
    let mut bytes = document.iter().enumerate();
    while let Some((_, byte)) = bytes.next() {
        match byte {
            b'"' => _ = closing_quote(&mut bytes),
            b',' => values += 1,
            b'{' | b'[' => {
                values += 1;
                depth += 1;
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if values > max_values {
            return Err(TooLarge::Values(max_values));
        }
        if depth >= MAX_JSON_DEPTH {
            return Err(TooLarge::Depth);
        }
    }
    Ok(BYTES_FOR_A_BYTE * document.len() + BYTES_FOR_A_VALUE * values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_levels_count_and_the_inside_of_a_string_does_not() {
        assert!(weigh(br#"[1,{"a":"\",[[[,,,"}]"#, 3).is_ok());
        assert_eq!(weigh(br#"[1,{"a":2},3]"#, 3), Err(TooLarge::Values(3)));

        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        let deepest = nested(MAX_JSON_DEPTH - 1);
        assert!(weigh(deepest.as_bytes(), 1000).is_ok());
        assert!(serde_json::from_str::<serde_json::Value>(&deepest).is_ok());
        assert_eq!(weigh(nested(MAX_JSON_DEPTH).as_bytes(), 1000), Err(TooLarge::Depth));
    }
}
