//! A list of grants that never changes.

use std::collections::HashMap;
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, CapabilityGrant, DelegationResolver, GrantId, GrantSet, GrantSource,
    GrantSourceError, NamespaceId, PortError, async_trait,
};

use crate::scope::GrantScope;

/// A [`GrantSource`] and [`DelegationResolver`] over a fixed list, which may mix actors and
/// namespaces. Clones share it.
///
/// The list is served as it is given: the kernel refuses a scope that holds an invalid grant.
#[derive(Debug, Clone, Default)]
pub struct FixedGrants {
    by_scope: Arc<HashMap<GrantScope, GrantSet>>,
    /// Where each id is. A repeated one is served each time, for the kernel to refuse.
    by_id: Arc<HashMap<(NamespaceId, GrantId), Vec<Position>>>,
}

type Position = (GrantSet, usize);

impl FixedGrants {
    /// Serves `grants`, in this order.
    pub fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        let mut lists: HashMap<GrantScope, Vec<CapabilityGrant>> = HashMap::new();
        for grant in grants {
            lists.entry((&grant).into()).or_default().push(grant);
        }
        let by_scope: HashMap<_, GrantSet> =
            lists.into_iter().map(|(scope, list)| (scope, list.into())).collect();
        let mut by_id: HashMap<_, Vec<Position>> = HashMap::new();
        for set in by_scope.values() {
            for (position, grant) in set.iter().enumerate() {
                let key = (grant.namespace_id.clone(), grant.id.clone());
                by_id.entry(key).or_default().push((set.clone(), position));
            }
        }
        Self { by_scope: Arc::new(by_scope), by_id: Arc::new(by_id) }
    }
}

#[async_trait]
impl GrantSource for FixedGrants {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        Ok(self.by_scope.get(&context.into()).cloned().unwrap_or_default())
    }
}

#[async_trait]
impl DelegationResolver for FixedGrants {
    async fn ancestors(
        &self,
        namespace: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        let positions =
            ids.iter().filter_map(|id| self.by_id.get(&(namespace.clone(), id.clone())));
        Ok(positions.flatten().filter_map(|(set, position)| set.get(*position)).cloned().collect())
    }

    async fn revision(&self) -> Result<Option<u64>, PortError> {
        Ok(Some(0))
    }
}
