use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{Budget, Charge, GrantId, NamespaceId, PortError, UsageStore, async_trait};

/// A [`UsageStore`] whose counts start again with the process. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryUsage {
    counts: Arc<Mutex<HashMap<NamespaceId, HashMap<GrantId, u64>>>>,
}

#[async_trait]
impl UsageStore for MemoryUsage {
    async fn used(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<u64>, PortError> {
        let counts = self.counts.lock();
        let count = |grant| counts.get(namespace)?.get(grant).copied();
        Ok(grants.iter().map(|grant| count(grant).unwrap_or(0)).collect())
    }

    async fn charge(
        &self,
        namespace: &NamespaceId,
        budgets: &[Budget],
    ) -> Result<Charge, PortError> {
        let mut counts = self.counts.lock();
        let counts = counts.entry(namespace.clone()).or_default();
        let spent = |budget: &&Budget| {
            counts.get(&budget.grant_id).is_some_and(|used| *used >= budget.max_uses.get())
        };
        if let Some(budget) = budgets.iter().find(spent) {
            return Ok(Charge::Exhausted(budget.grant_id.clone()));
        }
        for budget in budgets {
            *counts.entry(budget.grant_id.clone()).or_default() += 1;
        }
        Ok(Charge::Charged)
    }

    async fn refund(&self, namespace: &NamespaceId, grants: &[GrantId]) -> Result<(), PortError> {
        let mut counts = self.counts.lock();
        for grant in grants {
            if let Some(used) = counts.get_mut(namespace).and_then(|counts| counts.get_mut(grant)) {
                *used = used.saturating_sub(1);
            }
        }
        Ok(())
    }
}
