//! One tenant of a store.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use sharedos_ports::{
    Address, AuditEvent, AuditSink, NamespaceId, PortError, Timestamp, async_trait,
};
use sharedos_store::sql::{Store, StoreError};

use crate::error::Result;
use crate::index::summaries::Summariser;
use crate::owner::Owner;
use crate::refusal_limit::RefusalLimit;

/// One tenant of a store, as its owner administers it. Clones are cheap, and share the store.
///
/// It dereferences to its [`Owner`], who issues grants and answers requests. It is also an
/// [`AuditSink`], for any tenant, that keeps the trail's index current and merges floods of refusals.
#[derive(Clone)]
pub struct Tenant {
    pub(crate) store: Store,
    pub(crate) summariser: Arc<Summariser>,
    refusals: Arc<RefusalLimit>,
    administrator: Owner,
}

impl Tenant {
    /// The tenant `id` of `store`, in which `owner` issues grants and answers requests.
    pub fn new(store: Store, id: NamespaceId, owner: Address) -> Self {
        let summariser = Summariser::new(store.clone());
        let refusals = RefusalLimit::new(store.clone());
        Self { administrator: Owner::new(store.clone(), id, owner), store, summariser, refusals }
    }

    /// Another tenant of the same store, which shares this one's index of the trail.
    #[must_use]
    pub fn sibling(&self, id: NamespaceId, owner: Address) -> Self {
        Self { administrator: Owner::new(self.store.clone(), id, owner), ..self.clone() }
    }

    /// Asks `guard` before all that can widen authority, such as [`grant`](Owner::grant),
    /// [`approve`](Owner::approve) and [`create_token`](Self::create_token). They fail with its error.
    #[must_use]
    pub fn guarded_by(mut self, guard: impl Fn() -> Result + Send + Sync + 'static) -> Self {
        self.administrator.guard = Some(Arc::new(guard));
        self
    }

    /// Whether the store answers, and can be written.
    pub async fn is_store_up(&self) -> bool {
        self.store.check_health().await.is_ok()
    }

    /// What to do if the store is no longer the one at its path. It names no path or secret.
    pub fn store_notice(&self) -> Option<String> {
        self.store.is_replaced().then(|| StoreError::Replaced.to_string())
    }

    /// Removes the records that the store no longer needs. A long-running program does it hourly.
    pub async fn prune(&self) -> Result {
        Ok(self.store.prune(Timestamp::now()).await?)
    }

    /// Finishes the writes that are waiting, and closes the store for every clone.
    pub async fn close(&self) {
        self.refusals.write_counts().await;
        self.store.close().await;
    }

    /// Awaits `write`, unless `events` are of a refusal that is only counted.
    async fn keep(
        &self,
        events: &[AuditEvent],
        write: impl Future<Output = Result<(), PortError>>,
    ) -> Result<(), PortError> {
        if !self.refusals.absorb(events) {
            write.await?;
            self.summariser.note_recorded(events.len());
        }
        Ok(())
    }
}

impl Deref for Tenant {
    type Target = Owner;

    fn deref(&self) -> &Owner {
        &self.administrator
    }
}

#[async_trait]
impl AuditSink for Tenant {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.keep(events, self.store.record(events)).await
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.keep(events, self.store.record_ending(events)).await
    }
}

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("id", &self.id).finish_non_exhaustive()
    }
}
