//! A turn: one actor's authority and the host's policy, held for a short run of operations.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::join_all;
use sharedos_ports::{
    AccessContext, ContextToolProvider, MessageTransport, Namespace, ReasonCode, ResourceProvider,
    ToolNamespaceSettingsStore,
};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::catalog::{BuildError, Catalog};
use super::handler::HostTools;
use crate::authority::{AuthorityUnavailable, ResolvedAuthority};
use crate::fault::{ProviderKind, Reported};
use crate::pipeline::{Ended, Failure, Operation, Ports, TurnState, mediate};

/// The host code that carries effects out.
#[derive(Default)]
pub(crate) struct Providers {
    /// The tools that exist for every context.
    pub(crate) tools: Catalog,
    pub(crate) tool_providers: Vec<Box<dyn ContextToolProvider>>,
    pub(crate) host_tools: HostTools,
    pub(crate) resources: HashMap<Namespace, Arc<dyn ResourceProvider>>,
    pub(crate) transport: Option<Arc<dyn MessageTransport>>,
    pub(crate) settings: Option<Arc<dyn ToolNamespaceSettingsStore>>,
}

/// One actor's grants and the host's policy, as they stood when the turn was opened.
///
/// Clones are cheap, and are the same turn. Operations may run concurrently, and there is nothing to
/// release. Dropping an operation's future cancels it, and it is then recorded as `interrupted`.
///
/// A turn can name its grants, so it is the host's: hand it to no tool or runtime.
#[derive(Clone)]
pub struct Turn(Arc<Shared>);

struct Shared {
    state: Arc<TurnState>,
    providers: Arc<Providers>,
    catalog: OnceCell<Result<Catalog, Reported>>,
}

impl Turn {
    pub(crate) async fn open(
        ports: Arc<Ports>,
        providers: Arc<Providers>,
        context: AccessContext,
    ) -> Self {
        let state = Arc::new(TurnState::open(ports, Arc::new(context)).await);
        Self(Arc::new(Shared { state, providers, catalog: OnceCell::new() }))
    }

    /// The context that the turn was opened for.
    pub fn context(&self) -> &AccessContext {
        &self.state().context
    }

    /// The grants that were loaded when the turn opened, or why there are none.
    pub fn authority(&self) -> Result<&ResolvedAuthority, AuthorityUnavailable> {
        self.state().authority.as_deref().map_err(Clone::clone)
    }

    pub(super) fn state(&self) -> &Arc<TurnState> {
        &self.0.state
    }

    pub(super) fn providers(&self) -> &Providers {
        &self.0.providers
    }

    /// Mediates an operation that is cancelled only by dropping its future.
    pub(super) async fn attempt(&self, operation: impl Operation) -> Ended {
        self.attempt_until(operation, CancellationToken::new()).await
    }

    /// Mediates an operation and, if only rules that ask refuse it, puts it to a person.
    pub(super) async fn attempt_until(
        &self,
        operation: impl Operation,
        cancel: CancellationToken,
    ) -> Ended {
        let mut ended = mediate(self.state(), operation, cancel).await;
        if let Err(failure) = &mut ended.result
            && let Some((intent, waiver)) = failure.approvable.take()
        {
            Box::pin(self.ask_about(&mut failure.error, &intent, waiver)).await;
        }
        ended
    }

    /// Providers are asked at most once, so the turn keeps the catalogue that it published.
    pub(super) async fn catalog(&self) -> Result<&Catalog, Failure> {
        if self.providers().tool_providers.is_empty() {
            return Ok(&self.providers().tools);
        }
        let loaded = self.0.catalog.get_or_init(|| Box::pin(self.load_catalog())).await;
        loaded.as_ref().map_err(|_| Failure::failed(ReasonCode::ToolCatalogUnavailable))
    }

    async fn load_catalog(&self) -> Result<Catalog, Reported> {
        const KIND: ProviderKind = ProviderKind::Catalog;
        let faults = &self.state().ports.faults;
        let Providers { tools, tool_providers, host_tools, .. } = self.providers();
        let asked = tool_providers.iter().map(|it| faults.ask(KIND, || it.tools(self.context())));

        let mut catalog = tools.clone();
        for provided in join_all(asked).await {
            for tool in provided? {
                match host_tools.entry(tool).and_then(|entry| catalog.add(entry)) {
                    Ok(()) => {}
                    // One bad definition costs only that tool. A clash of names leaves no way to
                    // tell which tool a caller means.
                    Err(error @ BuildError::InvalidTool { .. }) => {
                        faults.report(KIND, error);
                    }
                    Err(error) => return Err(faults.report(KIND, error)),
                }
            }
        }
        Ok(catalog)
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("context", self.context()).finish_non_exhaustive()
    }
}
