//! Importing grants from another store, with their spending and revocations.

use sharedos_ports::{CapabilityGrant, Spending};

use super::{Operator, Result, Store};

/// A grant, and what has become of it so far.
#[derive(Debug, Clone)]
pub struct ImportedGrant {
    /// The grant.
    pub grant: CapabilityGrant,
    /// What it has spent.
    pub spent: Spending,
    /// Whether it has been revoked.
    pub revoked: bool,
}

impl Store {
    /// As [`issue`](Self::issue), but in the same commit it keeps the spending and makes the
    /// revocations that the grants come with, so that no turn sees them fresh.
    pub async fn import(&self, imported: Vec<ImportedGrant>, by: &Operator) -> Result<()> {
        let by = by.clone();
        let written = self.writer.write(|batch| {
            Box::pin(async move {
                batch.issue(imported.iter().map(|it| it.grant.clone()).collect(), &by).await?;
                for ImportedGrant { grant, spent, revoked } in imported {
                    if spent != Spending::default() {
                        batch.save_spending(&grant.namespace_id, &grant.id, &spent).await?;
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
