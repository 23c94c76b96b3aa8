//! Lines of a diff: exact for a program, and coloured and escaped for a terminal.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use sharedos_host::text::{list, safe};

pub(super) const ADDED: Style = AnsiColor::Green.on_default();
pub(super) const REMOVED: Style = AnsiColor::Red.on_default();
pub(super) const RANGE: Style = AnsiColor::Cyan.on_default();
pub(super) const NOTE: Style = AnsiColor::Yellow.on_default();

pub(super) struct Printer<'a> {
    stream: &'a mut dyn Write,
    pub(super) is_for_a_terminal: bool,
    /// Whether a file with a NUL is shown by its lines too, if it is small.
    pub(super) is_for_drafts: bool,
    has_colour: bool,
}

impl<'a> Printer<'a> {
    /// `stream` leads to standard output.
    pub(super) fn new(stream: &'a mut dyn Write) -> Self {
        let is_for_a_terminal = io::stdout().is_terminal();
        let wants_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self {
            stream,
            is_for_a_terminal,
            is_for_drafts: false,
            has_colour: is_for_a_terminal && wants_colour,
        }
    }

    /// For lines that a person reads, wherever they go. Their writer must strip unwanted colour.
    pub(super) fn to_read(stream: &'a mut dyn Write) -> Self {
        Self { stream, is_for_a_terminal: true, is_for_drafts: false, has_colour: true }
    }

    pub(super) fn for_drafts(self) -> Self {
        Self { is_for_drafts: true, ..self }
    }

    pub(super) fn style(&self, style: Style) -> Style {
        if self.has_colour { style } else { Style::new() }
    }

    /// What agents chose of `text` must have been escaped.
    pub(super) fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let style = self.style(style);
        writeln!(self.stream, "{style}{text}{style:#}")
    }

    /// A line of a file, with its line break if it has one.
    pub(super) fn content(&mut self, style: Style, sign: char, line: &[u8]) -> io::Result<()> {
        let text = line.strip_suffix(b"\n");
        if self.is_for_a_terminal {
            self.line(style, &format!("{sign}{}", escaped(text.unwrap_or(line))))?;
        } else {
            write!(self.stream, "{sign}")?;
            self.stream.write_all(text.unwrap_or(line))?;
            writeln!(self.stream)?;
        }
        if text.is_none() {
            self.line(Style::new(), "\\ No newline at end of file")?;
        }
        Ok(())
    }
}

fn escaped(bytes: &[u8]) -> String {
    let mut shown = String::new();
    for chunk in bytes.utf8_chunks() {
        shown.push_str(&list(chunk.valid().split('\t').map(safe), "\t"));
        let _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}
