//! A SQL store as ports that work in any process, and that do their waiting on the runtime.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::poll_immediate;
use sharedos_admin::Tenant;
use sharedos_ports::{
    AccessContext, AuditEvent, AuditSink, CapabilityGrant, Charge, DelegationResolver, Draw,
    Escalation, EscalationSink, GrantId, GrantSet, GrantSource, GrantSourceError, HandlerError, Id,
    Label, LabelStore, NamespaceId, PortError, RaisedLabel, Receipt, Spending, UsageStore,
    async_trait,
};
use sharedos_store::sql::Store;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Error, Result};
use crate::process::{Lease, OpenStore, Process};

/// A URL can hold a password, so this has no `Debug`.
#[derive(Clone)]
pub(crate) enum Location {
    File(PathBuf),
    Url(String),
}

impl Location {
    pub(crate) fn parse(store: &str) -> Result<Self> {
        let store = store.trim();
        let remedy = "give the path of a file or a postgres:// URL, or leave it out for memory";
        match store.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Url(store.to_owned())),
            None if !matches!(store, "" | ":memory:") && !store.starts_with('~') => {
                // The program may change its directory before the store is opened.
                std::path::absolute(store).map(Self::File).map_err(Error::invalid)
            }
            _ => Err(Error::invalid(format!("the store cannot be used; {remedy}"))),
        }
    }

    async fn open(&self, process: &Process) -> Result<OpenStore> {
        let store = match self {
            Self::File(path) => {
                process.claim_file(path)?;
                let opened = Store::sqlite(path).await;
                opened
                    .map_err(|error| Error::unavailable(format!("{}: {error}", path.display())))?
            }
            Self::Url(url) => Store::postgres(url).await.map_err(Error::unavailable)?,
        };
        // As a sink it goes by the tenant of each event.
        let trail = Tenant::new(store.clone(), "any".parse()?, "service:any".parse()?);
        Ok(OpenStore { store, trail })
    }
}

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) location: Arc<Location>,
    pub(crate) lease: Arc<Lease>,
}

impl Database {
    /// Does `work` on this process's store, and moves it to the runtime if it has to wait.
    ///
    /// Left in the caller's future, it would hold a connection for as long as the program is busy
    /// with something else. That may be a blocking call which needs the same connection.
    pub(crate) async fn with<T: Send + 'static, F: Future<Output = T> + Send>(
        &self,
        work: impl FnOnce(OpenStore) -> F + Send + 'static,
    ) -> Result<T> {
        let process = Process::current()?;
        let (runtime, resources) = (process.handle.clone(), process.resources(&self.lease));
        let location = Arc::clone(&self.location);
        let mut work = Box::pin(async move {
            let open = resources.store.get_or_try_init(|| location.open(&process)).await?;
            Ok(work(open.clone()).await)
        });
        match poll_immediate(&mut work).await {
            Some(done) => done,
            None => {
                AbortOnDropHandle::new(runtime.spawn(work)).await.map_err(Error::unavailable)?
            }
        }
    }
}

#[async_trait]
impl GrantSource for Database {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        let context = context.clone();
        let loaded = self.with(|open| async move { open.store.load(&context).await }).await;
        loaded.map_err(|error| GrantSourceError::Unavailable(error.into()))?
    }
}

#[async_trait]
impl DelegationResolver for Database {
    async fn ancestors(
        &self,
        tenant: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        let (tenant, ids) = (tenant.clone(), ids.to_vec());
        self.with(|open| async move { open.store.ancestors(&tenant, &ids).await }).await?
    }

    async fn revision(&self) -> Result<Option<u64>, PortError> {
        self.with(|open| async move { DelegationResolver::revision(&open.store).await }).await?
    }
}

/// Each charge is followed by a decision in the same store, whose sync covers it.
#[async_trait]
impl UsageStore for Database {
    async fn spent(
        &self,
        tenant: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<Spending>, PortError> {
        let (tenant, ids) = (tenant.clone(), ids.to_vec());
        self.with(|open| async move { open.store.spent(&tenant, &ids).await }).await?
    }

    async fn charge(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        let (tenant, draws) = (tenant.clone(), draws.to_vec());
        self.with(|open| async move { open.store.sharing_syncs().charge(&tenant, &draws).await })
            .await?
    }

    async fn refund(&self, tenant: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        let (tenant, draws) = (tenant.clone(), draws.to_vec());
        self.with(|open| async move { open.store.sharing_syncs().refund(&tenant, &draws).await })
            .await?
    }
}

#[async_trait]
impl LabelStore for Database {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        let context = context.clone();
        self.with(|open| async move { open.store.labels(&context).await }).await?
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let (context, labels) = (context.clone(), labels.to_vec());
        self.with(|open| async move { open.store.raise(&context, &labels).await }).await?
    }
}

#[async_trait]
impl EscalationSink for Database {
    async fn submit(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        let (asked, context) = (asked.clone(), context.clone());
        self.with(|open| async move { open.store.submit(&asked, &context).await }).await?
    }

    async fn receipt(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        let (asked, context) = (asked.clone(), context.clone());
        self.with(|open| async move { open.store.receipt(&asked, &context).await }).await?
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        let (id, context) = (id.clone(), context.clone());
        self.with(move |open| async move { open.store.wait(&id, &context, patience).await }).await?
    }
}

#[async_trait]
impl AuditSink for Database {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let events = events.to_vec();
        self.with(|open| async move { open.trail.record(&events).await }).await?
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let events = events.to_vec();
        self.with(|open| async move { open.trail.record_ending(&events).await }).await?
    }
}
