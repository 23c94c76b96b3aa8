//! How stored grants stand, for a host that lists them.

use std::sync::Arc;

use sharedos_ports::{Address, CapabilityGrant, DelegationFault, GrantId, Rejection, Timestamp};

use super::chain::{Ancestors, ChainFollower};
use super::terms::check_not_ended;

/// Some grants, among which to look for the ancestors of each.
///
/// It judges a chain by the same code as a turn does, but it loads nothing and authorizes nothing.
#[derive(Debug)]
pub struct Lineages(Ancestors);

/// Whether a grant can ever be used again, and how often.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// Why it allows nothing any more.
    pub lapse: Option<Lapse>,
    /// The fewest uses that it or any ancestor has left, if one of them is bounded.
    pub uses_left: Option<u64>,
}

/// Why a grant allows nothing any more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lapse {
    /// It was revoked.
    Revoked,
    /// It has expired.
    Expired,
    /// An ancestor has ended, is missing or does not support it.
    Delegation(DelegationFault),
}

impl Lineages {
    /// Takes the grants of one tenant, ended ones included.
    pub fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        Self(grants.into_iter().map(|grant| (grant.id.clone(), Ok(Arc::new(grant)))).collect())
    }

    /// How `grant` stands at the time `at`, over the resources of `owner`. `spent` gives the uses
    /// of a grant so far. Purposes and a start in the future play no part.
    pub fn standing(
        &self,
        grant: &CapabilityGrant,
        owner: &Address,
        at: Timestamp,
        spent: impl Fn(&GrantId) -> u64,
    ) -> Standing {
        let chain = ChainFollower::new(&self.0, owner).follow(grant);
        let has_ended = |ancestor: &Arc<CapabilityGrant>| check_not_ended(ancestor, at).is_err();
        let lapse = match check_not_ended(grant, at) {
            Err(Rejection::Revoked) => Some(Lapse::Revoked),
            Err(_) => Some(Lapse::Expired),
            Ok(()) if chain.ancestors.iter().any(has_ended) => {
                Some(Lapse::Delegation(DelegationFault::ParentInactive))
            }
            Ok(()) => chain.fault.map(Lapse::Delegation),
        };
        let left = |member: &CapabilityGrant| {
            Some(member.constraints.max_uses?.get().saturating_sub(spent(&member.id)))
        };
        Standing { lapse, uses_left: chain.family(grant).filter_map(left).min() }
    }
}
