//! The search for a grant that allows one request. Every decision of the kernel is made here,
//! but for the counting of uses, which has to wait on a store.

use std::collections::VecDeque;
use std::ptr;

use sharedos_ports::limits::MAX_REJECTED_GRANTS;
use sharedos_ports::{
    Address, AuthorizationRequest, Budget, Capability, CapabilityGrant, DelegationFault, Denial,
    DenialMetadata, Dependency, Extent, GrantId, HostPolicyDenial, Phase, ReasonCode,
    RejectedGrant, Rejection, Scope,
};
use smallvec::SmallVec;

use crate::authority::ResolvedAuthority;
use crate::authorizer::Capabilities;
use crate::fault::{Faults, Reported};
use crate::policy::TurnPolicy;
use crate::time::Moment;

/// When no grant allows a request, its reason is the earliest of these that some grant met with.
const PRECEDENCE: &[ReasonCode] = &[
    ReasonCode::DelegationChainUnverified,
    ReasonCode::DelegationChainInvalid,
    ReasonCode::HostPolicyDenied,
    ReasonCode::GrantExhausted,
    ReasonCode::NoMatchingGrant,
];

/// Lower is told first. Faults that stop a search outrank everything.
pub(crate) fn rank(denial: &Denial) -> Option<usize> {
    PRECEDENCE.iter().position(|reason| *reason == denial.reason)
}

/// All that a decision is made from.
#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub(crate) authority: &'a ResolvedAuthority,
    pub(crate) policy: &'a TurnPolicy,
    pub(crate) faults: &'a Faults,
    pub(crate) moment: Moment,
    /// The agent that the turn's execution is running.
    pub(crate) agent: Option<&'a Address>,
}

impl<'a> Judge<'a> {
    /// Searches until a grant allows `request`, or none can.
    pub(crate) fn search(self, request: AuthorizationRequest<'a>) -> Search<'a> {
        let mut search = Search {
            judge: self,
            request,
            unread: self.authority.authorizer.along(&request),
            last_read: None,
            bounded: VecDeque::new(),
            refusal: ReasonCode::NoMatchingGrant.into(),
            rejected: Vec::new(),
            found: None,
        };
        match self.authority.authorizer.is_ours(request.resource) {
            true => search.advance(),
            false => search.stop(ReasonCode::InvalidRequest.into()),
        }
        search
    }

    /// The budgets that one use of `grant` draws on: its own, and its ancestors'.
    pub(crate) fn budgets(self, grant: &'a CapabilityGrant) -> impl Iterator<Item = Budget> {
        let ancestors = self.authority.chains.ancestors(grant).iter().map(|parent| &**parent);
        [grant].into_iter().chain(ancestors).filter_map(|link| {
            link.constraints.max_uses.map(|max_uses| Budget { grant_id: link.id.clone(), max_uses })
        })
    }

    /// Whether a grant that matches on its own terms may be used for `request`.
    pub(crate) fn vet(
        self,
        grant: &CapabilityGrant,
        request: &AuthorizationRequest<'_>,
    ) -> Result<(), Refusal> {
        let ResolvedAuthority { authorizer, chains, .. } = self.authority;
        let chain = chains.check(grant, authorizer, self.moment);
        chain.map_err(|fault| Refusal::Grant(Rejection::Delegation, unsupported(fault)))?;
        match self.objection(&grant.id, request) {
            Ok(None) => Ok(()),
            Ok(Some(objection)) => {
                Err(Refusal::Grant(Rejection::HostPolicy, overridden(&grant.id, objection)))
            }
            Err(Reported) => Err(Refusal::All(ReasonCode::HostPolicyUnavailable.into())),
        }
    }

    /// Puts `request` to the ceiling, with everyone who has a hand in it under `grant`.
    pub(crate) fn objection(
        self,
        grant: &GrantId,
        request: &AuthorizationRequest<'_>,
    ) -> Result<Option<HostPolicyDenial>, Reported> {
        let ResolvedAuthority { authorizer, chains, .. } = self.authority;
        let delegators = chains.delegators(grant);
        let request = AuthorizationRequest { delegators, agent: self.agent, ..*request };
        self.policy.objection(grant, &request, authorizer.context(), self.faults)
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
    Denial {
        matched_grant_id: Some(grant.clone()),
        metadata: DenialMetadata { rule: objection.rule, ..DenialMetadata::default() },
        ..ReasonCode::HostPolicyDenied.into()
    }
}

pub(crate) enum Refusal {
    /// This grant will not do, but another may.
    Grant(Rejection, Denial),
    /// Nothing can be established, so the search stops.
    All(Denial),
}

/// A search that rests on a grant, and can be moved on if that grant turns out to be spent.
pub(crate) struct Search<'a> {
    judge: Judge<'a>,
    pub(crate) request: AuthorizationRequest<'a>,
    unread: Capabilities<'a>,
    last_read: Option<&'a CapabilityGrant>,
    /// Matches put aside until the unbounded ones have been tried.
    bounded: VecDeque<(&'a CapabilityGrant, &'a Capability)>,
    /// What to answer if no further grant allows the request.
    refusal: Denial,
    rejected: Vec<(&'a CapabilityGrant, Rejection)>,
    found: Option<&'a CapabilityGrant>,
}

impl<'a> Search<'a> {
    pub(crate) fn outcome(&self) -> Result<&'a CapabilityGrant, &Denial> {
        self.found.ok_or(&self.refusal)
    }

    /// Moves on from a grant that has no use left.
    pub(crate) fn skip_spent(&mut self) {
        if let Some(grant) = self.found.take() {
            self.reject(grant, Rejection::Exhausted, ReasonCode::GrantExhausted.into());
            self.advance();
        }
    }

    /// Ends the search with `denial`, whatever it had found.
    pub(crate) fn stop(&mut self, denial: Denial) {
        (self.found, self.refusal) = (None, denial);
    }

    fn advance(&mut self) {
        while let Some((grant, capability)) = self.next_match() {
            match self.judge.vet(grant, &self.shown(capability)) {
                Ok(()) => return self.found = Some(grant),
                Err(Refusal::Grant(rejection, denial)) => self.reject(grant, rejection, denial),
                Err(Refusal::All(denial)) => return self.stop(denial),
            }
        }
    }

    /// Unbounded grants come first, so that a one-time approval is not spent where a standing
    /// grant serves.
    fn next_match(&mut self) -> Option<(&'a CapabilityGrant, &'a Capability)> {
        let Judge { authority, moment, .. } = self.judge;
        for (grant, capability) in self.unread.by_ref() {
            if authority.authorizer.test(grant, capability, &self.request, moment).is_err() {
                continue;
            }
            // At discovery each capability has an overlap of its own for the ceiling to judge.
            let again = self.last_read.replace(grant).is_some_and(|last| last.id == grant.id);
            if again && !matches!(self.request.phase, Phase::Discovery) {
                continue;
            }
            match self.judge.budgets(grant).next() {
                None => return Some((grant, capability)),
                Some(_) => self.bounded.push_back((grant, capability)),
            }
        }
        self.bounded.pop_front()
    }

    /// What the ceiling is shown: the request or, at discovery, its overlap with `capability`.
    fn shown(&self, capability: &'a Capability) -> AuthorizationRequest<'a> {
        let request = self.request;
        let Phase::Discovery = request.phase else { return request };
        let deeper = capability.resource.path.len() > request.resource.path.len();
        let resource = if deeper { &capability.resource } else { request.resource };
        AuthorizationRequest { resource, extent: discovery_extent(capability.scope), ..request }
    }

    fn reject(&mut self, grant: &'a CapabilityGrant, reason: Rejection, denial: Denial) {
        let again = self.rejected.iter().any(|(known, _)| ptr::eq(*known, grant));
        if !again && self.rejected.len() < MAX_REJECTED_GRANTS {
            self.rejected.push((grant, reason));
        }
        if rank(&denial) < rank(&self.refusal) {
            self.refusal = denial;
        }
    }

    /// The grants that came closest, nearest first. Worked out only when someone asks.
    pub(crate) fn near_misses(&self) -> Vec<RejectedGrant> {
        let Judge { authority: ResolvedAuthority { authorizer, .. }, moment, .. } = self.judge;
        let on_path = authorizer.along(&self.request).filter_map(|(grant, capability)| {
            Some((grant, authorizer.test(grant, capability, &self.request, moment).err()?))
        });
        // A search that ran to its end has met every grant on the path, so the rest lie off it.
        let ended = rank(&self.refusal).is_some();
        let rest = authorizer.offering(&self.request).take_while(|_| ended);
        let off_path = rest.map(|grant| (grant, Rejection::Path));

        // Grants are told apart by address, which is far cheaper than by id.
        let mut seen = SmallVec::<[_; MAX_REJECTED_GRANTS]>::new();
        let mut misses = Vec::with_capacity(MAX_REJECTED_GRANTS);
        for (grant, reason) in self.rejected.iter().copied().chain(on_path).chain(off_path) {
            if !seen.contains(&ptr::from_ref(grant)) {
                seen.push(ptr::from_ref(grant));
                misses.push(RejectedGrant { grant_id: grant.id.clone(), reason });
            }
            if misses.len() == MAX_REJECTED_GRANTS {
                break;
            }
        }
        misses
    }
}

/// How a capability's scope is put to the ceiling at discovery.
pub(crate) fn discovery_extent(scope: Scope) -> Extent {
    match scope {
        Scope::Exact => Extent::Exact,
        Scope::Descendants => Extent::EachEntry,
    }
}
