//! The resources that a rule, or a group of a list, exempts.

use sharedos_ports::{AuthorizationRequest, Extent, Phase};

use crate::lazy_regex::LazyRegex;
use crate::pattern::{self, Pattern};

#[derive(Debug, Clone)]
pub(crate) struct Exceptions {
    /// Each captures the folders that its leading `**` passed over.
    covers: Vec<LazyRegex>,
    touches: LazyRegex,
}

impl Exceptions {
    /// `None` if there are no patterns.
    pub(crate) fn new(patterns: Vec<Pattern>) -> Result<Option<Self>, regex::Error> {
        if patterns.is_empty() {
            return Ok(None);
        }
        let patterns: Vec<_> = patterns.into_iter().map(Pattern::into_exception).collect();
        let covers = pattern::covering_by_prefix(&patterns);
        Ok(Some(Self {
            covers: covers.into_iter().map(LazyRegex::new).collect::<Result<_, _>>()?,
            touches: LazyRegex::new(pattern::touching(&patterns))?,
        }))
    }

    /// Whether `request`, whose resource has this `haystack`, is exempt.
    ///
    /// An exception does not count if it begins inside a folder that `is_refused_anywhere`.
    pub(crate) fn exempt(
        &self,
        request: &AuthorizationRequest<'_>,
        haystack: &str,
        is_refused_anywhere: impl Fn(&str) -> bool,
    ) -> bool {
        let covered = |haystack: &str| {
            let mut prefixes =
                self.covers.iter().filter_map(|it| it.regex()?.captures(haystack)?.get(1));
            prefixes.any(|prefix| !is_refused_anywhere(prefix.as_str()))
        };
        match (request.extent, request.phase) {
            // Discovery asks whether anything at or below the resource could be allowed.
            (Extent::EachEntry, Phase::Discovery) => {
                self.touches.regex().is_some_and(|regex| regex.is_match(haystack))
            }
            (Extent::Exact | Extent::EachEntry, _) => covered(haystack),
            // No pattern can name an unfinished segment, so only one that takes in all of a
            // folder's contents matches this.
            (Extent::Subtree, _) => covered(&format!("{haystack}...")),
        }
    }
}
