//! Why a store refuses a change.

use sharedos_ports::limits::MAX_RESOLVED_GRANTS;
use sharedos_ports::{Address, GrantId, InvalidValue};

/// Why a grant was not issued.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum IssueError {
    /// The grant breaks a rule of the protocol.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    /// The id belongs to another grant, present or past.
    #[error("the grant id {0:?} has been used before; choose a new one")]
    IdTaken(GrantId),
    /// One more grant would make the subject's whole set unloadable.
    #[error(
        "{0} already holds {MAX_RESOLVED_GRANTS} grants from this issuer; revoke some before \
         issuing more"
    )]
    LimitReached(Address),
}
