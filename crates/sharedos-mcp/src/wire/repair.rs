//! Making a server's JSON fit to pass on.

/// `text` on one line, with U+FFFD for each broken character. JavaScript leaves half of a surrogate
/// pair when it cuts a string within an emoji, and strict parsers refuse the whole message for it.
pub(crate) fn repaired(text: Vec<u8>) -> Vec<u8> {
    let mut text = match String::from_utf8(text) {
        Ok(sound) => sound.into_bytes(),
        Err(broken) => String::from_utf8_lossy(broken.as_bytes()).into_owned().into_bytes(),
    };
    let mut at = 0;
    while let Some(rest) = text.get_mut(at..)
        && let Some(found) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\n' | b'\r'))
    {
        at += found + rest.get_mut(found..).map_or(1, mend_start);
    }
    text
}

/// Mends the escape or line break that `text` starts with, and returns its length.
fn mend_start(text: &mut [u8]) -> usize {
    const LENGTH: usize = br"\ufffd".len();
    if let Some(line_break @ (b'\n' | b'\r')) = text.first_mut() {
        *line_break = b' ';
        return 1;
    }
    match (escaped_unit(text), text.get(LENGTH..).and_then(escaped_unit)) {
        (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * LENGTH,
        (Some(0xd800..=0xdfff), _) => {
            text.iter_mut().zip(br"\ufffd").for_each(|(byte, mended)| *byte = *mended);
            LENGTH
        }
        // Skip the escaped character too, unless it is a line break, which is mended next.
        _ if matches!(text.get(1), Some(b'\n' | b'\r')) => 1,
        _ => 2,
    }
}

fn escaped_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(br"\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_broken_is_replaced() {
        let text = [br#""\ud83d \ud83d\ude00 \\ud83d \uDE00\ud83d"#, &b"\xff\"\r\n"[..]].concat();
        let mended: String = serde_json::from_slice(&repaired(text)).unwrap();
        assert_eq!(mended, "\u{fffd} \u{1f600} \\ud83d \u{fffd}\u{fffd}\u{fffd}");
    }

    #[test]
    fn a_line_break_is_replaced_even_after_a_backslash() {
        assert_eq!(repaired(b"a\\\nb\\\r".to_vec()), br"a\ b\ ");
    }
}
