use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    Charge, Draw, GrantId, NamespaceId, PortError, Spending, UsageStore, async_trait,
};

/// A [`UsageStore`] whose counts start again with the process. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryUsage {
    tenants: Arc<Mutex<HashMap<NamespaceId, HashMap<GrantId, Spending>>>>,
}

#[async_trait]
impl UsageStore for MemoryUsage {
    async fn spent(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        let tenants = self.tenants.lock();
        let spent = |grant| tenants.get(namespace)?.get(grant).cloned();
        Ok(grants.iter().map(|grant| spent(grant).unwrap_or_default()).collect())
    }

    async fn charge(&self, namespace: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        let mut tenants = self.tenants.lock();
        let spent = tenants.entry(namespace.clone()).or_default();
        for draw in draws {
            let grant = &draw.budget.grant_id;
            if !spent.entry(grant.clone()).or_default().has_room(draw) {
                return Ok(Charge::Exhausted(grant.clone()));
            }
        }
        for draw in draws {
            spent.entry(draw.budget.grant_id.clone()).or_default().add(draw);
        }
        Ok(Charge::Charged)
    }

    async fn refund(&self, namespace: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        let mut tenants = self.tenants.lock();
        let spent = tenants.entry(namespace.clone()).or_default();
        for draw in draws {
            spent.entry(draw.budget.grant_id.clone()).or_default().remove(draw);
        }
        Ok(())
    }
}
