//! Keeping the start and the end of a long output.

use std::collections::VecDeque;

const HEAD_BYTES: usize = 8 << 10;
/// A build or a test run says what matters last.
const TAIL_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The size of the whole output so far.
    pub(crate) total: usize,
}

impl Excerpt {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (for_head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub(crate) fn is_truncated(&self) -> bool {
        self.total > HEAD_BYTES + TAIL_BYTES
    }

    pub(crate) fn into_text(self) -> String {
        let left_out = self.total - self.head.len() - self.tail.len();
        let mut bytes = self.head;
        if left_out > 0 {
            bytes.extend(format!("\n[{left_out} bytes left out]\n").bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_keeps_its_start_and_its_end() {
        let of = |text: &str| {
            let mut excerpt = Excerpt::default();
            text.as_bytes().chunks(1001).for_each(|chunk| excerpt.push(chunk));
            (excerpt.is_truncated(), excerpt.into_text())
        };
        let fits = "é".repeat((HEAD_BYTES + TAIL_BYTES) / 2);
        assert_eq!(of(&fits), (false, fits.clone()));

        let (is_truncated, text) = of(&format!("first {fits} last!"));
        assert!(is_truncated && text.starts_with("first é") && text.ends_with("é last!"));
        assert!(text.contains("[12 bytes left out]"));
    }
}
