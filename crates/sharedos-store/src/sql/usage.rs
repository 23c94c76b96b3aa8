//! Use counts.

use sharedos_ports::{Budget, Charge, GrantId, NamespaceId, PortError, UsageStore, async_trait};

use super::Store;
use super::db::{Row, values};

const USED: &str = "SELECT used FROM uses WHERE namespace = $1 AND grant_id = $2";

fn count(rows: &[Row]) -> super::Result<u64> {
    rows.first().map_or(Ok(0), |row| row.count(0))
}

#[async_trait]
impl UsageStore for Store {
    async fn used(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<u64>, PortError> {
        let mut counts = Vec::new();
        for grant in grants {
            counts.push(count(&self.readers.peek(USED, values![namespace, grant]).await?)?);
        }
        Ok(counts)
    }

    async fn charge(
        &self,
        namespace: &NamespaceId,
        budgets: &[Budget],
    ) -> Result<Charge, PortError> {
        let namespace = namespace.clone();
        let budgets = budgets.to_vec();
        let charged = self.writer.write(|batch| {
            Box::pin(async move {
                for Budget { grant_id, max_uses } in &budgets {
                    let used = count(&batch.query(USED, values![&namespace, grant_id]).await?)?;
                    if used >= max_uses.get() {
                        return Ok(Charge::Exhausted(grant_id.clone()));
                    }
                }
                for budget in &budgets {
                    let sql = "INSERT INTO uses VALUES ($1, $2, 1) \
                    ON CONFLICT (namespace, grant_id) DO UPDATE SET used = uses.used + 1";
                    batch.query(sql, values![&namespace, &budget.grant_id]).await?;
                }
                Ok(Charge::Charged)
            })
        });
        Ok(charged.await?)
    }

    async fn refund(&self, namespace: &NamespaceId, grants: &[GrantId]) -> Result<(), PortError> {
        let sql =
            "UPDATE uses SET used = used - 1 WHERE namespace = $1 AND grant_id = $2 AND used > 0";
        let keys = grants.iter().map(|grant| values![namespace, grant]).collect();
        Ok(self.writer.execute(sql, keys).await?)
    }
}
