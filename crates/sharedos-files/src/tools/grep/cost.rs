//! Bounding the time that one line takes. A match cannot be interrupted, and its cost is the length
//! of the text times the number of states that the expression can be in at once.

use regex_syntax::hir::{Hir, HirKind};
use sharedos_ports::HandlerError;

use crate::error::Result;

/// States times bytes. This many take about a second at worst.
const MAX_COST: usize = 1 << 27;
const MAX_STATES: usize = 8192;

/// The longest line that may be searched for `pattern`.
pub(super) fn max_line_bytes(pattern: &str) -> Result<usize> {
    // The matcher says what is wrong with a pattern that does not parse.
    let mut parser = regex_syntax::ParserBuilder::new().utf8(false).build();
    match parser.parse(pattern).map_or(1, |parsed| states(&parsed)) {
        states @ ..=MAX_STATES => Ok(MAX_COST / states.max(1)),
        _ => Err(HandlerError::invalid_arguments(format!(
            "pattern: with its repetitions written out it has over {MAX_STATES} parts; repeat less"
        ))),
    }
}

fn states(pattern: &Hir) -> usize {
    match pattern.kind() {
        // A match is seldom at many positions of one literal at once.
        HirKind::Literal(word) => word.0.len().div_ceil(8),
        HirKind::Repetition(repeated) => {
            let times = repeated.max.unwrap_or(repeated.min).max(1);
            states(&repeated.sub).saturating_mul(times as usize)
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        other => other.subs().iter().map(states).fold(0, usize::saturating_add),
    }
}
