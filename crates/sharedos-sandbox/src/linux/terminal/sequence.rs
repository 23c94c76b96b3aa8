//! Follows a terminal's output far enough to know where something else can be put in.

const BELL: u8 = 0x07;
const ESCAPE: u8 = 0x1b;
/// CAN and SUB, which call off any sequence.
const CANCEL: [u8; 2] = [0x18, 0x1a];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Position {
    /// After a whole character or escape sequence.
    Between,
    /// In a character of UTF-8, of which this many bytes are to come.
    Character(u8),
    Escape,
    /// After an intermediate byte, as in `ESC ( B`.
    Intermediate,
    /// After `ESC [`.
    Control,
    /// After `ESC ]`. The bell ends it, as does `ESC \`.
    Command,
    /// In any other string, which only `ESC \` ends.
    String,
}

impl Position {
    pub(super) fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (_, ESCAPE) => Self::Escape,
            _ if CANCEL.contains(&byte) => Self::Between,
            (Self::Character(left @ 2..), 0x80..=0xbf) => Self::Character(left - 1),
            (Self::Between | Self::Character(_), 0xc2..=0xdf) => Self::Character(1),
            (Self::Between | Self::Character(_), 0xe0..=0xef) => Self::Character(2),
            (Self::Between | Self::Character(_), 0xf0..=0xf4) => Self::Character(3),
            (Self::Escape, b'[') => Self::Control,
            (Self::Escape, b']') => Self::Command,
            (Self::Escape, b'P' | b'X' | b'^' | b'_' | b'k') => Self::String,
            (Self::Escape, 0x20..=0x2f) => Self::Intermediate,
            (Self::Between | Self::Character(_), _)
            | (Self::Escape | Self::Intermediate, 0x30..=0x7e)
            | (Self::Control, 0x40..=0x7e)
            | (Self::Command, BELL) => Self::Between,
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_room_only_after_a_whole_character_or_sequence() {
        let sequences = ["\x1b[1;31m", "\x1b(B", "\x1b7", "\x1b]0;é\x07", "\x1bPq\x07\x1b\\"];
        for whole in ["a", "é", "€", "🦀", "\x1b[1\x18"].into_iter().chain(sequences) {
            let mut position = Position::Between;
            for (index, byte) in whole.bytes().enumerate() {
                position = position.after(byte);
                assert_eq!(position == Position::Between, index + 1 == whole.len(), "{whole:?}");
            }
        }
    }
}
