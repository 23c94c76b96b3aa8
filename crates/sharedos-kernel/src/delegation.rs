//! The one rule for what may be derived from a grant, applied when deriving and again at each use.

mod chain;
mod derive;

pub(crate) use chain::Chains;
pub use derive::{Delegation, DeriveError, derive_grant};
use sharedos_ports::{Address, Capability, CapabilityGrant, DelegationFault, Scope};

use crate::authorizer::lists;

/// Whether `parent` may be delegated, and `child` stays within it. `owner` stands in where a
/// capability of the child names none.
fn check_narrows(
    parent: &CapabilityGrant,
    child: &CapabilityGrant,
    owner: Option<&Address>,
) -> Result<(), DelegationFault> {
    let (outer, inner) = (&parent.constraints, &child.constraints);
    let depth = outer.delegation_depth.unwrap_or(0);
    let fits = |part| parent.capabilities.iter().any(|whole| contains(whole, part, owner));

    // A start that is left out widens nothing, because the parent's own is checked at each use.
    let starts_within = child.issued_at >= parent.issued_at
        && outer.not_before.zip(inner.not_before).is_none_or(|(outer, inner)| inner >= outer);
    let ends_within =
        outer.expires_at.is_none_or(|outer| inner.expires_at.is_some_and(|inner| inner <= outer));
    let serves_within = outer.purposes.as_ref().is_none_or(|outer| {
        inner.purposes.as_ref().is_some_and(|inner| inner.iter().all(|one| outer.contains(one)))
    });

    if depth == 0 {
        Err(DelegationFault::DelegationNotPermitted)
    } else if inner.delegation_depth.unwrap_or(0) >= depth {
        Err(DelegationFault::DelegationDepthExceeded)
    } else if !child.capabilities.iter().all(fits) {
        Err(DelegationFault::CapabilityWidened)
    } else if !(starts_within && ends_within && serves_within) {
        Err(DelegationFault::ConstraintsWidened)
    } else {
        Ok(())
    }
}

/// Whether `whole` allows all that `part` does.
fn contains(whole: &Capability, part: &Capability, owner: Option<&Address>) -> bool {
    let (outer, inner) = (&whole.resource, &part.resource);
    outer.namespace == inner.namespace
        && outer.owner.as_ref().is_none_or(|named| inner.owner.as_ref().or(owner) == Some(named))
        && match whole.scope {
            Scope::Exact => part.scope == Scope::Exact && inner.path == outer.path,
            Scope::Descendants => inner.path.starts_with(&outer.path),
        }
        && part.actions.iter().all(|action| lists(whole, action))
}
