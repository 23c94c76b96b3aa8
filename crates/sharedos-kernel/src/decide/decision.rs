//! One decision over all of an operation's requirements, including the uses that it would spend.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use sharedos_ports::{
    Amount, AuthorizationRequest, Budget, Capability, CapabilityGrant, CapabilityRequest, Charge,
    Denial, Draw, GrantId, Label, Phase, ReasonCode, Requirement, ResourceRef, Timestamp, Waiver,
};

use super::allowance::{Allowance, Match};
use super::budgets::{Balances, MANY_SPENT};
use super::decider::Decider;
use super::search::{Search, rank, stops_search};
use crate::authority::request_for;
use crate::fault::Reported;

/// A resource, with the labels that an allowed use of it raises.
pub(crate) struct Marked<'a> {
    pub(crate) resource: &'a ResourceRef,
    pub(crate) labels: Vec<Label>,
}

/// A search for each requirement. All of them are allowed, or the operation is not.
pub(crate) struct Decision<'a> {
    pub(crate) decider: Decider<'a>,
    pub(crate) searches: Vec<Search<'a>>,
    balances: Balances<'a>,
    /// The budgets that have paid for the operation already.
    paid: Vec<GrantId>,
}

impl<'a> Decision<'a> {
    /// Decides everything but whether the grants found have enough left.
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
        prefer_approval(&mut searches);
        Self { decider, searches, balances: Balances::new(decider), paid: Vec::new() }
    }

    /// The decision that one search has made.
    pub(crate) fn of(decider: Decider<'a>, search: Search<'a>) -> Self {
        Self { decider, searches: vec![search], balances: Balances::new(decider), paid: Vec::new() }
    }

    /// For an operation that is decided again: it draws no more on these budgets.
    pub(crate) fn count_as_paid(&mut self, budgets: Vec<GrantId>) {
        self.paid = budgets;
    }

    /// Moves searches on until the grants that they rest on can pay for all of them together, and
    /// returns what that would draw. Charges nothing.
    pub(crate) async fn count_uses(&mut self) -> Vec<Draw> {
        let mut skipped = 0;
        loop {
            if skipped == MANY_SPENT {
                // If this fails, so will the read of the budget that is needed.
                drop(Box::pin(self.balances.read_all()).await);
            }
            skipped += 1;
            let draws = self.draws();
            let lacking = match self.balances.without_room(&draws).await {
                Ok(lacking) if lacking.is_empty() => return draws,
                Ok(lacking) => lacking,
                Err(denial) => {
                    self.stop_bounded(&denial);
                    return Vec::new();
                }
            };
            // One at a time, since what is left may be enough for the others.
            let decider = self.decider;
            for search in self.searches.iter_mut().rev() {
                let Ok(grant) = search.outcome() else { continue };
                let is_its_own = |draw: &&Draw| decider.budgets(grant).any(|it| it == draw.budget);
                let its_own: Vec<_> = lacking.iter().copied().filter(is_its_own).collect();
                if !its_own.is_empty() {
                    search.skip_spent(self.balances.frees_at(&its_own));
                    break;
                }
            }
            // The search may have moved from an approval that is spent to a newer one.
            prefer_approval(&mut self.searches);
        }
    }

    /// If every requirement is allowed, charges each bounded grant involved once, and returns what
    /// was drawn. A lost race rules one budget out, so the loop ends.
    pub(crate) async fn charge(&mut self) -> Vec<Draw> {
        loop {
            let draws = self.count_uses().await;
            if self.denial().is_some() || draws.is_empty() {
                return Vec::new();
            }
            match self.balances.spend(&draws).await {
                Ok(Charge::Charged) => return draws,
                Ok(Charge::Exhausted(_)) => {}
                Err(denial) => self.stop_bounded(&denial),
            }
        }
    }

    fn stop_bounded(&mut self, denial: &Denial) {
        for search in &mut self.searches {
            if search.outcome().is_ok_and(|grant| self.decider.is_bounded(grant)) {
                search.stop(denial.clone());
            }
        }
    }

    /// One draw on each budget, of the amounts of all the requirements that its family meets. A
    /// budget that meets only requirements without one, such as calling the tool, pays for the
    /// whole operation: otherwise its limit would bound nothing.
    fn draws(&self) -> Vec<Draw> {
        let mut stated = BTreeMap::<GrantId, (Budget, Vec<Amount>)>::new();
        for search in &self.searches {
            let Ok(grant) = search.outcome() else { continue };
            for budget in self.decider.budgets(grant) {
                let (_, amounts) =
                    stated.entry(budget.grant_id.clone()).or_insert((budget, vec![]));
                amounts.extend(search.request.amount);
            }
        }
        stated.retain(|id, _| !self.paid.contains(id));
        let total = self.searches.first().and_then(|search| search.request.total_amount);
        let draw = |(budget, amounts): (Budget, Vec<Amount>)| match amounts.is_empty() {
            true => self.decider.draw(budget, total.unwrap_or(Amount::UNKNOWN)),
            false => self.decider.draw(budget, amounts.into_iter().sum()),
        };
        stated.into_values().map(draw).collect()
    }

    /// Whether any grant that a search rests on is bounded.
    pub(crate) fn draws_on_budgets(&self) -> bool {
        self.grants().any(|grant| self.decider.is_bounded(grant))
    }

    /// The grant that each allowed search rests on.
    fn grants(&self) -> impl Iterator<Item = &'a CapabilityGrant> {
        self.searches.iter().filter_map(|search| search.outcome().ok())
    }

    /// What each allowed requirement is allowed under.
    pub(crate) fn allowances(&self) -> Vec<Allowance> {
        self.searches.iter().filter_map(Search::found).map(Match::allowance).collect()
    }

    /// Each allowed requirement that raises labels.
    pub(crate) fn labels(&self) -> Result<Vec<Marked<'a>>, Reported> {
        let mut marked = Vec::new();
        for search in self.searches.iter().filter(|_| self.decider.labels.is_some()) {
            let Some(found) = search.found() else { continue };
            let labels = self.decider.labels_of(&found.allowance(), &search.request)?;
            if !labels.is_empty() {
                marked.push(Marked { resource: search.request.resource, labels });
            }
        }
        Ok(marked)
    }

    fn refusals(&self) -> impl Iterator<Item = (&Search<'a>, &Denial)> {
        self.searches.iter().filter_map(|search| Some((search, search.outcome().err()?)))
    }

    /// The search whose refusal is the operation's. One that asks comes last, so an operation is
    /// said to be open to approval only when nothing else refuses it.
    pub(crate) fn denial(&self) -> Option<(&Search<'a>, &Denial)> {
        self.refusals().min_by_key(|(_, denial)| {
            // Of several spent budgets, the one to wait for is the last to free up.
            let frees_at = Reverse(denial.metadata.frees_at.unwrap_or(Timestamp::MAX));
            (asks(denial), rank(denial), frees_at)
        })
    }

    /// The grant that allows the first requirement, or the operation's denial.
    pub(crate) fn outcome(&self) -> Result<&'a GrantId, &Denial> {
        static NOTHING_ASKED: LazyLock<Denial> =
            LazyLock::new(|| ReasonCode::InvalidRequest.into());
        match self.denial() {
            Some((_, denial)) => Err(denial),
            None => self.grants().next().map(|grant| &grant.id).ok_or_else(|| &*NOTHING_ASKED),
        }
    }

    /// What an approval would have to lift, if only rules that ask refuse the operation.
    pub(crate) fn waiver(&self) -> Option<Waiver> {
        self.denial().filter(|(_, denial)| asks(denial))?;
        let mut waiver = Waiver { rules: Vec::new(), grants: Vec::new() };
        for search in &self.searches {
            if let Some(matched) = search.found() {
                waiver.grants.push(matched.covering.id.clone());
                // An earlier approval may end before this one is used.
                waiver.rules.extend_from_slice(matched.approval.map_or(&[], |it| it.waives()));
            } else if let Err(denial) = search.outcome() {
                waiver.grants.extend(denial.matched_grant_id.clone());
                waiver.rules.extend_from_slice(&denial.metadata.ask);
            }
        }
        waiver.rules.sort();
        waiver.rules.dedup();
        waiver.grants.sort();
        waiver.grants.dedup();
        Some(waiver)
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
        let unmet = self.refusals().map(|(search, _)| capability_for(&search.request));
        request_for(self.decider.authority.context(), unmet, self.decider.moment.latest)
    }
}

/// An approved call draws on no other budget, whichever of its parts the rule asked about.
fn prefer_approval(searches: &mut [Search<'_>]) {
    if let Some(approval) = searches.iter().find_map(|search| search.found()?.approval) {
        for search in searches {
            search.prefer(approval);
        }
    }
}

fn asks(denial: &Denial) -> bool {
    !denial.metadata.ask.is_empty()
}

fn capability_for(request: &AuthorizationRequest<'_>) -> Capability {
    let AuthorizationRequest { resource, action, extent, .. } = *request;
    Requirement::new(resource.clone(), action.clone()).with_extent(extent).to_capability()
}
