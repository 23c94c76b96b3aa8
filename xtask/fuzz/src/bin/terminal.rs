//! A program's output. Where there is room for an alert, a VT parser is in no character or sequence.
#![no_main]

#[path = "../../../../crates/sharedos-sandbox/src/linux/terminal/sequence.rs"]
mod sequence;

use anstyle_parse::{Parser, Perform};

use self::sequence::Position;

libfuzzer_sys::fuzz_target!(|output: &str| {
    let (mut position, mut terminal) = (Position::Between, <Parser>::default());
    for byte in output.bytes() {
        position = position.after(byte);
        terminal.advance(&mut Printed::default(), byte);
        if position == Position::Between {
            let mut printed = Printed::default();
            terminal.advance(&mut printed, b'a');
            assert_eq!(printed.0, Some('a'));
        }
    }
    // No output can keep an alert waiting past the end of a string.
    assert_eq!(b"\x1b\\".iter().fold(position, |it, byte| it.after(*byte)), Position::Between);
});

#[derive(Default)]
struct Printed(Option<char>);

impl Perform for Printed {
    fn print(&mut self, letter: char) {
        self.0 = Some(letter);
    }
}
