//! The search for a grant that allows one request. Every decision of the kernel is made here,
//! but for the counting of uses.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::ptr;
use std::sync::OnceLock;

use sharedos_ports::limits::MAX_REJECTED_GRANTS;
use sharedos_ports::{
    AuthorizationRequest, Capability, CapabilityGrant, Denial, Digest, GrantId, Phase, ReasonCode,
    RejectedGrant, Rejection, Timestamp,
};
use smallvec::SmallVec;

use super::allowance::Match;
use super::decider::{Decider, Unusable};
use super::matching::{candidates, check_call, check_match, discovery_extent};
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

/// Of two refusals of one request, whether `this` leaves more hope than `other`.
fn is_more_hopeful(this: &Denial, other: &Denial) -> bool {
    let rules_to_lift = |denial: &Denial| NonZeroUsize::new(denial.metadata.ask.len());
    let is_sooner = match (this.metadata.frees_at, other.metadata.frees_at) {
        (Some(this), Some(other)) => this < other,
        (this, _) => this.is_some(),
    };
    let is_easier = match (rules_to_lift(this), rules_to_lift(other)) {
        (Some(this), Some(other)) => this < other,
        (this, _) => this.is_some(),
    };
    is_sooner || is_easier
}

/// Where a match stands in the order of trying. Lower is first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    has_view: bool,
    /// An approval is not spent where a standing grant serves.
    is_scarce: bool,
    seems_spent: bool,
}

/// A search that rests on a grant, and can be moved on if that grant turns out to be spent.
pub(crate) struct Search<'a> {
    decider: Decider<'a>,
    pub(crate) request: AuthorizationRequest<'a>,
    unread: Capabilities<'a>,
    last_read: Option<Match<'a>>,
    /// Matches put aside until the plain ones have been tried, in the order to try them.
    put_aside: VecDeque<(Priority, Match<'a>)>,
    /// Of the call, once a grant has asked for it.
    digest: OnceLock<Option<Digest>>,
    /// What to answer if no further grant allows the request.
    refusal: Denial,
    rejected: Vec<(&'a CapabilityGrant, Rejection)>,
    found: Option<Match<'a>>,
    takes_views: bool,
}

impl<'a> Search<'a> {
    /// Searches until a grant allows `request`, or none can.
    pub(crate) fn run(decider: Decider<'a>, request: AuthorizationRequest<'a>) -> Self {
        let mut search = Self {
            decider,
            request,
            unread: candidates(decider.authority, &request),
            last_read: None,
            put_aside: VecDeque::new(),
            digest: OnceLock::new(),
            refusal: ReasonCode::NoMatchingGrant.into(),
            rejected: Vec::new(),
            found: None,
            takes_views: true,
        };
        match decider.authority.is_ours(request.resource) {
            true => search.advance(),
            false => search.stop(ReasonCode::InvalidRequest.into()),
        }
        search
    }

    /// As [`run`](Self::run), passing over any grant that draws on a budget without `has_room`.
    pub(crate) fn run_within(
        decider: Decider<'a>,
        request: AuthorizationRequest<'a>,
        has_room: impl Fn(&GrantId) -> bool,
    ) -> Self {
        let mut search = Self::run(decider, request);
        while let Ok(grant) = search.outcome()
            && !decider.budgets(grant).all(|budget| has_room(&budget.grant_id))
        {
            search.skip_spent(None);
        }
        search
    }

    pub(crate) fn outcome(&self) -> Result<&'a CapabilityGrant, &Denial> {
        self.found.map(Match::grant).ok_or(&self.refusal)
    }

    pub(crate) fn found(&self) -> Option<Match<'a>> {
        self.found
    }

    /// Moves on from a grant that has too little left, and will have enough at `frees_at`.
    pub(crate) fn skip_spent(&mut self, frees_at: Option<Timestamp>) {
        if let Some(spent) = self.found.take() {
            let mut denial = Denial::from(ReasonCode::GrantExhausted);
            denial.metadata.frees_at = frees_at;
            self.reject(spent.grant(), Rejection::Exhausted, denial);
            self.advance();
        }
    }

    /// Moves from a bounded grant to `approval`, if that allows the request too.
    pub(super) fn prefer(&mut self, approval: &'a CapabilityGrant) {
        let is_it = |(_, matched): &(Priority, Match<'_>)| ptr::eq(matched.grant(), approval);
        let position = self.put_aside.iter().position(is_it);
        if let Some(found) = self.found.filter(|found| self.decider.is_bounded(found.grant()))
            && let Some(preferred) = position.and_then(|at| self.put_aside.remove(at))
        {
            self.put_aside.push_front((self.priority_of(found), found));
            self.put_aside.push_front(preferred);
            self.found = None;
            self.advance();
        }
    }

    /// Takes no match that has a view, now or when the search moves on. At discovery those are
    /// let be, since they come in any order.
    pub(crate) fn without_views(mut self) -> Self {
        self.takes_views = matches!(self.request.phase, Phase::Discovery);
        self.found = self.found.filter(|found| self.takes(*found));
        self
    }

    /// Matches with a view come last, so no other is left when one of them is not taken.
    fn takes(&self, matched: Match<'a>) -> bool {
        self.takes_views || matched.capability.view.is_none()
    }

    /// Ends the search with `denial`, whatever it had found.
    pub(crate) fn stop(&mut self, denial: Denial) {
        self.found = None;
        self.refusal = denial;
    }

    fn advance(&mut self) {
        while let Some(matched) = self.next_match() {
            match self.decider.check_usable(matched, &self.shown(matched.capability)) {
                Ok(()) => {
                    self.found = self.takes(matched).then_some(matched);
                    return;
                }
                Err(Unusable::ThisGrant(rejection, mut denial)) => {
                    // A new approval would rest on the covering grant, and is asked for there.
                    if matched.approval.is_some() {
                        denial.metadata.ask.clear();
                    }
                    self.reject(matched.grant(), rejection, denial);
                }
                Err(Unusable::AnyGrant(denial)) => return self.stop(denial),
            }
        }
    }

    fn next_match(&mut self) -> Option<Match<'a>> {
        let Decider { authority, moment, .. } = self.decider;
        while let Some((grant, capability)) = self.unread.next() {
            if check_match(authority, (grant, capability), &self.request, moment).is_err() {
                continue;
            }
            // At discovery each capability has an overlap of its own for the ceiling to judge.
            let matched = Match::plain(grant, capability);
            let was_tried = self.last_read.is_some_and(|last| {
                let shows_more = last.capability.view.is_some() && capability.view.is_none();
                ptr::eq(last.covering, grant) && !shows_more
            });
            let is_discovery = matches!(self.request.phase, Phase::Discovery);
            if was_tried && !is_discovery {
                continue;
            }
            self.last_read = Some(matched);
            if let Err(rejection) = self.check_call(grant) {
                self.reject(grant, rejection, ReasonCode::NoMatchingGrant.into());
            } else if let Some(supports) = &grant.constraints.rests_on {
                self.put_approval_aside(grant, supports);
            } else {
                let priority = self.priority_of(matched);
                // Discovery spends nothing and shows nothing, so any match is as good as another.
                if is_discovery || priority == Priority::default() {
                    return Some(matched);
                }
                self.put_aside(priority, matched);
            }
        }
        self.put_aside.pop_front().map(|(_, matched)| matched)
    }

    fn priority_of(&self, matched: Match<'a>) -> Priority {
        let is_scarce = matched.approval.is_some() || self.decider.is_bounded(matched.covering);
        Priority {
            has_view: matched.capability.view.is_some(),
            is_scarce,
            seems_spent: is_scarce && self.decider.authority.seems_spent(matched.grant()),
        }
    }

    fn put_aside(&mut self, priority: Priority, matched: Match<'a>) {
        let at = self.put_aside.partition_point(|(other, _)| *other <= priority);
        self.put_aside.insert(at, (priority, matched));
    }

    fn check_call(&self, grant: &'a CapabilityGrant) -> Result<(), Rejection> {
        check_call(self.decider.family(grant), &self.request, &self.digest)
    }

    /// An approval matches only together with one of its `supports` that covers the request itself.
    fn put_approval_aside(&mut self, approval: &'a CapabilityGrant, supports: &[GrantId]) {
        let Decider { authority, moment, .. } = self.decider;
        let before = self.put_aside.len();
        for (covering, capability) in candidates(authority, &self.request) {
            if supports.contains(&covering.id)
                && covering.constraints.rests_on.is_none()
                && check_match(authority, (covering, capability), &self.request, moment).is_ok()
                && self.check_call(covering).is_ok()
            {
                let matched = Match { covering, capability, approval: Some(approval) };
                self.put_aside(self.priority_of(matched), matched);
            }
        }
        if self.put_aside.len() == before {
            self.reject(approval, Rejection::Unsupported, ReasonCode::NoMatchingGrant.into());
        }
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
        let is_told_first = match rank(&denial).cmp(&rank(&self.refusal)) {
            Ordering::Less => true,
            Ordering::Equal => is_more_hopeful(&denial, &self.refusal),
            Ordering::Greater => false,
        };
        if is_told_first {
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
