//! The uses of bounded grants.

use foldhash::HashMap;
use sharedos_ports::{
    Budget, CapabilityGrant, Charge, Denial, Dependency, GrantId, ReasonCode, UsageStore,
};

use super::decider::Decider;
use crate::fault::ProviderKind;

/// Each of `budgets` once, as a usage store must be given them.
pub(super) fn distinct(budgets: impl Iterator<Item = Budget>) -> Vec<Budget> {
    let mut budgets: Vec<_> = budgets.collect();
    budgets.sort_unstable_by(|a, b| a.grant_id.cmp(&b.grant_id));
    budgets.dedup_by(|a, b| a.grant_id == b.grant_id);
    budgets
}

/// Which bounded grants have a use left, as far as one decision has learnt.
pub(crate) struct UsesLeft<'a> {
    decider: Decider<'a>,
    has_left: HashMap<GrantId, bool>,
}

impl<'a> UsesLeft<'a> {
    pub(crate) fn new(decider: Decider<'a>) -> Self {
        Self { decider, has_left: HashMap::default() }
    }

    /// Whether every budget behind `grant` has a use left. Each is read at most once.
    pub(super) async fn any(&mut self, grant: &'a CapabilityGrant) -> Result<bool, Denial> {
        let is_unread = |budget: &Budget| !self.has_left.contains_key(&budget.grant_id);
        let unread: Vec<_> = self.decider.budgets(grant).filter(is_unread).collect();
        if !unread.is_empty() {
            self.read(unread).await?;
        }
        let has_left = |budget: Budget| self.has_left.get(&budget.grant_id) == Some(&true);
        Ok(self.decider.budgets(grant).all(has_left))
    }

    /// The bounded grants behind all that is held and in force which have no use left.
    pub(crate) async fn spent(mut self) -> Result<Vec<GrantId>, Denial> {
        let decider = self.decider;
        let in_force = decider.authority.grants().iter().filter(|it| decider.is_in_force(it));
        let budgets = distinct(in_force.flat_map(|grant| decider.budgets(grant)));
        if decider.usage.is_none() {
            return Ok(budgets.into_iter().map(|budget| budget.grant_id).collect());
        }
        if !budgets.is_empty() {
            self.read(budgets).await?;
        }
        Ok(self.has_left.into_iter().filter(|(_, has_left)| !has_left).map(|(id, _)| id).collect())
    }

    async fn read(&mut self, budgets: Vec<Budget>) -> Result<(), Denial> {
        let store = self.store()?;
        let ids: Vec<_> = budgets.iter().map(|budget| budget.grant_id.clone()).collect();
        let namespace = &self.decider.authority.context().namespace_id;
        let counts = self.decider.faults.ask(ProviderKind::Usage, || async {
            let counts = store.used(namespace, &ids).await?;
            if counts.len() != ids.len() {
                return Err("expected one count for each grant".into());
            }
            Ok(counts)
        });
        let counts = counts.await.map_err(|_| ReasonCode::UsageStoreUnavailable)?;
        for (budget, used) in budgets.into_iter().zip(counts) {
            self.has_left.insert(budget.grant_id, used < budget.max_uses.get());
        }
        Ok(())
    }

    /// Spends one use of each budget, or learns which one another caller has just emptied.
    pub(crate) async fn spend(&mut self, budgets: &[Budget]) -> Result<Charge, Denial> {
        let store = self.store()?;
        let namespace = &self.decider.authority.context().namespace_id;
        let charge = self.decider.faults.ask(ProviderKind::Usage, || async {
            match store.charge(namespace, budgets).await? {
                Charge::Exhausted(id) if budgets.iter().all(|budget| budget.grant_id != id) => {
                    Err(format!("grant {id:?} was reported exhausted but not charged").into())
                }
                charge => Ok(charge),
            }
        });
        let charge = charge.await.map_err(|_| ReasonCode::UsageStoreUnavailable)?;
        if let Charge::Exhausted(id) = &charge {
            self.has_left.insert(id.clone(), false);
        }
        Ok(charge)
    }

    fn store(&self) -> Result<&'a dyn UsageStore, Denial> {
        self.decider.usage.ok_or_else(|| {
            let mut denial = Denial::from(ReasonCode::UsageStoreUnavailable);
            denial.metadata.missing_dependency = Some(Dependency::UsageStore);
            denial
        })
    }
}
