//! Where a rule lets a change go to a draft.

use sharedos_ports::AuthorizationRequest;

use crate::DenyRule;
use crate::fold::folded;
use crate::lists::{self, GIT_PROGRAMS};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Drafting {
    Nowhere,
    /// A drafted ref or object would leave the real repository pointing at something it lacks.
    OutsideGit,
    Everywhere,
}

impl Drafting {
    pub(crate) fn of(rule: &DenyRule) -> Self {
        let entries = || rule.resources.iter().flatten();
        if !rule.draft.unwrap_or_else(|| entries().any(|entry| lists::is_name(entry))) {
            Self::Nowhere
        } else if entries().any(|entry| entry.trim() == GIT_PROGRAMS) {
            Self::Everywhere
        } else {
            Self::OutsideGit
        }
    }

    /// Whether the rule lets `request` pass, because that touches only a draft.
    pub(crate) fn spares(self, request: &AuthorizationRequest<'_>) -> bool {
        let is_in_git = || request.resource.path.iter().any(|name| folded(name.as_str()) == ".git");
        request.is_draft
            && match self {
                Self::Nowhere => false,
                Self::OutsideGit => !is_in_git(),
                Self::Everywhere => true,
            }
    }
}
