//! What bounded grants have left to spend.

use foldhash::{HashMap, HashSet};
use sharedos_ports::{
    Amount, Budget, CapabilityGrant, Charge, Denial, Dependency, Draw, GrantId, ReasonCode,
    Spending, Timestamp, UsageStore,
};

use super::decider::Decider;
use crate::fault::ProviderKind;

/// From this many spent grants on, it pays to read all budgets at once, and to try those last.
pub(super) const MANY_SPENT: usize = 16;

/// What bounded grants have spent, as far as one decision has learnt.
pub(crate) struct Balances<'a> {
    decider: Decider<'a>,
    known: HashMap<GrantId, Spending>,
    /// Those for which another caller has won a race.
    lost: HashSet<GrantId>,
}

impl<'a> Balances<'a> {
    pub(crate) fn new(decider: Decider<'a>) -> Self {
        Self { decider, known: HashMap::default(), lost: HashSet::default() }
    }

    /// Those of `draws` that have no room. Each budget is read once.
    pub(super) async fn without_room<'d>(
        &mut self,
        draws: &'d [Draw],
    ) -> Result<Vec<&'d Draw>, Denial> {
        self.read(draws).await?;
        Ok(draws.iter().filter(|draw| !self.has_room(draw)).collect())
    }

    /// Whether every budget behind `grant` has room for one use of `amount`.
    pub(crate) async fn can_pay(
        &mut self,
        grant: &'a CapabilityGrant,
        amount: Amount,
    ) -> Result<bool, Denial> {
        let decider = self.decider;
        let draws: Vec<_> = decider.budgets(grant).map(|it| decider.draw(it, amount)).collect();
        Ok(self.without_room(&draws).await?.is_empty())
    }

    /// When all of `draws`, which have no room now, will have.
    pub(super) fn frees_at(&self, draws: &[&Draw]) -> Option<Timestamp> {
        let frees_at = |draw: &&Draw| self.known.get(&draw.budget.grant_id)?.frees_at(draw);
        draws.iter().map(frees_at).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// Reads at once the budgets behind all that is held and in force, and returns those that have
    /// no use left. If they are many, later searches try their grants last.
    pub(crate) async fn read_all(&mut self) -> Result<Vec<GrantId>, Denial> {
        let decider = self.decider;
        let in_force = decider.authority.grants().iter().filter(|it| decider.is_in_force(it));
        let budgets = distinct(in_force.flat_map(|grant| decider.budgets(grant)));
        if decider.usage.is_none() {
            return Ok(budgets.into_iter().map(|budget| budget.grant_id).collect());
        }
        let draws: Vec<_> = budgets.into_iter().map(|it| decider.draw(it, Amount::ZERO)).collect();
        let spent = self.without_room(&draws).await?;
        // A window frees up by itself, and its grant must then have its turn again.
        let lasting = spent.iter().filter(|draw| draw.budget.per.is_none());
        let lasting: HashSet<_> = lasting.map(|draw| &draw.budget.grant_id).collect();
        decider.authority.note_spent(|id| lasting.len() >= MANY_SPENT && lasting.contains(id));
        Ok(spent.iter().map(|draw| draw.budget.grant_id.clone()).collect())
    }

    /// Spends all of `draws`, or learns which budget another caller has just emptied.
    pub(crate) async fn spend(&mut self, draws: &[Draw]) -> Result<Charge, Denial> {
        let store = self.store()?;
        let namespace = &self.decider.authority.context().namespace_id;
        let charge = self.decider.faults.ask(ProviderKind::Usage, || async {
            match store.charge(namespace, draws).await? {
                Charge::Exhausted(id) if draws.iter().all(|draw| draw.budget.grant_id != id) => {
                    Err(format!("grant {id:?} was reported exhausted but not charged").into())
                }
                charge => Ok(charge),
            }
        });
        let charge = charge.await.map_err(|_| ReasonCode::UsageStoreUnavailable)?;
        if let Charge::Exhausted(id) = &charge {
            self.lost.insert(id.clone());
            // A window is read again, to tell when it frees up.
            if draws.iter().any(|draw| draw.budget.grant_id == *id && draw.budget.per.is_some()) {
                self.known.remove(id);
            }
        }
        Ok(charge)
    }

    fn has_room(&self, draw: &Draw) -> bool {
        let id = &draw.budget.grant_id;
        !self.lost.contains(id) && self.known.get(id).is_some_and(|spent| spent.has_room(draw))
    }

    async fn read(&mut self, draws: &[Draw]) -> Result<(), Denial> {
        let ids = draws.iter().map(|draw| &draw.budget.grant_id);
        let unread: Vec<_> = ids.filter(|id| !self.known.contains_key(*id)).cloned().collect();
        if unread.is_empty() {
            return Ok(());
        }
        let store = self.store()?;
        let namespace = &self.decider.authority.context().namespace_id;
        let spent = self.decider.faults.ask(ProviderKind::Usage, || async {
            let spent = store.spent(namespace, &unread).await?;
            if spent.len() != unread.len() {
                return Err("expected one answer for each grant".into());
            }
            Ok(spent)
        });
        let spent = spent.await.map_err(|_| ReasonCode::UsageStoreUnavailable)?;
        self.known.extend(unread.into_iter().zip(spent));
        Ok(())
    }

    fn store(&self) -> Result<&'a dyn UsageStore, Denial> {
        self.decider.usage.ok_or_else(|| {
            let mut denial = Denial::from(ReasonCode::UsageStoreUnavailable);
            denial.metadata.missing_dependency = Some(Dependency::UsageStore);
            denial
        })
    }
}

/// Each of `budgets` once, as a usage store must be given them.
fn distinct(budgets: impl Iterator<Item = Budget>) -> Vec<Budget> {
    let mut budgets: Vec<_> = budgets.collect();
    budgets.sort_unstable_by(|a, b| a.grant_id.cmp(&b.grant_id));
    budgets.dedup_by(|a, b| a.grant_id == b.grant_id);
    budgets
}
