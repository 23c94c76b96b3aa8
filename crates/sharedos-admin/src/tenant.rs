//! One tenant of a store.

use std::fmt;
use std::sync::Arc;

use sharedos_ports::{
    AccessContext, Address, AuditEvent, AuditSink, Id, Identity, NamespaceId, PortError, Purpose,
    Timestamp, async_trait,
};
use sharedos_store::sql::{Operator, Store, StoreError};

use crate::error::Result;
use crate::index::summaries::Summariser;
use crate::login::login;
use crate::refusal_limit::RefusalLimit;

type Guard = dyn Fn() -> Result + Send + Sync;

/// One tenant of a store, as its owner administers it. Clones are cheap, and share the store.
///
/// It is also an [`AuditSink`] that keeps the trail's index current and merges floods of refusals.
#[derive(Clone)]
pub struct Tenant {
    pub(crate) store: Store,
    pub(crate) id: NamespaceId,
    pub(crate) owner: Address,
    pub(crate) summariser: Arc<Summariser>,
    refusals: Arc<RefusalLimit>,
    guard: Option<Arc<Guard>>,
}

/// Who acts, and on what authority.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Acting {
    /// The actor.
    pub actor: Address,
    /// What it acts for.
    pub purpose: Purpose,
    /// CountKey grants it uses, if not the owner's.
    pub via: Option<Address>,
    /// Which of its sessions this is, if not the default one. Each has its own home in the sandbox.
    pub session: Option<Id>,
}

impl Acting {
    /// `actor`, with the grants that it has from the owner.
    pub fn new(actor: Address, purpose: Purpose) -> Self {
        Self { actor, purpose, via: None, session: None }
    }
}

impl Tenant {
    /// The tenant `id` of `store`, in which `owner` issues grants and answers requests.
    pub fn new(store: Store, id: NamespaceId, owner: Address) -> Self {
        let summariser = Summariser::new(store.clone());
        let refusals = RefusalLimit::new(store.clone());
        Self { store, id, owner, summariser, refusals, guard: None }
    }

    /// Asks `guard` before all that can widen authority: [`grant`](Self::grant),
    /// [`import`](Self::import), [`create_token`](Self::create_token), [`approve`](Self::approve) and
    /// [`clear_session`](Self::clear_session). They fail with its error.
    #[must_use]
    pub fn guarded_by(self, guard: impl Fn() -> Result + Send + Sync + 'static) -> Self {
        Self { guard: Some(Arc::new(guard)), ..self }
    }

    pub(crate) fn check_guard(&self) -> Result {
        self.guard.as_ref().map_or(Ok(()), |guard| guard())
    }

    /// The context in which `acting` acts here, with no tool namespace switched on.
    pub fn bare_context(&self, acting: &Acting) -> AccessContext {
        let Acting { actor, purpose, via, session } = acting.clone();
        let mut context = AccessContext::new(self.id.clone(), actor, self.owner.clone(), purpose);
        if let Some(delegator) = via {
            context.authority = delegator;
        }
        if let Some(session) = session {
            context.session = session;
        }
        context
    }

    /// The context in which `identity` has acted here, with no tool namespace switched on.
    pub fn context_of(&self, identity: &Identity) -> AccessContext {
        let mut acting = Acting::new(identity.actor.clone(), identity.purpose.clone());
        acting.via = Some(identity.authority.clone());
        acting.session = Some(identity.session.clone());
        AccessContext { trace_id: identity.trace_id.clone(), ..self.bare_context(&acting) }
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

    /// Who the trail names for each change: this process's user, on the owner's behalf.
    pub fn operator(&self) -> Operator {
        Operator { login: login(), namespace_id: self.id.clone(), owner: self.owner.clone() }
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
