//! The answer to a question about a process, which an outage leaves open.

use sharedos_ports::{DelegationFault, Denial, ReasonCode};

use crate::decide::Search;

/// What the grants and the policy say, if they can be asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Answer {
    /// It is so.
    Yes,
    /// It is not so.
    No,
    /// Nothing was decided, through an outage or because the process is over. Allow nothing on it,
    /// and do not tell a program that a file is absent.
    Unknown,
}

impl Answer {
    /// Whether the answer is yes, unless it is unknown.
    pub fn known(self) -> Option<bool> {
        (self != Self::Unknown).then_some(self == Self::Yes)
    }

    pub(super) fn of(search: &Search<'_>) -> Self {
        search.outcome().map_or_else(Self::from, |_| Self::Yes)
    }
}

impl From<bool> for Answer {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

/// `No` for a refusal, and `Unknown` for a denial that failed closed.
impl From<&Denial> for Answer {
    fn from(denial: &Denial) -> Self {
        let is_undecided = match denial.metadata.delegation {
            // Waiting mends no other fault of a chain.
            Some(fault) => fault == DelegationFault::ResolverFailed,
            None => denial.reason.is_infrastructure() || denial.reason == ReasonCode::TurnExpired,
        };
        if is_undecided { Self::Unknown } else { Self::No }
    }
}
