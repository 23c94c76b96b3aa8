//! `files.grep`

mod effort;

use std::io;

use cap_std::fs::OpenOptions;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, HandlerError, ResourceRef, Segment, Tool, ToolBuilder};

use super::Operation;
use super::search::Found;
use crate::error::Result;
use crate::path::{FilePath, shown};
use crate::skipped::Reason;
use crate::text::{ENTRY_OVERHEAD, MAX_OUTPUT};
use crate::tree::{Kind, Tree, Watched};
use crate::walk::{Selection, Visited};

/// The bytes of a line that are shown.
const MAX_SHOWN: usize = 500;
/// A file with a longer line counts as unreadable.
const MAX_LINE: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Grep {
    path: FilePath,
    /// What a line must hold.
    #[schemars(length(min = 1, max = 4096))]
    pattern: String,
    /// `literal` by default.
    #[serde(default)]
    mode: Mode,
    /// True by default.
    case_sensitive: Option<bool>,
    /// How many lines to give before each match.
    #[serde(default)]
    #[schemars(range(max = 100))]
    context_before: usize,
    /// How many lines to give after each match.
    #[serde(default)]
    #[schemars(range(max = 100))]
    context_after: usize,
    #[serde(flatten)]
    selection: Selection,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Literal,
    Regex,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Line {
    path: String,
    /// Counted from 1.
    line: u64,
    /// A long line is cut short, and ends with `…`.
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

impl Operation for Grep {
    type Output = Found<Line>;

    const ACTIONS: &[&str] = &["grep"];
    const EXTENT: Extent = Extent::EachEntry;

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.grep", "Find lines of text in a file, or in all files below a folder.")
            .read_only()
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::EachEntry)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Found<Line>> {
        let max_line = match self.mode {
            Mode::Literal => MAX_LINE,
            Mode::Regex => MAX_LINE.min(effort::bytes_at_a_time(&self.pattern)?),
        };
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(self.mode == Mode::Literal)
            .case_insensitive(self.case_sensitive == Some(false))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(10 << 20)
            .dfa_size_limit(10 << 20)
            .build(&self.pattern)
            .map_err(|error| HandlerError::invalid_arguments(format!("pattern: {error}")))?;
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(max_line))
            .before_context(self.context_before)
            .after_context(self.context_after)
            .build();

        let limit = self.selection.limit();
        let mut results = Results { matches: Vec::new(), truncated: false, limit, bytes: 0 };
        let action = Action::literal("grep");
        let skipped = self.selection.walk(tree, subject, &action, |name, kind, skipped| {
            if kind != Kind::File {
                return Visited::default();
            }
            let earlier_matches = results.matches.len();
            let mut sink = FileSink {
                results: &mut results,
                path: name.path,
                before: Vec::new(),
                is_binary: false,
            };
            let searched = name.open_file(&mut OpenOptions::new()).and_then(|file| {
                Ok(searcher.search_reader(&matcher, Watched(&file, tree), &mut sink)?)
            });
            if searched.is_err() {
                skipped.add(Reason::Unreadable, name.path);
            } else if sink.is_binary {
                skipped.add(Reason::Binary, name.path);
            }
            Visited {
                // A match that does not fit is told of all the same, by `truncated`.
                is_returned: results.matches.len() > earlier_matches || results.truncated,
                is_full: results.truncated,
            }
        })?;
        Ok(Found::new(results.matches, results.truncated, skipped))
    }
}

struct Results {
    matches: Vec<Line>,
    truncated: bool,
    limit: usize,
    bytes: usize,
}

impl Results {
    /// A line as it is shown, counted against the cap.
    fn spend(&mut self, line: &[u8]) -> String {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let text = match line.get(..MAX_SHOWN).filter(|start| start.len() < line.len()) {
            Some(start) => {
                format!("{}…", String::from_utf8_lossy(start).trim_end_matches('\u{fffd}'))
            }
            None => String::from_utf8_lossy(line).into_owned(),
        };
        self.bytes += text.len() + 1;
        text
    }
}

struct FileSink<'a> {
    results: &'a mut Results,
    path: &'a [Segment],
    before: Vec<String>,
    is_binary: bool,
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, matched: &SinkMatch<'_>) -> io::Result<bool> {
        let path = shown(self.path);
        let text = self.results.spend(matched.bytes());
        let Results { matches, truncated, limit, bytes } = self.results;
        *bytes += path.len() + ENTRY_OVERHEAD;
        // One match is given whatever its size, or its context could keep it from ever being seen.
        *truncated = matches.len() == *limit || (*bytes > MAX_OUTPUT && !matches.is_empty());
        if !*truncated {
            let line = matched.line_number().unwrap_or(0);
            let before = self.before.split_off(0);
            matches.push(Line { path, line, text, before, after: Vec::new() });
        }
        Ok(!*truncated)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let text = self.results.spend(context.bytes());
        match (context.kind(), self.results.matches.last_mut()) {
            (SinkContextKind::After, Some(last)) => last.after.push(text),
            _ => self.before.push(text),
        }
        Ok(true)
    }
}
