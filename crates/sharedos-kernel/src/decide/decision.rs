//! One decision over all of an operation's requirements, including the uses that it would spend.

use std::sync::Arc;

use sharedos_ports::{
    AuthorizationRequest, Budget, CapabilityGrant, CapabilityRequest, Charge, Denial, GrantId,
    Phase, ReasonCode, Requirement,
};

use super::budgets::{UsesLeft, distinct};
use super::decider::Decider;
use super::search::{Search, rank, stops_search};
use crate::authority::request_for;

/// A search for each requirement. All of them are allowed, or the operation is not.
pub(crate) struct Decision<'a> {
    pub(crate) decider: Decider<'a>,
    pub(crate) searches: Vec<Search<'a>>,
    uses_left: UsesLeft<'a>,
}

impl<'a> Decision<'a> {
    /// Decides everything but whether the grants found have uses left.
    pub(crate) fn new(
        decider: Decider<'a>,
        requests: impl IntoIterator<Item = AuthorizationRequest<'a>>,
    ) -> Self {
        let mut searches = Vec::with_capacity(1);
        for request in requests {
            let search = searches.push_mut(Search::run(decider, request));
            if search.outcome().is_err_and(stops_search) {
                break;
            }
        }
        Self { decider, searches, uses_left: UsesLeft::new(decider) }
    }

    /// The decision that one search has made.
    pub(crate) fn of(decider: Decider<'a>, search: Search<'a>) -> Self {
        Self { decider, searches: vec![search], uses_left: UsesLeft::new(decider) }
    }

    /// Moves each search on until it rests on a grant with a use left. Charges nothing.
    pub(crate) async fn count_uses(&mut self) {
        for search in &mut self.searches {
            while let Ok(grant) = search.outcome() {
                match self.uses_left.any(grant).await {
                    Ok(true) => break,
                    Ok(false) => search.skip_spent(),
                    Err(denial) => return search.stop(denial),
                }
            }
        }
    }

    /// If every requirement is allowed, charges each bounded grant involved once, and returns
    /// those grants. A lost race empties one budget for good, so the loop ends.
    pub(crate) async fn charge(&mut self) -> Vec<GrantId> {
        loop {
            self.count_uses().await;
            let budgets = self.budgets();
            if self.denial().is_some() || budgets.is_empty() {
                return Vec::new();
            }
            match self.uses_left.spend(&budgets).await {
                Ok(Charge::Charged) => return budgets.into_iter().map(|it| it.grant_id).collect(),
                Ok(Charge::Exhausted(_)) => {}
                Err(denial) => {
                    for search in &mut self.searches {
                        search.stop(denial.clone());
                    }
                }
            }
        }
    }

    /// Whether any grant that a search rests on is bounded.
    pub(crate) fn draws_on_budgets(&self) -> bool {
        self.grants().any(|grant| self.decider.is_bounded(grant))
    }

    /// The grant that each allowed search rests on.
    pub(crate) fn grants(&self) -> impl Iterator<Item = &'a CapabilityGrant> {
        self.searches.iter().filter_map(|search| search.outcome().ok())
    }

    /// Each budget behind those grants, once.
    fn budgets(&self) -> Vec<Budget> {
        distinct(self.grants().flat_map(|grant| self.decider.budgets(grant)))
    }

    /// The search whose refusal is the operation's.
    pub(crate) fn denial(&self) -> Option<(&Search<'a>, &Denial)> {
        let refused = self.searches.iter().filter_map(|it| Some((it, it.outcome().err()?)));
        refused.min_by_key(|(_, denial)| rank(denial))
    }

    /// The authority that would meet every requirement that is not met, if the denial is one that
    /// describes it.
    pub(crate) fn lacking(&self) -> Option<Arc<CapabilityRequest>> {
        use ReasonCode::{GrantExhausted, HostPolicyDenied, NoMatchingGrant};

        let (search, denial) = self.denial()?;
        if !matches!(denial.reason, HostPolicyDenied | GrantExhausted | NoMatchingGrant)
            || matches!(search.request.phase, Phase::Discovery)
        {
            return None;
        }
        let unmet = self.searches.iter().filter(|search| search.outcome().is_err()).map(|search| {
            let AuthorizationRequest { resource, action, extent, .. } = search.request;
            Requirement::new(resource.clone(), action.clone()).with_extent(extent).to_capability()
        });
        request_for(self.decider.authority.context(), unmet, self.decider.moment.latest)
    }
}
