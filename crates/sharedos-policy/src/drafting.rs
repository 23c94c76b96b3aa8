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
        request.is_draft && self.reaches(request)
    }

    /// Whether the rule asks about `request` even if it otherwise refuses. A person would have been
    /// offered the same change as a draft.
    pub(crate) fn asks_about(self, request: &AuthorizationRequest<'_>) -> bool {
        request.is_pushed && self.reaches(request)
    }

    fn reaches(self, request: &AuthorizationRequest<'_>) -> bool {
        match self {
            Self::Nowhere => false,
            Self::OutsideGit => {
                !request.resource.path.iter().any(|name| folded(name.as_str()) == ".git")
            }
            Self::Everywhere => true,
        }
    }
}
