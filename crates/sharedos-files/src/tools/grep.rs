//! `files.grep`

mod cost;
mod prefilter;

use std::io::{self, Read};
use std::ops::ControlFlow;

use cap_std::fs::OpenOptions;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Action, Extent, HandlerError, ResourceRef, Segment, Tool, ToolBuilder};

use self::prefilter::{Candidate, Prefilter};
use super::Operation;
use super::search::Found;
use crate::error::Result;
use crate::path::{FilePath, shown};
use crate::skipped::{Reason, Skipped};
use crate::text::{ENTRY_OVERHEAD, MAX_OUTPUT};
use crate::tree::{Cancellable, Kind, Tree};
use crate::walk::{Selected, Selection};

/// The bytes of a line that are shown.
const MAX_SHOWN: usize = 500;
/// A file with a longer line counts as unreadable.
const MAX_LINE: usize = 16 << 20;
/// The prefilter passes a longer file unread, so that little is read twice.
const MAX_PREFILTERED_BYTES: u64 = 1 << 20;

const GREP: Action = Action::literal("grep");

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
            Mode::Regex => MAX_LINE.min(cost::max_line_bytes(&self.pattern)?),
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
        let mut searchers = SearcherBuilder::new();
        searchers.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(max_line));
        let mut for_prefilter = searchers.clone();
        for_prefilter.line_number(false);
        searchers.before_context(self.context_before).after_context(self.context_after);

        let mut results = Results { limit: self.selection.limit(), ..Results::default() };
        let mut searcher = searchers.build();
        let mut search = |candidates: Vec<Candidate>| {
            candidates
                .into_iter()
                .try_for_each(|candidate| results.add(tree, candidate, &mut searcher, &matcher))
        };
        let new_test = || {
            let mut tester = FileTester {
                searcher: for_prefilter.build(),
                matcher: matcher.clone(),
                bytes: Vec::new(),
            };
            move |candidate: &Candidate| {
                !(candidate.skipped_before.is_empty() && tester.has_no_match(tree, &candidate.file))
            }
        };
        let skipped_last = std::thread::scope(|threads| {
            let mut prefilter = Prefilter::new(threads, new_test);
            let skipped_last = self.selection.walk(tree, subject, &GREP, |entry, skipped| {
                if entry.kind != Kind::File {
                    return ControlFlow::Continue(());
                }
                search(prefilter.add(Candidate {
                    skipped_before: std::mem::take(skipped),
                    file: entry.clone(),
                }))
            })?;
            let _: ControlFlow<()> = prefilter.finish().try_for_each(search);
            Result::Ok(skipped_last)
        })?;
        let Results { matches, truncated, mut skipped, .. } = results;
        if !truncated {
            skipped.append(skipped_last);
        }
        Found::new(matches, truncated, skipped, (tree, &GREP, subject))
    }
}

/// What one thread of the prefilter needs to test files.
struct FileTester {
    searcher: Searcher,
    matcher: RegexMatcher,
    bytes: Vec<u8>,
}

impl FileTester {
    /// Whether `file` is sure to add nothing to the result: it can be read, is text, and has no match.
    fn has_no_match(&mut self, tree: &Tree, file: &Selected) -> bool {
        // A generated file, as in /proc, has content although its length is 0.
        let Ok((opened, length @ 1..MAX_PREFILTERED_BYTES)) =
            file.name(tree).open_with_length(&mut OpenOptions::new())
        else {
            return false;
        };
        // This takes one system call, where the searcher would take three.
        self.bytes.resize(length as usize, 0);
        Cancellable(&opened, tree).read_exact(&mut self.bytes).is_ok()
            && self.searcher.search_reader(&self.matcher, &*self.bytes, FailOnMatch).is_ok()
    }
}

struct FailOnMatch;

impl Sink for FailOnMatch {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        Err(io::ErrorKind::Other.into())
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        Err(io::ErrorKind::InvalidData.into())
    }
}

#[derive(Default)]
struct Results {
    matches: Vec<Line>,
    skipped: Skipped,
    truncated: bool,
    limit: usize,
    bytes: usize,
}

impl Results {
    /// Searches `file`, unless there is no room left.
    fn add(
        &mut self,
        tree: &Tree,
        Candidate { skipped_before, file }: Candidate,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
    ) -> ControlFlow<()> {
        if self.truncated {
            return ControlFlow::Break(());
        }
        self.skipped.append(skipped_before);
        let name = file.name(tree);
        let earlier_matches = self.matches.len();
        let mut sink =
            FileSink { results: self, path: name.path, before: Vec::new(), is_binary: false };
        let searched = name.open_file(&mut OpenOptions::new()).and_then(|opened| {
            let opened = name.redacted(opened)?;
            Ok(searcher.search_reader(matcher, Cancellable(&opened, tree), &mut sink)?)
        });
        if searched.is_err() {
            self.skipped.add(Reason::Unreadable, name.path);
        } else if sink.is_binary {
            self.skipped.add(Reason::Binary, name.path);
        }
        // `truncated` reveals a match that did not fit, so that one counts as found too.
        if self.matches.len() > earlier_matches || self.truncated {
            tree.call.found(&GREP, &file.resource);
        }
        if self.truncated { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// A line as it is shown, counted against the cap.
    fn show_line(&mut self, line: &[u8]) -> String {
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
        let text = self.results.show_line(matched.bytes());
        let Results { matches, truncated, limit, bytes, .. } = self.results;
        *bytes += path.len() + ENTRY_OVERHEAD;
        // The first match is always returned. Otherwise a long context could hide it for good.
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
        let text = self.results.show_line(context.bytes());
        match (context.kind(), self.results.matches.last_mut()) {
            (SinkContextKind::After, Some(last)) => last.after.push(text),
            _ => self.before.push(text),
        }
        Ok(true)
    }
}
