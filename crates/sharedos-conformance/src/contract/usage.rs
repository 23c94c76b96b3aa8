mod amounts;

use std::num::NonZeroU64;

use futures_util::future::try_join_all;
use sharedos_ports::limits::MAX_USES;
use sharedos_ports::{
    Amount, Budget, Charge, Draw, GrantId, NamespaceId, PortError, Timestamp, UsageStore,
};

use super::{CALLERS, expect, new_tenant};

/// Checks a [`UsageStore`].
pub async fn usage_store(store: &impl UsageStore) -> Result<(), PortError> {
    charges(store).await?;
    refunds(store).await?;
    races(store).await?;
    amounts::check(store).await
}

/// One use of a grant that has `uses` in all.
fn budget(id: &'static str, uses: u64) -> Result<Draw, PortError> {
    let max_uses = Some(NonZeroU64::try_from(uses)?);
    let budget = Budget { grant_id: GrantId::literal(id), max_uses, max_amount: None, per: None };
    Ok(Draw { budget, amount: Amount::ZERO, at: Timestamp::now() })
}

/// How many uses each of `grants` has spent.
async fn used(
    store: &impl UsageStore,
    tenant: &NamespaceId,
    grants: &[GrantId],
) -> Result<Vec<u64>, PortError> {
    let spent = store.spent(tenant, grants).await?;
    Ok(spent.iter().map(|spent| spent.total().uses).collect())
}

async fn charges(store: &impl UsageStore) -> Result<(), PortError> {
    let ours = new_tenant()?.namespace_id;
    let theirs = new_tenant()?.namespace_id;
    // The one that runs out is in the middle, in this order and in that of the ids.
    let budgets = [budget("five", 5)?, budget("one", 1)?, budget("vast", MAX_USES)?];
    let ids = budgets.clone().map(|draw| draw.budget.grant_id);

    expect("an unused grant has spent nothing", used(store, &ours, &ids).await?, vec![0, 0, 0])?;
    let charge = store.charge(&ours, &budgets).await?;
    expect("a charge within budget succeeds", charge, Charge::Charged)?;
    expect("a charge spends one use of each", used(store, &ours, &ids).await?, vec![1, 1, 1])?;

    let charge = store.charge(&ours, &budgets).await?;
    expect("a spent budget is named", charge, Charge::Exhausted(GrantId::literal("one")))?;
    expect("a charge is all or none", used(store, &ours, &ids).await?, vec![1, 1, 1])?;

    expect("tenants count apart", used(store, &theirs, &ids).await?, vec![0, 0, 0])?;
    expect("tenants are charged apart", store.charge(&theirs, &budgets).await?, Charge::Charged)?;
    let charge = store.charge(&ours, &[budget("ONE", 1)?]).await?;
    expect("ids that differ in case count apart", charge, Charge::Charged)
}

async fn refunds(store: &impl UsageStore) -> Result<(), PortError> {
    let ours = new_tenant()?.namespace_id;
    let theirs = new_tenant()?.namespace_id;
    let budgets = [budget("a", 2)?, budget("b", 2)?, budget("unnamed", 2)?];
    let ids = budgets.clone().map(|draw| draw.budget.grant_id);
    for tenant in [&ours, &ours, &theirs] {
        let charge = store.charge(tenant, &budgets).await?;
        expect("a charge within budget succeeds", charge, Charge::Charged)?;
    }

    let draws = [budget("a", 2)?, budget("absent", 2)?, budget("b", 2)?];
    let refunded = draws.clone().map(|draw| draw.budget.grant_id);
    store.refund(&ours, &draws).await?;
    let counts = used(store, &ours, &ids).await?;
    expect("a refund gives back one use of each grant named", counts, vec![1, 1, 2])?;
    expect("tenants are refunded apart", used(store, &theirs, &ids).await?, vec![1, 1, 1])?;

    store.refund(&ours, &draws).await?;
    store.refund(&ours, &draws).await?;
    expect("no count falls below zero", used(store, &ours, &refunded).await?, vec![0, 0, 0])?;

    // A store could report zero while it holds a negative count.
    let charge = store.charge(&ours, &[budget("a", 2)?, budget("absent", 2)?]).await?;
    expect("a use that was given back can be spent", charge, Charge::Charged)?;
    expect("no count falls below zero", used(store, &ours, &refunded).await?, vec![1, 1, 0])
}

async fn races(store: &impl UsageStore) -> Result<(), PortError> {
    let tenant = new_tenant()?.namespace_id;
    let five = budget("five", 5)?;
    let many = budget("many", 100)?;
    // Both orders, which deadlocks a store that locks rows as it meets them.
    let orders = [[five.clone(), many.clone()], [many, five]];
    let racing = orders.iter().cycle().take(CALLERS).map(|budgets| store.charge(&tenant, budgets));
    let charges = try_join_all(racing).await?;
    let winners = charges.iter().filter(|charge| **charge == Charge::Charged).count();
    expect("a race has as many winners as uses", winners, 5)?;

    let ids = ["many", "unused", "five"].map(GrantId::literal);
    expect("counts come in the order asked", used(store, &tenant, &ids).await?, vec![5, 0, 5])?;

    let refunded = [budget("five", 5)?];
    try_join_all((0..4).map(|_| store.refund(&tenant, &refunded))).await?;
    expect("refunds that race all count", used(store, &tenant, &ids).await?, vec![5, 0, 1])
}
