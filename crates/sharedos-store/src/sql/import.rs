//! Taking in grants that have had a life in another store.

use sharedos_ports::CapabilityGrant;

use super::db::values;
use super::{Operator, Result, Store};

/// A grant, and what has become of it so far.
#[derive(Debug, Clone)]
pub struct ImportedGrant {
    /// The grant.
    pub grant: CapabilityGrant,
    /// How many of its uses are spent.
    pub used: u64,
    /// Whether it has been revoked.
    pub revoked: bool,
}

impl Store {
    /// As [`issue`](Self::issue), but in the same commit it spends the uses and makes the
    /// revocations that the grants come with, so that no turn sees them fresh.
    pub async fn import(&self, imported: Vec<ImportedGrant>, by: &Operator) -> Result<()> {
        let by = by.clone();
        let written = self.writer.write(|batch| {
            Box::pin(async move {
                batch.issue(imported.iter().map(|it| it.grant.clone()).collect(), &by).await?;
                for ImportedGrant { grant, used, revoked } in imported {
                    if used > 0 {
                        let sql = "INSERT INTO uses VALUES ($1, $2, $3) \
                            ON CONFLICT (namespace, grant_id) DO UPDATE SET used = uses.used + $3";
                        let used = i64::try_from(used).unwrap_or(i64::MAX);
                        batch.query(sql, values![&grant.namespace_id, &grant.id, used]).await?;
                    }
                    if revoked {
                        let by = Operator { namespace_id: grant.namespace_id, ..by.clone() };
                        batch.revoke(vec![grant.id], &by).await?;
                    }
                }
                Ok(())
            })
        });
        written.await
    }
}
