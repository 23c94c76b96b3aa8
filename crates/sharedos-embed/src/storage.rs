//! Where a kernel keeps its state: in memory, or in a database.

use std::collections::VecDeque;
use std::sync::Arc;

use sharedos_admin::{EventFilter, Owner};
use sharedos_ports::{
    Address, AuditEvent, AuditSink, DelegationResolver, EscalationSink, GrantSource, LabelStore,
    NamespaceId, UsageStore,
};
use sharedos_store::sql::MemoryStore;

use crate::database::Database;
use crate::error::Result;

#[derive(Clone)]
pub(crate) enum Storage {
    Memory(MemoryStore),
    Database(Database),
}

/// The kernel's ports that keep state.
#[derive(Clone)]
pub(crate) struct Ports {
    pub(crate) grants: Arc<dyn GrantSource>,
    pub(crate) ancestors: Arc<dyn DelegationResolver>,
    pub(crate) usage: Arc<dyn UsageStore>,
    pub(crate) labels: Arc<dyn LabelStore>,
    pub(crate) escalations: Arc<dyn EscalationSink>,
    pub(crate) audit: Arc<dyn AuditSink>,
}

impl Storage {
    pub(crate) fn ports(&self) -> Ports {
        match self {
            Self::Memory(store) => Ports {
                grants: Arc::new(store.grants.clone()),
                ancestors: Arc::new(store.grants.clone()),
                usage: Arc::new(store.usage.clone()),
                labels: Arc::new(store.labels.clone()),
                escalations: Arc::new(store.escalations.clone()),
                audit: Arc::new(store.clone()),
            },
            Self::Database(database) => {
                let database = Arc::new(database.clone());
                Ports {
                    grants: database.clone(),
                    ancestors: database.clone(),
                    usage: database.clone(),
                    labels: database.clone(),
                    escalations: database.clone(),
                    audit: database,
                }
            }
        }
    }

    /// Does `work` as the `owner` of a tenant. It must call no port of the program's.
    pub(crate) async fn administer<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        tenant: NamespaceId,
        owner: Address,
        work: impl FnOnce(Owner) -> F + Send + 'static,
    ) -> Result<T> {
        match self {
            Self::Memory(store) => work(Owner::new(store.clone(), tenant, owner)).await,
            Self::Database(database) => {
                database.with(|open| work(Owner::new(open.store, tenant, owner))).await?
            }
        }
    }

    /// The last `limit` of a tenant's events that pass `filter`, oldest first.
    pub(crate) async fn events(
        &self,
        tenant: NamespaceId,
        owner: Address,
        filter: EventFilter,
        limit: usize,
    ) -> Result<Vec<AuditEvent>> {
        let database = match self {
            Self::Database(database) => database,
            Self::Memory(store) => {
                let mut events = store.events(|event| filter.passes(&tenant, event));
                return Ok(events.split_off(events.len().saturating_sub(limit)));
            }
        };
        let reading = database.with(move |open| async move {
            let mut events = open.trail.sibling(tenant, owner).events(filter);
            let mut latest = VecDeque::new();
            while let Some(event) = events.next().await? {
                latest.push_back(event);
                if latest.len() > limit {
                    latest.pop_front();
                }
            }
            Ok(latest.into())
        });
        reading.await?
    }
}
