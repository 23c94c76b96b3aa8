//! What a usage store promises of amounts and windows.

use std::slice::from_ref;
use std::time::Duration;

use futures_util::future::try_join_all;
use sharedos_ports::{
    Amount, Budget, Charge, Draw, GrantId, NamespaceId, PortError, Timestamp, UsageStore,
};

use crate::contract::{CALLERS, expect, new_tenant};

pub(super) async fn check(store: &impl UsageStore) -> Result<(), PortError> {
    sums(store).await?;
    decimals(store).await?;
    windows(store).await?;
    races(store).await
}

/// A draw of `amount` on a grant that has `most` in all.
fn draw(id: &'static str, most: &str, amount: &str) -> Result<Draw, PortError> {
    let max_amount = Some(most.parse()?);
    let budget = Budget { grant_id: GrantId::literal(id), max_uses: None, max_amount, per: None };
    Ok(Draw { budget, amount: amount.parse()?, at: Timestamp::now() })
}

/// A store, in a tenant that nobody has used.
struct Account<'a, S> {
    store: &'a S,
    tenant: NamespaceId,
}

impl<'a, S: UsageStore> Account<'a, S> {
    fn new(store: &'a S) -> Result<Self, PortError> {
        Ok(Self { store, tenant: new_tenant()?.namespace_id })
    }

    async fn pays(&self, draws: &[Draw]) -> Result<bool, PortError> {
        Ok(self.store.charge(&self.tenant, draws).await? == Charge::Charged)
    }

    async fn refund(&self, draw: Draw) -> Result<(), PortError> {
        self.store.refund(&self.tenant, &[draw]).await
    }

    async fn paid(&self, id: &'static str) -> Result<Amount, PortError> {
        let spent = self.store.spent(&self.tenant, &[GrantId::literal(id)]).await?;
        Ok(spent.iter().map(|spent| spent.total().amount).sum())
    }
}

async fn sums(store: &impl UsageStore) -> Result<(), PortError> {
    let account = Account::new(store)?;
    let draws = [draw("child", "500", "30")?, draw("parent", "100", "60")?];
    expect("an amount within budget is paid", account.pays(&draws).await?, true)?;
    let paid = [account.paid("child").await?, account.paid("parent").await?];
    expect("each grant pays the amount of its own draw", paid, [30.into(), 60.into()])?;

    expect("amounts add up", account.pays(&draws).await?, false)?;
    expect("amounts are paid by all or none", account.paid("child").await?, 30.into())?;
    let the_rest = draw("parent", "100", "40")?;
    expect("an amount can be spent to its end", account.pays(from_ref(&the_rest)).await?, true)?;

    account.refund(the_rest).await?;
    expect("a refund gives back its amount", account.paid("parent").await?, 60.into())?;

    let unknown = Draw { amount: Amount::UNKNOWN, ..draw("child", "500", "0")? };
    expect("an unknown amount is above every limit", account.pays(&[unknown]).await?, false)
}

async fn decimals(store: &impl UsageStore) -> Result<(), PortError> {
    let account = Account::new(store)?;
    let least = "0.000000000000000001";
    for (id, most, parts) in [
        ("tenths", "0.3", ["0.1", "0.2"]),
        ("vast", "99999999999999999998", ["99999999999999999997.999999999999999999", least]),
    ] {
        for part in parts {
            expect("decimals are exact", account.pays(&[draw(id, most, part)?]).await?, true)?;
        }
        expect("decimals are exact", account.paid(id).await?, most.parse()?)?;
        expect("decimals are exact", account.pays(&[draw(id, most, least)?]).await?, false)?;
    }
    Ok(())
}

async fn windows(store: &impl UsageStore) -> Result<(), PortError> {
    let account = Account::new(store)?;
    let start: Timestamp = "2026-01-01T00:00:00Z".parse()?;
    let minute = |minutes| start.saturating_add(Duration::from_mins(minutes));
    let hourly = |amount, minutes| {
        let mut draw = draw("hourly", "100", amount)?;
        draw.budget.per = Some("1h".parse()?);
        draw.at = minute(minutes);
        Ok::<_, PortError>(draw)
    };
    for (promise, amount, minutes, is_paid) in [
        ("an amount within a window is paid", "60", 0, true),
        ("an amount within a window is paid", "40", 30, true),
        ("a window holds to its end", "1", 59, false),
        ("a window frees up, by the time of the draw", "60", 60, true),
        ("a window slides, and does not start afresh", "1", 61, false),
        ("a clock that is behind frees nothing", "1", 0, false),
    ] {
        expect(promise, account.pays(&[hourly(amount, minutes)?]).await?, is_paid)?;
    }

    let next = hourly("40", 61)?;
    let spent = store.spent(&account.tenant, from_ref(&next.budget.grant_id)).await?;
    let frees_at = spent.first().and_then(|spent| spent.frees_at(&next));
    expect("the times of payments are told", frees_at, Some(minute(90)))?;

    account.refund(hourly("60", 0)?).await?;
    let is_paid = account.pays(from_ref(&next)).await?;
    expect("a refund of what has left the window frees nothing", is_paid, false)?;
    account.refund(hourly("40", 30)?).await?;
    expect("a refund makes room in a window", account.pays(&[next]).await?, true)
}

async fn races(store: &impl UsageStore) -> Result<(), PortError> {
    let account = Account::new(store)?;
    let parent = draw("parent", "500", "50")?;
    let callers = [vec![parent.clone()], vec![draw("child", "500", "50")?, parent.clone()]];
    let racing = callers.iter().cycle().take(CALLERS).map(|draws| account.pays(draws));
    let winners = try_join_all(racing).await?.into_iter().filter(|is_paid| *is_paid).count();
    expect("a race spends the amount and no more", winners, 10)?;

    try_join_all((0..4).map(|_| account.refund(parent.clone()))).await?;
    expect("refunds of amounts that race all count", account.paid("parent").await?, 300.into())
}
