use std::collections::HashMap;
use std::sync::Mutex;

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    IgnoresTenants,
    IgnoresCase,
    OmitsUnusedGrants,
    SortsCounts,
    AllowsOneTooMany,
    AllowsOneTooFew,
    HasNarrowIntegers,
    ChecksOnlyTheFirst,
    ChargesOnlyTheFirst,
    ChargesUntilOneIsSpent,
    NamesTheFirst,
    ChecksThenCharges,
    NeverRefunds,
    RefundsEveryUse,
    RefundsOnlyTheFirst,
    RefundsEveryGrant,
    RefundsEveryTenant,
    RefundsBelowZero,
    ReadsThenRefunds,
    IgnoresAmounts,
    ChargesTheFirstAmountToAll,
    ComparesEachAmountAlone,
    RoundsToFloats,
    RefundsNoAmount,
    IgnoresWindows,
    UsesItsOwnClock,
    RefundsOutsideTheWindow,
    ChecksAmountsThenCharges,
}
use Flaw::*;

/// The tenant and the grant.
type Key = (String, String);

struct Store {
    flaw: Option<Flaw>,
    /// Of the grants that have only uses.
    counts: Mutex<HashMap<Key, i64>>,
    /// Of those that have an amount.
    amounts: Mutex<HashMap<Key, Spending>>,
}

impl Store {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn key(&self, tenant: &NamespaceId, grant: &GrantId) -> Key {
        match self.flaw {
            Some(IgnoresTenants) => (String::new(), grant.to_string()),
            Some(IgnoresCase) => (tenant.to_string(), grant.as_str().to_lowercase()),
            _ => (tenant.to_string(), grant.to_string()),
        }
    }

    fn count(&self, key: &Key) -> i64 {
        self.counts.lock().unwrap().get(key).copied().unwrap_or(0)
    }

    fn is_spent(&self, tenant: &NamespaceId, budget: &Budget) -> bool {
        let most = i64::try_from(budget.max_uses.unwrap().get()).unwrap();
        let most = match self.flaw {
            Some(AllowsOneTooMany) => most + 1,
            Some(AllowsOneTooFew) => most - 1,
            Some(HasNarrowIntegers) => i32::try_from(most).map_or(-1, i64::from),
            _ => most,
        };
        self.count(&self.key(tenant, &budget.grant_id)) >= most
    }

    /// `draw`, as this store takes it.
    fn misread(&self, draw: &Draw, first: &Draw) -> Draw {
        let mut draw = draw.clone();
        match self.flaw {
            Some(IgnoresAmounts) => draw.amount = Amount::ZERO,
            Some(ChargesTheFirstAmountToAll) => draw.amount = first.amount,
            Some(RoundsToFloats) if draw.amount != Amount::UNKNOWN => {
                let float: f64 = draw.amount.to_string().parse().unwrap();
                draw.amount = float.to_string().parse().unwrap_or(Amount::UNKNOWN);
            }
            Some(IgnoresWindows) => draw.budget.per = None,
            Some(UsesItsOwnClock) => draw.at = Timestamp::now(),
            _ => {}
        }
        draw
    }

    async fn charge_amounts(&self, tenant: &NamespaceId, draws: &[Draw]) -> Charge {
        let draws: Vec<_> = draws.iter().map(|draw| self.misread(draw, &draws[0])).collect();
        for draw in &draws {
            let key = self.key(tenant, &draw.budget.grant_id);
            let spent = self.amounts.lock().unwrap().get(&key).cloned();
            let spent = spent.filter(|_| !self.has(ComparesEachAmountAlone)).unwrap_or_default();
            if !spent.has_room(draw) {
                return Charge::Exhausted(draw.budget.grant_id.clone());
            }
        }
        if self.has(ChecksAmountsThenCharges) {
            tokio::task::yield_now().await;
        }
        for draw in &draws {
            let key = self.key(tenant, &draw.budget.grant_id);
            self.amounts.lock().unwrap().entry(key).or_default().add(draw);
        }
        Charge::Charged
    }

    fn refund_amounts(&self, tenant: &NamespaceId, draws: &[Draw]) {
        for draw in draws {
            let mut draw = self.misread(draw, &draws[0]);
            match self.flaw {
                Some(RefundsNoAmount) => draw.amount = Amount::ZERO,
                Some(RefundsOutsideTheWindow) => draw.budget.per = None,
                _ => {}
            }
            let key = self.key(tenant, &draw.budget.grant_id);
            self.amounts.lock().unwrap().entry(key).or_default().remove(&draw);
        }
    }

    /// All of `items`, or only the first if the store has `flaw`.
    fn all_unless<'a, T>(&self, flaw: Flaw, items: &'a [T]) -> &'a [T] {
        if self.has(flaw) { &items[..1] } else { items }
    }
}

#[async_trait]
impl UsageStore for Store {
    async fn spent(
        &self,
        tenant: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        let mut keys: Vec<_> = grants.iter().map(|grant| self.key(tenant, grant)).collect();
        match self.flaw {
            Some(OmitsUnusedGrants) => keys.retain(|key| self.count(key) > 0),
            Some(SortsCounts) => keys.sort(),
            _ => {}
        }
        let spending = |key| match self.amounts.lock().unwrap().get(key) {
            Some(spent) => spent.clone(),
            None => Spending::of_uses(self.count(key).try_into().unwrap_or(0)),
        };
        Ok(keys.iter().map(spending).collect())
    }

    async fn charge(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        if draws[0].budget.max_amount.is_some() {
            return Ok(self.charge_amounts(tenant, draws).await);
        }
        let budgets: &[_] = &Vec::from_iter(draws.iter().map(|draw| draw.budget.clone()));
        let checked = self.all_unless(ChecksOnlyTheFirst, budgets);
        let spent = checked.iter().position(|budget| self.is_spent(tenant, budget));
        if self.has(ChecksThenCharges) {
            tokio::task::yield_now().await;
        }
        let charged = match spent {
            None => self.all_unless(ChargesOnlyTheFirst, budgets),
            Some(position) if self.has(ChargesUntilOneIsSpent) => &budgets[..position],
            Some(_) => &[],
        };
        for budget in charged {
            let key = self.key(tenant, &budget.grant_id);
            *self.counts.lock().unwrap().entry(key).or_default() += 1;
        }
        let named = spent.map(|position| if self.has(NamesTheFirst) { 0 } else { position });
        Ok(named.map_or(Charge::Charged, |at| Charge::Exhausted(budgets[at].grant_id.clone())))
    }

    async fn refund(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        if draws[0].budget.max_amount.is_some() {
            self.refund_amounts(tenant, draws);
            return Ok(());
        }
        let draws = self.all_unless(RefundsOnlyTheFirst, draws);
        let named: Vec<_> = draws.iter().map(|it| self.key(tenant, &it.budget.grant_id)).collect();
        let before = self.counts.lock().unwrap().clone();
        if self.has(ReadsThenRefunds) {
            tokio::task::yield_now().await;
        }
        for (key, count) in before {
            let is_refunded = named.iter().any(|named| match self.flaw {
                Some(RefundsEveryGrant) => named.0 == key.0,
                Some(RefundsEveryTenant) => named.1 == key.1,
                _ => *named == key,
            });
            let count = match self.flaw {
                _ if !is_refunded => continue,
                Some(NeverRefunds) => count,
                Some(RefundsEveryUse) => 0,
                Some(RefundsBelowZero) => count - 1,
                _ => (count - 1).max(0),
            };
            self.counts.lock().unwrap().insert(key, count);
        }
        Ok(())
    }
}

async fn check(flaw: Option<Flaw>) -> Result<(), PortError> {
    contract::usage_store(&Store { flaw, counts: Mutex::default(), amounts: Mutex::default() })
        .await
}

#[tokio::test]
async fn the_suite_passes_a_sound_store_and_catches_each_flaw() {
    check(None).await.unwrap();
    for (flaw, promise) in [
        (IgnoresTenants, "tenants count apart"),
        (IgnoresCase, "differ in case"),
        (OmitsUnusedGrants, "an unused grant"),
        (SortsCounts, "in the order asked"),
        (AllowsOneTooMany, "a spent budget is named"),
        (AllowsOneTooFew, "within budget"),
        (HasNarrowIntegers, "within budget"),
        (ChecksOnlyTheFirst, "a spent budget is named"),
        (ChargesOnlyTheFirst, "spends one use of each"),
        (ChargesUntilOneIsSpent, "all or none"),
        (NamesTheFirst, "a spent budget is named"),
        (ChecksThenCharges, "as many winners as uses"),
        (NeverRefunds, "gives back one use"),
        (RefundsEveryUse, "gives back one use"),
        (RefundsOnlyTheFirst, "gives back one use"),
        (RefundsEveryGrant, "gives back one use"),
        (RefundsEveryTenant, "refunded apart"),
        (RefundsBelowZero, "below zero"),
        (ReadsThenRefunds, "refunds that race"),
        (IgnoresAmounts, "the amount of its own draw"),
        (ChargesTheFirstAmountToAll, "the amount of its own draw"),
        (ComparesEachAmountAlone, "amounts add up"),
        (RoundsToFloats, "decimals are exact"),
        (RefundsNoAmount, "gives back its amount"),
        (IgnoresWindows, "a window frees up"),
        (UsesItsOwnClock, "a window frees up"),
        (RefundsOutsideTheWindow, "has left the window"),
        (ChecksAmountsThenCharges, "the amount and no more"),
    ] {
        assert_caught(flaw, check(Some(flaw)).await, promise);
    }
}
