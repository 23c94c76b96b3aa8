//! Text of many lines, shown so that its end cannot be overlooked.

use maud::{Markup, html};

use crate::console::text::text;

/// Fewer in a row are left as they are.
const MIN_BLANK_LINES_FOLDED: usize = 3;
const MIN_LINES_COUNTED: usize = 4;

/// All of `written`, after the count of its lines. A run of blank lines would look like its end, so
/// a mark stands for that.
pub(super) fn lines(class: &str, written: &str) -> Markup {
    let all: Vec<_> = written.split_inclusive('\n').collect();
    let is_blank = |line: &&str| line.trim_matches([' ', '\n']).is_empty();
    html! {
        @if all.len() >= MIN_LINES_COUNTED { div.count { (all.len()) " lines" } }
        code class=(class) {
            @for run in all.chunk_by(|a, b| is_blank(a) && is_blank(b)) {
                @if run.len() < MIN_BLANK_LINES_FOLDED { (text(run.concat())) } @else {
                    mark.blank {
                        (run.len()) " blank lines"
                        @if run.iter().any(|line| line.contains(' ')) { ", with spaces" }
                    }
                    "\n"
                }
            }
        }
    }
}
