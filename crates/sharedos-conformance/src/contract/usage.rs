use std::num::NonZeroU64;

use futures_util::future::try_join_all;
use sharedos_ports::{Budget, Charge, GrantId, PortError, UsageStore};

use super::{CALLERS, expect, new_tenant};

/// Checks a [`UsageStore`].
pub async fn usage_store(store: &impl UsageStore) -> Result<(), PortError> {
    let (ours, theirs) = (new_tenant()?.namespace_id, new_tenant()?.namespace_id);
    let budget = |id, more| Budget {
        grant_id: GrantId::literal(id),
        max_uses: NonZeroU64::MIN.saturating_add(more),
    };
    let both = [budget("five", 4), budget("one", 0)];
    let ids = both.clone().map(|budget| budget.grant_id);

    expect("an unused grant has spent nothing", store.used(&ours, &ids).await?, vec![0, 0])?;
    expect("a charge within budget succeeds", store.charge(&ours, &both).await?, Charge::Charged)?;
    let spent = Charge::Exhausted(GrantId::literal("one"));
    expect("a spent budget is named", store.charge(&ours, &both).await?, spent)?;
    expect("a charge is all or none", store.used(&ours, &ids).await?, vec![1, 1])?;
    expect("tenants count apart", store.charge(&theirs, &both).await?, Charge::Charged)?;

    store.refund(&ours, &ids).await?;
    expect("a refund gives one use back", store.used(&ours, &ids).await?, vec![0, 0])?;
    store.refund(&ours, &ids).await?;
    expect("no count falls below zero", store.used(&ours, &ids).await?, vec![0, 0])?;
    expect("tenants are refunded apart", store.used(&theirs, &ids).await?, vec![1, 1])?;

    // Both orders, which deadlocks a store that locks rows as it meets them.
    let orders = [[budget("five", 4), budget("many", 99)], [budget("many", 99), budget("five", 4)]];
    let racing = orders.iter().cycle().take(CALLERS).map(|budgets| store.charge(&ours, budgets));
    let won = try_join_all(racing).await?.into_iter().filter(|it| *it == Charge::Charged).count();
    expect("a race has as many winners as uses", won, 5)?;
    let ids = ["many", "one", "five"].map(GrantId::literal);
    expect("counts come in the order asked", store.used(&ours, &ids).await?, vec![5, 0, 5])
}
