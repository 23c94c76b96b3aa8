//! A turn: one actor's authority and the host's policy, held for a short run of operations.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use sharedos_ports::{
    AccessContext, ContextToolProvider, MessageTransport, Namespace, ReasonCode, Requester,
    ResourceProvider, Tool, ToolNamespaceSettingsStore,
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
    /// The latest catalogue, which the next turn shares if it is given the same tools.
    last_provided: Mutex<Option<Arc<Provided>>>,
}

/// The tools that the providers gave, and the catalogue that they make with the kernel's own.
struct Provided {
    tools: Vec<Tool>,
    catalog: Catalog,
}

/// One actor's grants and the host's policy, as they stood when the turn was opened.
///
/// Clones are cheap, and are the same turn. Operations may run concurrently, and there is nothing to
/// release. Dropping an operation's future cancels it, and it is then recorded as `interrupted`.
///
/// A turn can name its grants, so it is the host's: hand it to no tool or runtime.
#[derive(Clone)]
pub struct Turn {
    shared: Arc<Shared>,
    requester: Option<Arc<dyn Requester>>,
}

struct Shared {
    state: Arc<TurnState>,
    providers: Arc<Providers>,
    catalog: OnceCell<Result<Arc<Provided>, Reported>>,
}

impl Turn {
    pub(crate) async fn open(
        ports: Arc<Ports>,
        providers: Arc<Providers>,
        context: AccessContext,
    ) -> Self {
        let state = Arc::new(TurnState::open(ports, Arc::new(context)).await);
        let shared = Arc::new(Shared { state, providers, catalog: OnceCell::new() });
        Self { shared, requester: None }
    }

    /// The same turn, whose tools and resource providers can report to `requester` and ask it things.
    #[must_use]
    pub fn with_requester(self, requester: Arc<dyn Requester>) -> Self {
        Self { requester: Some(requester), ..self }
    }

    pub(super) fn requester(&self) -> Option<Arc<dyn Requester>> {
        self.requester.clone()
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
        &self.shared.state
    }

    pub(super) fn providers(&self) -> &Providers {
        &self.shared.providers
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
        if let Err(failure) = &mut ended.result {
            self.ask_if_approvable(failure).await;
        }
        ended
    }

    pub(super) async fn ask_if_approvable(&self, failure: &mut Failure) {
        if let Some((intent, waiver)) = failure.approvable.take() {
            Box::pin(self.ask_about(&mut failure.error, &intent, waiver)).await;
        }
    }

    /// Providers are asked at most once, so the turn keeps the catalogue that it published.
    pub(super) async fn catalog(&self) -> Result<&Catalog, Failure> {
        if self.providers().tool_providers.is_empty() {
            return Ok(&self.providers().tools);
        }
        let loaded = self.shared.catalog.get_or_init(|| Box::pin(self.load_catalog())).await;
        match loaded {
            Ok(provided) => Ok(&provided.catalog),
            Err(Reported) => Err(Failure::failed(ReasonCode::ToolCatalogUnavailable)),
        }
    }

    async fn load_catalog(&self) -> Result<Arc<Provided>, Reported> {
        const KIND: ProviderKind = ProviderKind::Catalog;
        let faults = &self.state().ports.faults;
        let Providers { tool_providers, host_tools, last_provided, .. } = self.providers();
        let asked = tool_providers.iter().map(|it| faults.ask(KIND, || it.tools(self.context())));
        let mut tools = Vec::new();
        for provided in join_all(asked).await {
            tools.extend(provided?);
        }
        let last = last_provided.lock().clone();
        if let Some(last) = last
            && last.tools.len() == tools.len()
            && last.tools.iter().zip(&tools).all(|(known, given)| known.is_same(given))
        {
            return Ok(last);
        }

        let mut catalog = self.providers().tools.clone();
        for tool in &tools {
            match host_tools.entry(tool.clone()).and_then(|entry| catalog.add(entry)) {
                Ok(()) => {}
                // One bad definition costs only that tool. A clash of names leaves no way to
                // tell which tool a caller means.
                Err(error @ BuildError::InvalidTool { .. }) => {
                    faults.report(KIND, error);
                }
                Err(error) => return Err(faults.report(KIND, error)),
            }
        }
        let provided = Arc::new(Provided { tools, catalog });
        *last_provided.lock() = Some(Arc::clone(&provided));
        Ok(provided)
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("context", self.context()).finish_non_exhaustive()
    }
}
