//! A list of grants that never changes.

use std::collections::HashMap;
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, CapabilityGrant, GrantSet, GrantSource, GrantSourceError, async_trait,
};

use crate::scope::GrantScope;

/// A [`GrantSource`] over a fixed list, which may mix actors and namespaces. Clones share it.
///
/// The list is served as it is given: the kernel refuses a scope that holds an invalid grant.
#[derive(Debug, Clone, Default)]
pub struct FixedGrants {
    by_scope: Arc<HashMap<GrantScope, GrantSet>>,
}

impl FixedGrants {
    /// Serves `grants`, in this order.
    pub fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        let mut lists: HashMap<GrantScope, Vec<CapabilityGrant>> = HashMap::new();
        for grant in grants {
            lists.entry((&grant).into()).or_default().push(grant);
        }
        let by_scope = lists.into_iter().map(|(scope, list)| (scope, list.into())).collect();
        Self { by_scope: Arc::new(by_scope) }
    }
}

#[async_trait]
impl GrantSource for FixedGrants {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        Ok(self.by_scope.get(&context.into()).cloned().unwrap_or_default())
    }
}
