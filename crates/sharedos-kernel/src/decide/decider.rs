//! What a decision is made from, and the tests that a grant faces once it has matched.

use sharedos_ports::{
    Address, AuthorizationRequest, Budget, CapabilityGrant, DelegationFault, Denial, Dependency,
    GrantId, HostPolicyDenial, ReasonCode, Rejection, UsageStore,
};

use super::ceiling::TurnPolicy;
use crate::authority::{Moment, ResolvedAuthority, check_terms};
use crate::fault::{Faults, Reported};

/// All that a decision is made from.
#[derive(Clone, Copy)]
pub(crate) struct Decider<'a> {
    pub(crate) authority: &'a ResolvedAuthority,
    pub(crate) policy: &'a TurnPolicy,
    pub(crate) usage: Option<&'a dyn UsageStore>,
    pub(crate) faults: &'a Faults,
    pub(crate) moment: Moment,
    /// The agent that the turn's execution is running.
    pub(crate) agent: Option<&'a Address>,
}

/// Why a grant that matches cannot be used.
pub(super) enum Unusable {
    /// This grant will not do, but another may.
    ThisGrant(Rejection, Denial),
    /// Nothing can be established, so the search stops.
    AnyGrant(Denial),
}

impl<'a> Decider<'a> {
    /// Whether `grant` is within its window and serves the context's purpose.
    pub(crate) fn is_in_force(self, grant: &CapabilityGrant) -> bool {
        check_terms(grant, &self.authority.context().purpose, self.moment).is_ok()
    }

    /// Whether the ancestors of a held grant support it at this moment.
    pub(crate) fn check_chain(self, grant: &CapabilityGrant) -> Result<(), DelegationFault> {
        let chain = self.authority.chain(&grant.id);
        if !chain.ancestors.iter().all(|ancestor| self.is_in_force(ancestor)) {
            return Err(DelegationFault::ParentInactive);
        }
        chain.fault.map_or(Ok(()), Err)
    }

    /// Puts `request` to the ceiling, with everyone who has a hand in it under `grant`.
    pub(crate) fn objection(
        self,
        grant: &GrantId,
        request: &AuthorizationRequest<'_>,
    ) -> Result<Option<HostPolicyDenial>, Reported> {
        let mut request = *request;
        request.delegators = &self.authority.chain(grant).holders;
        request.agent = self.agent;
        self.policy.objection(grant, &request, self.authority.context(), self.faults)
    }

    /// Checks the chain of a grant that matches `request`, and then asks the ceiling.
    pub(super) fn check_usable(
        self,
        grant: &CapabilityGrant,
        request: &AuthorizationRequest<'_>,
    ) -> Result<(), Unusable> {
        if let Err(fault) = self.check_chain(grant) {
            return Err(Unusable::ThisGrant(Rejection::Delegation, unsupported(fault)));
        }
        match self.objection(&grant.id, request) {
            Ok(None) => Ok(()),
            Ok(Some(objection)) => {
                Err(Unusable::ThisGrant(Rejection::HostPolicy, overridden(&grant.id, objection)))
            }
            Err(Reported) => Err(Unusable::AnyGrant(ReasonCode::HostPolicyUnavailable.into())),
        }
    }

    /// The budgets that one use of `grant` draws on: its own, and its ancestors'.
    pub(crate) fn budgets(self, grant: &'a CapabilityGrant) -> impl Iterator<Item = Budget> {
        self.authority.chain(&grant.id).family(grant).filter_map(|member| {
            let max_uses = member.constraints.max_uses?;
            Some(Budget { grant_id: member.id.clone(), max_uses })
        })
    }

    /// Whether a use of `grant` has to be charged.
    pub(crate) fn is_bounded(self, grant: &'a CapabilityGrant) -> bool {
        self.budgets(grant).next().is_some()
    }
}

/// The denial for a grant whose chain does not hold.
fn unsupported(fault: DelegationFault) -> Denial {
    let mut denial = Denial::from(fault.reason());
    denial.metadata.delegation = Some(fault);
    if fault == DelegationFault::ResolverUnavailable {
        denial.metadata.missing_dependency = Some(Dependency::DelegationResolver);
    }
    denial
}

/// The denial for a grant that the ceiling overrode.
pub(crate) fn overridden(grant: &GrantId, objection: HostPolicyDenial) -> Denial {
    let mut denial = Denial::from(ReasonCode::HostPolicyDenied);
    denial.matched_grant_id = Some(grant.clone());
    denial.metadata.rule = objection.rule;
    denial
}
