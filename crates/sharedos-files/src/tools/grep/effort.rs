//! Keeping each step of a search short. A regular expression cannot be interrupted, and takes as
//! long as its text times the number of places that it can have reached at once.

use regex_syntax::hir::{Hir, HirKind};
use sharedos_ports::HandlerError;

use crate::error::Result;

/// Places times bytes, for about a second at the worst.
const MAX_EFFORT: usize = 1 << 27;
const MAX_PLACES: usize = 8192;

/// How many bytes may be searched for `pattern` in one step, and so how long a line may be.
pub(super) fn bytes_at_a_time(pattern: &str) -> Result<usize> {
    // The matcher says what is wrong with a pattern that does not parse.
    let mut parser = regex_syntax::ParserBuilder::new().utf8(false).build();
    match parser.parse(pattern).map_or(1, |parsed| places(&parsed)) {
        places @ ..=MAX_PLACES => Ok(MAX_EFFORT / places.max(1)),
        _ => Err(HandlerError::invalid_arguments(format!(
            "pattern: with its repetitions written out it has over {MAX_PLACES} parts; repeat less"
        ))),
    }
}

fn places(pattern: &Hir) -> usize {
    match pattern.kind() {
        // Few texts are at many places within a word at once.
        HirKind::Literal(word) => word.0.len().div_ceil(8),
        HirKind::Repetition(repeated) => {
            let times = repeated.max.unwrap_or(repeated.min).max(1);
            places(&repeated.sub).saturating_mul(times as usize)
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        other => other.subs().iter().map(places).fold(0, usize::saturating_add),
    }
}
