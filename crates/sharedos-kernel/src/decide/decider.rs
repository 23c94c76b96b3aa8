//! What a decision is made from, and the tests that a grant faces once it has matched.

use sharedos_ports::{
    Address, Amount, AuthorizationRequest, Budget, CapabilityGrant, DelegationFault, Denial,
    Dependency, Draw, GrantId, HostPolicyDenial, Label, ReasonCode, Rejection, UsageStore,
};

use super::allowance::{Allowance, Match};
use super::ceiling::TurnPolicy;
use super::matching::{candidates, check_match, covers};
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
    /// The session's labels, if the kernel keeps any for this policy.
    pub(crate) labels: Option<&'a [Label]>,
}

/// Why a grant that matches cannot be used.
pub(super) enum Unusable {
    /// This grant will not do, but another may.
    ThisGrant(Rejection, Denial),
    /// Nothing can be established, so the search stops.
    AnyGrant(Denial),
}

impl<'a> Decider<'a> {
    /// Whether `grant` is within its window, and serves the context's purpose and session.
    pub(crate) fn is_in_force(self, grant: &CapabilityGrant) -> bool {
        check_terms(grant, self.authority.context(), self.moment).is_ok()
    }

    /// Whether the ancestors of a held grant support it at this moment.
    pub(crate) fn check_chain(self, grant: &CapabilityGrant) -> Result<(), DelegationFault> {
        let chain = self.authority.chain(&grant.id);
        if !chain.ancestors.iter().all(|ancestor| self.is_in_force(ancestor)) {
            return Err(DelegationFault::ParentInactive);
        }
        chain.fault.map_or(Ok(()), Err)
    }

    /// Puts `request` to the ceiling.
    pub(crate) fn objection(
        self,
        allowance: &Allowance,
        request: &AuthorizationRequest<'_>,
    ) -> Result<Option<HostPolicyDenial>, Reported> {
        // A process brings what the approval of its call waives.
        let waives = [request.waives, &allowance.waives].concat();
        let mut request = self.completed(allowance, request);
        request.waives = &waives;
        self.policy.objection(&allowance.grant_id, &request, self.authority.context(), self.faults)
    }

    /// The labels that `request` raises, now that it is allowed.
    pub(crate) fn labels_of(
        self,
        allowance: &Allowance,
        request: &AuthorizationRequest<'_>,
    ) -> Result<Vec<Label>, Reported> {
        if self.labels.is_none() {
            return Ok(Vec::new());
        }
        let request = self.completed(allowance, request);
        self.policy.labels(&request, self.authority.context(), self.faults)
    }

    /// `request`, with everyone who has a hand in it, and the session's labels.
    fn completed<'r>(
        self,
        allowance: &Allowance,
        request: &AuthorizationRequest<'r>,
    ) -> AuthorizationRequest<'r>
    where
        'a: 'r,
    {
        let mut request = *request;
        request.delegators = &self.authority.chain(allowance.covered_by()).holders;
        request.agent = self.agent;
        request.labels = self.labels;
        request
    }

    /// Checks the chain of a grant that matches `request`, and then asks the ceiling.
    pub(super) fn check_usable(
        self,
        matched: Match<'_>,
        request: &AuthorizationRequest<'_>,
    ) -> Result<(), Unusable> {
        let chain = self.check_chain(matched.covering);
        if let Err(fault) = chain.and_then(|()| self.check_ancestors(matched.covering, request)) {
            return Err(Unusable::ThisGrant(Rejection::Delegation, unsupported(fault)));
        }
        match self.objection(&matched.allowance(), request) {
            Ok(None) => Ok(()),
            Ok(Some(objection)) => {
                let denial = overridden(&matched.grant().id, objection);
                Err(Unusable::ThisGrant(Rejection::HostPolicy, denial))
            }
            Err(Reported) => Err(Unusable::AnyGrant(ReasonCode::HostPolicyUnavailable.into())),
        }
    }

    /// A grant may be derived from one for a wider action, which does not meet every requirement
    /// that the narrower one does.
    fn check_ancestors(
        self,
        grant: &CapabilityGrant,
        request: &AuthorizationRequest<'_>,
    ) -> Result<(), DelegationFault> {
        let meets = |it: &CapabilityGrant| it.capabilities.iter().any(|it| covers(it, request));
        if request.readings.is_empty()
            || self.authority.chain(&grant.id).ancestors.iter().all(|it| meets(it))
        {
            Ok(())
        } else {
            Err(DelegationFault::CapabilityWidened)
        }
    }

    /// The grants in force that cover `request`, whatever the policy and their limits say.
    pub(crate) fn covering(
        self,
        request: AuthorizationRequest<'a>,
    ) -> impl Iterator<Item = &'a CapabilityGrant> {
        let is_match =
            move |it: &_| check_match(self.authority, *it, &request, self.moment).is_ok();
        let grants = candidates(self.authority, &request).filter(is_match).map(|(grant, _)| grant);
        grants.filter(move |grant| self.check_chain(grant).is_ok())
    }

    /// Whether a decision can depend on a call's arguments.
    pub(crate) fn reads_arguments(self) -> bool {
        self.policy.reads_arguments(self.faults)
            || self.authority.grants().iter().any(|grant| self.tests_arguments(grant))
    }

    /// Whether `grant`, or an ancestor, holds only for some arguments.
    pub(crate) fn tests_arguments(self, grant: &'a CapabilityGrant) -> bool {
        self.family(grant)
            .any(|it| it.constraints.arguments.is_some() || it.constraints.call.is_some())
    }

    /// `grant` and its ancestors.
    pub(crate) fn family(
        self,
        grant: &'a CapabilityGrant,
    ) -> impl Iterator<Item = &'a CapabilityGrant> {
        self.authority.chain(&grant.id).family(grant)
    }

    /// The budgets that one use of `grant` draws on: its own, and its ancestors'.
    pub(crate) fn budgets(self, grant: &'a CapabilityGrant) -> impl Iterator<Item = Budget> {
        self.family(grant).filter_map(CapabilityGrant::budget)
    }

    /// Whether a use of `grant` has to be charged.
    pub(crate) fn is_bounded(self, grant: &'a CapabilityGrant) -> bool {
        self.budgets(grant).next().is_some()
    }

    /// One use of `budget` at this moment, and `amount` if it counts amounts.
    pub(crate) fn draw(self, budget: Budget, amount: Amount) -> Draw {
        let amount = if budget.max_amount.is_some() { amount } else { Amount::ZERO };
        Draw { budget, amount, at: self.moment.clock }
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
    denial.metadata.ask = objection.ask;
    denial.metadata.after = objection.after;
    denial
}
