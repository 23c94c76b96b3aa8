//! What bounded grants have spent.

use std::collections::HashMap;

use sharedos_ports::{
    CapabilityGrant, Charge, Draw, GrantId, NamespaceId, PortError, Spending, Timestamp, Usage,
    UsageStore, async_trait,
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

    pub(super) async fn save_spending(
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

impl Store {
    /// Forgets the spending of each grant whose window held nothing any more at the time `at`.
    pub(super) async fn forget_passed_windows(&self, at: Timestamp) -> Result<()> {
        let sql = "SELECT grants.body, spending.body FROM spending \
            JOIN grants ON grants.namespace = spending.namespace AND id = grant_id \
            WHERE grants.body LIKE '%\"per\"%'";
        let mut passed = Vec::new();
        for row in self.readers.query(sql, vec![]).await? {
            let Ok(grant) = row.json::<CapabilityGrant>(0) else { continue };
            let Ok(spent) = row.json::<Spending>(1) else { continue };
            if grant.budget().is_some_and(|budget| spent.within(&budget, at) == Usage::default()) {
                passed.push(values![&grant.namespace_id, &grant.id, row.text(1)?]);
            }
        }
        // A row that has been charged since it was read has another body, and stays.
        let sql = "DELETE FROM spending WHERE namespace = $1 AND grant_id = $2 AND body = $3";
        self.writer.execute(sql, passed).await
    }
}

#[async_trait]
impl UsageStore for Store {
    async fn spent(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> std::result::Result<Vec<Spending>, PortError> {
        if let [grant] = grants {
            return Ok(vec![spending(
                &self.readers.query_inline(SPENT, values![namespace, grant]).await?,
            )?]);
        }
        let sql = "SELECT grant_id, body FROM spending WHERE namespace = $1 AND grant_id IN";
        let mut found = HashMap::<GrantId, Spending>::new();
        for row in self.readers.query_each(sql, namespace, grants).await? {
            found.insert(row.parse(0)?, row.json(1)?);
        }
        Ok(grants.iter().map(|grant| found.remove(grant).unwrap_or_default()).collect())
    }

    async fn charge(
        &self,
        namespace: &NamespaceId,
        draws: &[Draw],
    ) -> std::result::Result<Charge, PortError> {
        let namespace = namespace.clone();
        let draws = draws.to_vec();
        let charged = self.bookkeeper.write(|batch| {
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
                    batch.save_spending(&namespace, grant, &spent).await?;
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
        let refunded = self.bookkeeper.write(|batch| {
            Box::pin(async move {
                for draw in &draws {
                    let grant = &draw.budget.grant_id;
                    let mut spent = batch.spent(&namespace, grant).await?;
                    spent.remove(draw);
                    batch.save_spending(&namespace, grant, &spent).await?;
                }
                Ok(())
            })
        });
        Ok(refunded.await?)
    }
}
