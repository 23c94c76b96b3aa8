//! The kernel: a host's ports, from which turns are opened.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use sharedos_ports::{
    AccessContext, AuditSink, Clock, ContextToolProvider, EscalationSink, GrantSource,
    MessageTransport, Namespace, ReplayStore, Requirement, ResourceProvider, Timestamp,
    ToolNamespaceSettingsStore, UsageStore,
};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::authority::{AuthorityRefresh, TrustedAuthorityResolver};
use crate::builder::KernelBuilder;
use crate::catalog::Catalog;
use crate::fault::{Faults, ProviderKind};
use crate::policy::HostPolicy;
use crate::turn::Turn;

pub(crate) struct Ports {
    pub(crate) resolver: TrustedAuthorityResolver,
    pub(crate) audit: Box<dyn AuditSink>,
    pub(crate) policy: HostPolicy,
    pub(crate) usage: Option<Box<dyn UsageStore>>,
    pub(crate) tools: Catalog,
    pub(crate) tool_providers: Vec<Box<dyn ContextToolProvider>>,
    pub(crate) resources: HashMap<Namespace, Box<dyn ResourceProvider>>,
    pub(crate) transport: Option<Box<dyn MessageTransport>>,
    pub(crate) escalations: Option<Box<dyn EscalationSink>>,
    pub(crate) settings: Option<Box<dyn ToolNamespaceSettingsStore>>,
    pub(crate) replay: Option<Box<dyn ReplayStore>>,
    pub(crate) replay_retention: Duration,
    pub(crate) refresh: AuthorityRefresh,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) max_turn_age: Duration,
    pub(crate) faults: Faults,
    /// Operations that are finishing their record after their caller left.
    pub(crate) tasks: TaskTracker,
}

impl Ports {
    /// The resource provider that serves `asked`.
    pub(crate) fn provider_for(&self, asked: &Requirement) -> Option<&dyn ResourceProvider> {
        let provider = self.resources.get(&asked.resource.namespace)?;
        let serves = || provider.footprint(&asked.action).is_some();
        self.faults.call(ProviderKind::Resource, serves).ok()?.then_some(&**provider)
    }

    pub(crate) fn read_clock(&self) -> Option<Timestamp> {
        self.faults.call(ProviderKind::Clock, || self.clock.now()).ok()
    }
}

/// Stands between agents and whatever they act on. It keeps nothing from one turn to the next, and
/// clones are cheap.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) ports: Arc<Ports>,
}

impl Kernel {
    /// Starts a kernel from the two ports that it cannot do without.
    pub fn builder(
        grants: impl GrantSource + 'static,
        audit: impl AuditSink + 'static,
    ) -> KernelBuilder {
        KernelBuilder::new(Box::new(grants), Box::new(audit))
    }

    /// Loads the context's grants and the host's policy, once and concurrently.
    ///
    /// This never fails: a turn whose grants could not be established denies and records every
    /// operation, and [`Turn::authority`] says why.
    pub async fn open_turn(&self, context: AccessContext) -> Turn {
        let span = tracing::debug_span!("open_turn", trace = context.trace_id.as_str());
        Turn::open(Arc::clone(&self.ports), Arc::new(context)).instrument(span).await
    }

    /// Waits until every operation whose caller hung up has finished its record. Call it before
    /// the runtime shuts down.
    pub async fn settled(&self) {
        self.ports.tasks.close();
        self.ports.tasks.wait().await;
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").finish_non_exhaustive()
    }
}
