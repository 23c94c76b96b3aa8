//! Changes to files, line by line.

use std::time::Duration;

use maud::{Markup, html};
use sharedos_host::comparison::{Hunk, LINK, Lines, Sign, bytes_of, is_text, read_both, status};
use sharedos_host::journal::{FileDiff, Version};

use super::text::{code, text};

/// For each side of a file.
const MAX_BYTES_READ: u64 = 2 << 20;
const MAX_BYTES_SHOWN: usize = 256 << 10;
const MAX_LINES_SHOWN: usize = 5000;
/// After this, the lines that remain are shown as removed and added whole.
const TIME_TO_COMPARE: Duration = Duration::from_millis(100);
const NO_LINE_BREAK: &str = "No line break at the end of the file";

/// The two parts of a file's diff.
pub(super) struct Shown {
    pub(super) heading: Markup,
    pub(super) lines: Markup,
}

impl Shown {
    /// The whole change, or why it cannot be shown: a side is no UTF-8 text, cannot be read or has
    /// over 2 MiB, or the change has over 5,000 lines or 256 KiB. It blocks.
    pub(super) fn of(file: &FileDiff) -> Result<Self, String> {
        let sides = read_both(file, MAX_BYTES_READ).map_err(|omission| omission.to_string())?;
        let is_readable = |bytes| is_text(bytes) && str::from_utf8(bytes).is_ok();
        if !sides.iter().flatten().all(|side| is_readable(&side.bytes)) {
            return Err("it is not text".to_owned());
        }
        // The heading gives the target of a link.
        let [old, new] =
            sides.each_ref().map(|side| bytes_of(side.as_ref().filter(|it| it.mode != LINK)));
        let compared = Lines::compare(old, new, TIME_TO_COMPARE);
        let (added, removed) = compared.counts();
        let hunks: Vec<_> = compared.hunks().collect();
        let all = || hunks.iter().flat_map(|hunk| &hunk.lines);
        if all().count() > MAX_LINES_SHOWN
            || all().map(|(_, line)| line.len()).sum::<usize>() > MAX_BYTES_SHOWN
        {
            return Err(format!("the change is too long, at +{added} −{removed} lines"));
        }
        let heading = html! {
            (heading(file))
            span.counts {
                @if added > 0 { span.good { "+" (added) } }
                @if removed > 0 { " " span.bad { "−" (removed) } }
            }
        };
        let lines = html! { @for it in &hunks { div.hunk { (hunk(it)) } } };
        Ok(Self { heading, lines })
    }
}

/// The file's name, and all that has changed but its lines.
pub(super) fn heading(file: &FileDiff) -> Markup {
    let FileDiff { path, before, after, .. } = file;
    let link = |version: &Version| version.link_target().map(|it| one_line(&it.to_string_lossy()));
    html! {
        (one_line(path)) " "
        span.tag.good[!before.exists()].bad[!after.exists()] { (status(file)) }
        @if let Some(target) = link(before) { " " span.faint { "was a link to " (target) } }
        @if let Some(target) = link(after) { " " span.faint { "links to " (target) } }
        @match (before.mode(), after.mode()) {
            (Some(old), Some(new)) if old != new => { " " span.tag.warn { (format!("mode {old:o} to {new:o}")) } }
            (None, Some(new)) => { " " span.faint { (format!("mode {new:o}")) } }
            _ => {}
        }
        @if file.has_other_authors { " " span.tag.warn { "someone else also changed it" } }
    }
}

/// A line break in a name would let it pass for two.
fn one_line(name: &str) -> Markup {
    html! {
        @for (index, piece) in name.split('\n').enumerate() {
            @if index > 0 { mark { "\\n" } }
            (code(piece))
        }
    }
}

fn hunk(hunk: &Hunk<'_>) -> Markup {
    let mut numbers = Numbers { old: hunk.old_start + 1, new: hunk.new_start + 1 };
    html! {
        @for (sign, line) in &hunk.lines {
            @let bare = line.strip_suffix(b"\n");
            (numbers.row(*sign, &String::from_utf8_lossy(bare.unwrap_or(line))))
            @if bare.is_none() { div.remark { (NO_LINE_BREAK) } }
        }
    }
}

/// A unified diff, whole. What is no line of a hunk is shown as a remark.
pub(super) fn patch(patch: &str) -> Markup {
    let mut numbers = None;
    let mut row = |line: &str| {
        let signed = match line.split_at_checked(1) {
            Some((" ", rest)) => Some((Sign::Kept, rest)),
            Some(("-", rest)) => Some((Sign::Removed, rest)),
            Some(("+", rest)) => Some((Sign::Added, rest)),
            _ => None,
        };
        if let (Some((sign, rest)), Some(numbers)) = (signed, &mut numbers) {
            return Numbers::row(numbers, sign, rest);
        }
        // A remark on a missing line break can stand in the middle of a hunk.
        if !line.starts_with('\\') {
            numbers = Numbers::from_header(line);
        }
        html! { div.remark { (code(line)) } }
    };
    html! { div.diff { div.hunk { @for line in patch.split_terminator('\n') { (row(line)) } } } }
}

/// The number that the next line has in each text.
struct Numbers {
    old: usize,
    new: usize,
}

impl Numbers {
    /// From a line such as `@@ -1,3 +1,4 @@`.
    fn from_header(line: &str) -> Option<Self> {
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
        let first = |range: &str| range.split([',', ' ']).next()?.parse().ok();
        Some(Self { old: first(old)?, new: first(new)? })
    }

    fn row(&mut self, sign: Sign, line: &str) -> Markup {
        let next = |number: &mut usize| std::mem::replace(number, number.saturating_add(1));
        let old = (sign != Sign::Added).then(|| next(&mut self.old));
        let new = (sign != Sign::Removed).then(|| next(&mut self.new));
        // Tabs that indent are left as they are. Any other is spelled out.
        let rest = line.trim_start_matches('\t');
        let content = html! { (line.strip_suffix(rest).unwrap_or_default()) (text(rest)) };
        html! {
            // The styles show the numbers, so that copying the lines leaves them out.
            div.line data-old=[old] data-new=[new] {
                @match sign {
                    Sign::Kept => code { (content) },
                    Sign::Removed => del { code { (content) } },
                    Sign::Added => ins { code { (content) } },
                }
            }
        }
    }
}
