//! The search for a grant that allows one request. Every decision of the kernel is made here,
//! but for the counting of uses.

use std::collections::VecDeque;
use std::ptr;

use sharedos_ports::limits::MAX_REJECTED_GRANTS;
use sharedos_ports::{
    AuthorizationRequest, Capability, CapabilityGrant, Denial, Phase, ReasonCode, RejectedGrant,
    Rejection,
};
use smallvec::SmallVec;

use super::decider::{Decider, Unusable};
use super::matching::{candidates, check_match, discovery_extent};
use crate::authority::{Capabilities, lists};

/// When no grant allows a request, its reason is the earliest of these that some grant met with.
const PRECEDENCE: &[ReasonCode] = &[
    ReasonCode::DelegationChainUnverified,
    ReasonCode::DelegationChainInvalid,
    ReasonCode::HostPolicyDenied,
    ReasonCode::GrantExhausted,
    ReasonCode::NoMatchingGrant,
];

/// Lower is told first. Faults that stop a search outrank everything.
pub(super) fn rank(denial: &Denial) -> Option<usize> {
    PRECEDENCE.iter().position(|reason| *reason == denial.reason)
}

/// Whether `denial` would be the same for every grant, so that there is no point in going on.
pub(crate) fn stops_search(denial: &Denial) -> bool {
    rank(denial).is_none()
}

/// A search that rests on a grant, and can be moved on if that grant turns out to be spent.
pub(crate) struct Search<'a> {
    decider: Decider<'a>,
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
    /// Searches until a grant allows `request`, or none can.
    pub(crate) fn run(decider: Decider<'a>, request: AuthorizationRequest<'a>) -> Self {
        let mut search = Self {
            decider,
            request,
            unread: candidates(decider.authority, &request),
            last_read: None,
            bounded: VecDeque::new(),
            refusal: ReasonCode::NoMatchingGrant.into(),
            rejected: Vec::new(),
            found: None,
        };
        match decider.authority.is_ours(request.resource) {
            true => search.advance(),
            false => search.stop(ReasonCode::InvalidRequest.into()),
        }
        search
    }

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
        self.found = None;
        self.refusal = denial;
    }

    fn advance(&mut self) {
        while let Some((grant, capability)) = self.next_match() {
            match self.decider.check_usable(grant, &self.shown(capability)) {
                Ok(()) => {
                    self.found = Some(grant);
                    return;
                }
                Err(Unusable::ThisGrant(rejection, denial)) => {
                    self.reject(grant, rejection, denial)
                }
                Err(Unusable::AnyGrant(denial)) => return self.stop(denial),
            }
        }
    }

    /// Unbounded grants come first, so that a one-time approval is not spent where a standing
    /// grant serves.
    fn next_match(&mut self) -> Option<(&'a CapabilityGrant, &'a Capability)> {
        let Decider { authority, moment, .. } = self.decider;
        for (grant, capability) in self.unread.by_ref() {
            if check_match(authority, (grant, capability), &self.request, moment).is_err() {
                continue;
            }
            // At discovery each capability has an overlap of its own for the ceiling to judge.
            let was_tried = self.last_read.is_some_and(|last| ptr::eq(last, grant));
            if was_tried && !matches!(self.request.phase, Phase::Discovery) {
                continue;
            }
            self.last_read = Some(grant);
            if !self.decider.is_bounded(grant) {
                return Some((grant, capability));
            }
            self.bounded.push_back((grant, capability));
        }
        self.bounded.pop_front()
    }

    /// What the ceiling is shown: the request or, at discovery, its overlap with `capability`.
    fn shown(&self, capability: &'a Capability) -> AuthorizationRequest<'a> {
        let mut request = self.request;
        if matches!(request.phase, Phase::Discovery) {
            request.extent = discovery_extent(capability.scope);
            if capability.resource.path.len() > request.resource.path.len() {
                request.resource = &capability.resource;
            }
        }
        request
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
        let Decider { authority, moment, .. } = self.decider;
        let request = &self.request;
        let on_path = candidates(authority, request).filter_map(|candidate| {
            let rejection = check_match(authority, candidate, request, moment).err()?;
            Some((candidate.0, rejection))
        });
        // A search that ran to its end has met every grant on the path, so the rest lie off it.
        let ran_to_its_end = !stops_search(&self.refusal);
        let off_path = authority
            .along(&request.resource.namespace, &[], true)
            .take_while(|_| ran_to_its_end)
            .filter(|(_, capability)| lists(capability, request.action))
            .map(|(grant, _)| (grant, Rejection::Path));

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
