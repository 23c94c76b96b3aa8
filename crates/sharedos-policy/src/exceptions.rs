//! The resources that a rule, or a group of a list, spares.

use sharedos_ports::{AuthorizationRequest, Extent, Phase};

use crate::expression::Expression;
use crate::pattern::{self, Pattern};

#[derive(Debug, Clone)]
pub(crate) struct Exceptions {
    /// Each captures the folders that its leading `**` passed over.
    covers: Vec<Expression>,
    touches: Expression,
}

impl Exceptions {
    /// `None` if there are no patterns.
    pub(crate) fn new(patterns: Vec<Pattern>) -> Result<Option<Self>, regex::Error> {
        if patterns.is_empty() {
            return Ok(None);
        }
        let patterns: Vec<_> = patterns.into_iter().map(Pattern::into_exception).collect();
        let covers = pattern::covering_by_lead(&patterns);
        Ok(Some(Self {
            covers: covers.into_iter().map(Expression::new).collect::<Result<_, _>>()?,
            touches: Expression::new(pattern::touching(&patterns))?,
        }))
    }

    /// Whether `request`, whose resource has this `spelling`, is spared.
    ///
    /// An exception does not count if it begins inside a folder that `is_sealed`.
    pub(crate) fn spare(
        &self,
        request: &AuthorizationRequest<'_>,
        spelling: &str,
        is_sealed: impl Fn(&str) -> bool,
    ) -> bool {
        let covered = |spelling: &str| {
            let mut leads =
                self.covers.iter().filter_map(|it| it.regex()?.captures(spelling)?.get(1));
            leads.any(|lead| !is_sealed(lead.as_str()))
        };
        match (request.extent, request.phase) {
            // Discovery asks whether anything at or below the resource could be allowed.
            (Extent::EachEntry, Phase::Discovery) => {
                self.touches.regex().is_some_and(|regex| regex.is_match(spelling))
            }
            (Extent::Exact | Extent::EachEntry, _) => covered(spelling),
            // No pattern can name an unfinished segment, so only one that takes in all of a
            // folder's contents matches this.
            (Extent::Subtree, _) => covered(&format!("{spelling}...")),
        }
    }
}
