//! A stand-in for the database, for a program whose agents end with its process.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    AuditEvent, AuditSink, CapabilityGrant, DelegationResolver, GrantId, NamespaceId, PortError,
    Timestamp, UsageStore, async_trait,
};

use super::{AuthorityStore, Operator, Request, Result, StoreError, StoredGrant};
use crate::requests::Answer;
use crate::{MemoryEscalations, MemoryGrants, MemoryLabels, MemoryUsage};

/// The ports in memory, administered and recorded as a [`Store`](super::Store)'s are. Clones share them.
///
/// It is itself the audit sink, and keeps the last [`EVENTS_KEPT`](Self::EVENTS_KEPT) events.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore {
    /// The grant source and the delegation resolver.
    pub grants: MemoryGrants,
    /// The usage store.
    pub usage: MemoryUsage,
    /// The label store.
    pub labels: MemoryLabels,
    /// The escalation sink.
    pub escalations: MemoryEscalations,
    /// Each tenant's grants, oldest first.
    issued: Arc<Mutex<HashMap<NamespaceId, Vec<GrantId>>>>,
    events: Arc<Mutex<VecDeque<AuditEvent>>>,
}

impl MemoryStore {
    /// How many events it keeps, of all tenants together.
    pub const EVENTS_KEPT: usize = 10_000;

    /// The events that it still has and that are `wanted`, oldest first.
    pub fn events(&self, wanted: impl Fn(&AuditEvent) -> bool) -> Vec<AuditEvent> {
        self.events.lock().iter().filter(|event| wanted(event)).cloned().collect()
    }

    fn keep(&self, events: impl IntoIterator<Item = AuditEvent>) {
        let mut kept = self.events.lock();
        for event in events {
            if kept.len() == Self::EVENTS_KEPT {
                kept.pop_front();
            }
            kept.push_back(event);
        }
    }

    fn add(&self, grant: CapabilityGrant, by: &Operator) -> Result<()> {
        let (event, tenant, id) = (by.issued(&grant), grant.namespace_id.clone(), grant.id.clone());
        self.grants.issue(grant)?;
        self.issued.lock().entry(tenant).or_default().push(id);
        self.keep([event]);
        Ok(())
    }

    async fn stored(&self, tenant: &NamespaceId, ids: &[GrantId]) -> Result<Vec<StoredGrant>> {
        let grants = self.grants.ancestors(tenant, ids).await.map_err(StoreError::unavailable)?;
        let ids: Vec<_> = grants.iter().map(|grant| grant.id.clone()).collect();
        let spent = self.usage.spent(tenant, &ids).await.map_err(StoreError::unavailable)?;
        let now = Timestamp::now();
        let stored = grants.into_iter().zip(spent).map(|(grant, spent)| StoredGrant {
            id: grant.id.clone(),
            subject: grant.subject.clone(),
            ended: grant.ends_at().is_some_and(|end| end <= now),
            revoked: grant.revoked_at == Some(Timestamp::MIN),
            grant: Ok(grant),
            spent,
        });
        Ok(stored.collect())
    }
}

#[async_trait]
impl AuditSink for MemoryStore {
    async fn record(&self, events: &[AuditEvent]) -> std::result::Result<(), PortError> {
        self.keep(events.iter().cloned());
        Ok(())
    }
}

#[async_trait]
impl AuthorityStore for MemoryStore {
    async fn issue(&self, grant: CapabilityGrant, by: &Operator) -> Result<()> {
        self.add(grant, by)
    }

    async fn revoke(&self, ids: Vec<GrantId>, by: &Operator) -> Result<Vec<GrantId>> {
        let mut revoked = Vec::new();
        for stored in self.stored(&by.namespace_id, &ids).await? {
            if !stored.revoked && self.grants.revoke(&by.namespace_id, &stored.id, Timestamp::now())
            {
                self.keep([by.revoked(&stored.id, &stored.subject, &stored.grant?.issuer)]);
                revoked.push(stored.id);
            }
        }
        Ok(revoked)
    }

    async fn grant(&self, tenant: &NamespaceId, id: &GrantId) -> Result<Option<StoredGrant>> {
        Ok(self.stored(tenant, std::slice::from_ref(id)).await?.pop())
    }

    async fn grants(&self, tenant: &NamespaceId) -> Result<Vec<StoredGrant>> {
        self.stored(tenant, &self.grant_ids(tenant, "").await?).await
    }

    async fn grant_ids(&self, tenant: &NamespaceId, prefix: &str) -> Result<Vec<GrantId>> {
        let issued = self.issued.lock();
        let ids = issued.get(tenant).into_iter().flatten();
        Ok(ids.filter(|id| id.as_str().starts_with(prefix)).cloned().collect())
    }

    async fn requests(&self, tenant: &NamespaceId) -> Result<Vec<Request>> {
        let pending = self.escalations.pending().into_iter();
        let own = pending.filter(|(asker, _)| asker.namespace_id == *tenant);
        Ok(own.map(|(asker, escalation)| Request::new(escalation, &asker)).collect())
    }

    /// It keeps no text of a request that it has stopped listing.
    async fn superseded_requests(&self, _: &NamespaceId) -> Result<Vec<Request>> {
        Ok(Vec::new())
    }

    async fn approve(
        &self,
        request: &Request,
        grant: CapabilityGrant,
        by: &Operator,
    ) -> Result<()> {
        let (id, event) =
            (&request.escalation.id, by.resolved(request, &Answer::Approved, Some(&grant)));
        if !self.escalations.approve(id, || self.add(grant, by))? {
            return Err(StoreError::not_pending(id));
        }
        self.keep([event]);
        Ok(())
    }

    async fn reject(&self, request: &Request, reason: Option<&str>, by: &Operator) -> Result<()> {
        if !self.escalations.reject(&request.escalation.id, reason) {
            return Err(StoreError::not_pending(&request.escalation.id));
        }
        self.keep([by.resolved(request, &Answer::Rejected(None), None)]);
        Ok(())
    }
}
