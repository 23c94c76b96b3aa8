//! What bounded grants have spent.

use sharedos_ports::{
    Charge, Draw, GrantId, NamespaceId, PortError, Spending, UsageStore, async_trait,
};

use super::db::{Row, Value, values};
use super::writer::Batch;
use super::{Result, Store};

const SPENT: &str = "SELECT body FROM spending WHERE namespace = $1 AND grant_id = $2";

fn spending(rows: &[Row]) -> Result<Spending> {
    rows.first().map_or_else(|| Ok(Spending::default()), |row| row.json(0))
}

impl Batch {
    async fn spent(&mut self, namespace: &NamespaceId, grant: &GrantId) -> Result<Spending> {
        spending(&self.query(SPENT, values![namespace, grant]).await?)
    }

    pub(super) async fn keep_spending(
        &mut self,
        namespace: &NamespaceId,
        grant: &GrantId,
        spent: &Spending,
    ) -> Result<()> {
        let sql = "INSERT INTO spending VALUES ($1, $2, $3) \
            ON CONFLICT (namespace, grant_id) DO UPDATE SET body = $3";
        self.query(sql, values![namespace, grant, Value::json(spent)?]).await?;
        Ok(())
    }
}

#[async_trait]
impl UsageStore for Store {
    async fn spent(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> std::result::Result<Vec<Spending>, PortError> {
        let mut spent = Vec::new();
        for grant in grants {
            spent.push(spending(&self.readers.peek(SPENT, values![namespace, grant]).await?)?);
        }
        Ok(spent)
    }

    async fn charge(
        &self,
        namespace: &NamespaceId,
        draws: &[Draw],
    ) -> std::result::Result<Charge, PortError> {
        let namespace = namespace.clone();
        let draws = draws.to_vec();
        let charged = self.writer.write(|batch| {
            Box::pin(async move {
                let mut charged = Vec::new();
                for draw in &draws {
                    let grant = &draw.budget.grant_id;
                    let mut spent = batch.spent(&namespace, grant).await?;
                    if !spent.has_room(draw) {
                        return Ok(Charge::Exhausted(grant.clone()));
                    }
                    spent.add(draw);
                    charged.push((grant, spent));
                }
                for (grant, spent) in charged {
                    batch.keep_spending(&namespace, grant, &spent).await?;
                }
                Ok(Charge::Charged)
            })
        });
        Ok(charged.await?)
    }

    async fn refund(
        &self,
        namespace: &NamespaceId,
        draws: &[Draw],
    ) -> std::result::Result<(), PortError> {
        let namespace = namespace.clone();
        let draws = draws.to_vec();
        let refunded = self.writer.write(|batch| {
            Box::pin(async move {
                for draw in &draws {
                    let grant = &draw.budget.grant_id;
                    let mut spent = batch.spent(&namespace, grant).await?;
                    spent.remove(draw);
                    batch.keep_spending(&namespace, grant, &spent).await?;
                }
                Ok(())
            })
        });
        Ok(refunded.await?)
    }
}
