//! How stored grants stand, for a host that lists them.

use std::sync::Arc;

use sharedos_ports::{
    Address, Amount, CapabilityGrant, DelegationFault, GrantId, Rejection, Spending, Timestamp,
};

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
    /// The least amount that it or any ancestor has left, if one of them has a `maxAmount`.
    pub amount_left: Option<Amount>,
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

    /// How `grant` stands at the time `at`, over the resources of `owner`. `spent` gives what
    /// a grant has spent. Purposes and a start in the future play no part.
    pub fn standing(
        &self,
        grant: &CapabilityGrant,
        owner: &Address,
        at: Timestamp,
        spent: impl Fn(&GrantId) -> Spending,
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
        let mut uses_left = Vec::new();
        let mut amounts_left = Vec::new();
        for budget in chain.family(grant).filter_map(CapabilityGrant::budget) {
            let used = spent(&budget.grant_id).within(&budget, at);
            uses_left.extend(budget.max_uses.map(|most| most.get().saturating_sub(used.uses)));
            amounts_left.extend(budget.max_amount.map(|most| most.saturating_sub(used.amount)));
        }
        Standing {
            lapse,
            uses_left: uses_left.into_iter().min(),
            amount_left: amounts_left.into_iter().min(),
        }
    }
}
