//! One decision over all of an operation's requirements, including the uses that it would spend.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sharedos_ports::{
    AuthorizationRequest, Budget, CapabilityGrant, CapabilityRequest, Charge, Denial, Dependency,
    GrantId, Phase, ReasonCode, Requirement, UsageStore,
};

use crate::fault::ProviderKind;
use crate::search::{Judge, Search, rank};

/// Which bounded grants have a use left, as far as one decision has learnt.
pub(crate) struct Uses<'a> {
    judge: Judge<'a>,
    store: Option<&'a dyn UsageStore>,
    has_left: HashMap<GrantId, bool>,
}

impl<'a> Uses<'a> {
    pub(crate) fn new(judge: Judge<'a>, store: Option<&'a dyn UsageStore>) -> Self {
        Self { judge, store, has_left: HashMap::default() }
    }

    /// Whether every budget behind `grant` has a use left. Each is read at most once.
    pub(crate) async fn remain(&mut self, grant: &'a CapabilityGrant) -> Result<bool, Denial> {
        let unread = |budget: &Budget| !self.has_left.contains_key(&budget.grant_id);
        let budgets: Vec<_> = self.judge.budgets(grant).filter(unread).collect();
        if !budgets.is_empty() {
            let (store, ids) = (self.store()?, ids(&budgets));
            let namespace = &self.judge.authority.authorizer.context().namespace_id;
            let counts = self.judge.faults.ask(ProviderKind::Usage, || async {
                let counts = store.used(namespace, &ids).await?;
                let whole = counts.len() == ids.len();
                whole.then_some(counts).ok_or_else(|| "expected one count for each grant".into())
            });
            let counts = Box::pin(counts).await.map_err(|_| ReasonCode::UsageStoreUnavailable)?;
            for (budget, used) in budgets.into_iter().zip(counts) {
                self.has_left.insert(budget.grant_id, used < budget.max_uses.get());
            }
        }
        Ok(self.judge.budgets(grant).all(|b| self.has_left.get(&b.grant_id) == Some(&true)))
    }

    /// Spends one use of each budget, or learns which one another caller has just emptied.
    async fn spend(&mut self, budgets: &[Budget]) -> Result<bool, Denial> {
        let store = self.store()?;
        let namespace = &self.judge.authority.authorizer.context().namespace_id;
        let charge = self.judge.faults.ask(ProviderKind::Usage, || async {
            match store.charge(namespace, budgets).await? {
                Charge::Exhausted(id) if budgets.iter().all(|budget| budget.grant_id != id) => {
                    Err(format!("grant {id:?} was reported exhausted but not charged").into())
                }
                charge => Ok(charge),
            }
        });
        let Charge::Exhausted(id) = charge.await.map_err(|_| ReasonCode::UsageStoreUnavailable)?
        else {
            return Ok(true);
        };
        self.has_left.insert(id, false);
        Ok(false)
    }

    fn store(&self) -> Result<&'a dyn UsageStore, Denial> {
        self.store.ok_or_else(|| {
            let mut denial = Denial::from(ReasonCode::UsageStoreUnavailable);
            denial.metadata.missing_dependency = Some(Dependency::UsageStore);
            denial
        })
    }
}

fn ids(budgets: &[Budget]) -> Vec<GrantId> {
    budgets.iter().map(|budget| budget.grant_id.clone()).collect()
}

/// A search for each requirement. All of them are allowed, or the operation is not.
pub(crate) struct Decision<'a> {
    pub(crate) judge: Judge<'a>,
    pub(crate) searches: Vec<Search<'a>>,
    uses: Uses<'a>,
}

impl<'a> Decision<'a> {
    /// Decides everything but whether the grants found have uses left.
    pub(crate) fn new(
        judge: Judge<'a>,
        store: Option<&'a dyn UsageStore>,
        requests: impl IntoIterator<Item = AuthorizationRequest<'a>>,
    ) -> Self {
        let mut searches = Vec::with_capacity(1);
        for request in requests {
            let search = judge.search(request);
            let stopped = search.outcome().is_err_and(|denial| rank(denial).is_none());
            searches.push(search);
            if stopped {
                break;
            }
        }
        Self { judge, searches, uses: Uses::new(judge, store) }
    }

    /// Moves each search on until it rests on a grant with a use left. Charges nothing.
    pub(crate) async fn count_uses(&mut self) {
        for search in &mut self.searches {
            while let Ok(grant) = search.outcome() {
                match self.uses.remain(grant).await {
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
        while self.denial().is_none() && self.budgets().next().is_some() {
            self.count_uses().await;
            if self.denial().is_some() {
                break;
            }
            let mut seen = HashSet::default();
            let budgets: Vec<_> =
                self.budgets().filter(|budget| seen.insert(budget.grant_id.clone())).collect();
            match Box::pin(self.uses.spend(&budgets)).await {
                Ok(true) => return ids(&budgets),
                Ok(false) => {}
                Err(denial) => self.searches.iter_mut().for_each(|s| s.stop(denial.clone())),
            }
        }
        Vec::new()
    }

    fn budgets(&self) -> impl Iterator<Item = Budget> {
        let grants = self.searches.iter().filter_map(|search| search.outcome().ok());
        grants.flat_map(|grant| self.judge.budgets(grant))
    }

    /// The search whose refusal is the operation's.
    pub(crate) fn denial(&self) -> Option<(&Search<'a>, &Denial)> {
        let refused = self.searches.iter().filter_map(|s| Some((s, s.outcome().err()?)));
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
            Requirement { resource: resource.clone(), action: action.clone(), extent }
                .to_capability()
        });
        self.judge.authority.request(unmet, self.judge.moment.latest)
    }
}
