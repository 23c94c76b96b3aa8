use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use sharedos_ports::limits::MAX_RESOLVED_GRANTS;
use sharedos_ports::{
    AccessContext, CapabilityGrant, DelegationResolver, GrantId, GrantSet, GrantSource,
    GrantSourceError, NamespaceId, PortError, Timestamp, async_trait,
};

use crate::IssueError;
use crate::scope::GrantScope;

/// A [`GrantSource`] and [`DelegationResolver`] in which grants can be issued and revoked.
/// Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryGrants {
    state: Arc<RwLock<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// Every grant ever issued, so that no id is used twice.
    by_id: HashMap<(NamespaceId, GrantId), CapabilityGrant>,
    by_scope: HashMap<GrantScope, ScopeGrants>,
    changes: u64,
}

#[derive(Debug, Default)]
struct ScopeGrants {
    ids: Vec<GrantId>,
    /// Made by the first load after a change, and handed to every later one.
    set: std::sync::OnceLock<GrantSet>,
}

impl MemoryGrants {
    /// Adds a grant, which counts from the next turn.
    pub fn issue(&self, grant: CapabilityGrant) -> Result<(), IssueError> {
        grant.validate()?;
        let State { by_id, by_scope, changes } = &mut *self.state.write();
        let key = |id: &GrantId| (grant.namespace_id.clone(), id.clone());
        if by_id.contains_key(&key(&grant.id)) {
            return Err(IssueError::IdTaken(grant.id));
        }
        let held = by_scope.entry((&grant).into()).or_default();
        if held.ids.len() >= MAX_RESOLVED_GRANTS {
            let now = Timestamp::now();
            let ended = |id: &GrantId| by_id.get(&key(id))?.ends_at().filter(|end| *end <= now);
            held.ids.retain(|id| ended(id).is_none());
        }
        if held.ids.len() >= MAX_RESOLVED_GRANTS {
            return Err(IssueError::LimitReached(grant.subject));
        }
        held.ids.push(grant.id.clone());
        held.set.take();
        by_id.insert(key(&grant.id), grant);
        *changes += 1;
        Ok(())
    }

    /// Ends a grant for good, from the next turn. Returns whether there is such a grant.
    ///
    /// The time given decides nothing: the grant is served as revoked since [`Timestamp::MIN`], so
    /// that no clock finds it live. To schedule an end, issue the grant with one.
    #[must_use = "a mistyped id revokes nothing"]
    pub fn revoke(&self, namespace: &NamespaceId, id: &GrantId, _at: Timestamp) -> bool {
        let State { by_id, by_scope, changes } = &mut *self.state.write();
        let Some(grant) = by_id.get_mut(&(namespace.clone(), id.clone())) else {
            return false;
        };
        grant.revoked_at = Some(Timestamp::MIN);
        by_scope.entry((&*grant).into()).or_default().set.take();
        *changes += 1;
        true
    }
}

#[async_trait]
impl GrantSource for MemoryGrants {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        let state = self.state.read();
        let Some(held) = state.by_scope.get(&context.into()) else {
            return Ok(GrantSet::default());
        };
        let grant = |id: &GrantId| state.by_id.get(&(context.namespace_id.clone(), id.clone()));
        Ok(held.set.get_or_init(|| held.ids.iter().filter_map(grant).cloned().collect()).clone())
    }
}

#[async_trait]
impl DelegationResolver for MemoryGrants {
    async fn ancestors(
        &self,
        namespace: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        let state = self.state.read();
        let grant = |id: &GrantId| state.by_id.get(&(namespace.clone(), id.clone()));
        Ok(ids.iter().filter_map(grant).cloned().collect())
    }

    async fn revision(&self) -> Result<Option<u64>, PortError> {
        Ok(Some(self.state.read().changes))
    }
}
