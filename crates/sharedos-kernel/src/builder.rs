//! Putting a kernel together.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AuditSink, Clock, ContextToolProvider, DelegationResolver, EscalationSink, GrantSource,
    HostCeiling, LabelStore, MessageTransport, Namespace, PolicySource, ReplayStore,
    ResourceProvider, Timestamp, Tool, ToolNamespaceSettingsStore, UsageStore,
};
use tokio_util::task::TaskTracker;

use crate::authority::{AuthorityRefresh, AuthorityResolver};
use crate::decide::HostPolicy;
use crate::fault::{Faults, ProviderError};
use crate::kernel::Kernel;
use crate::operations::{BuildError, CatalogTool, Providers, escalate_tool, send_tool};
use crate::pipeline::Ports;

/// Collects a kernel's ports; see [`Kernel::builder`].
#[must_use]
pub struct KernelBuilder {
    ports: Ports,
    providers: Providers,
    first_error: Option<BuildError>,
}

impl Kernel {
    /// Starts a kernel from the two ports that it cannot do without.
    pub fn builder(
        grants: impl GrantSource + 'static,
        audit: impl AuditSink + 'static,
    ) -> KernelBuilder {
        let ports = Ports {
            resolver: AuthorityResolver::new(Box::new(grants)),
            audit: Box::new(audit),
            policy: HostPolicy::None,
            usage: None,
            escalations: None,
            replay: None,
            labels: None,
            replay_retention: Duration::from_hours(24),
            refresh: AuthorityRefresh::default(),
            clock: Box::new(Timestamp::now),
            max_turn_age: Duration::from_mins(10),
            faults: Faults { hook: None, deadline: Duration::from_secs(5) },
            tasks: TaskTracker::new(),
        };
        KernelBuilder { ports, providers: Providers::default(), first_error: None }
    }
}

impl KernelBuilder {
    /// Counts the uses and amounts of bounded grants. Without it they allow nothing.
    pub fn usage_store(mut self, store: impl UsageStore + 'static) -> Self {
        self.ports.usage = Some(Box::new(store));
        self
    }

    /// Keeps the labels of sessions. Without it, rules that use labels refuse everything.
    pub fn label_store(mut self, store: impl LabelStore + 'static) -> Self {
        self.ports.labels = Some(Box::new(store));
        self
    }

    /// Finds the ancestors of derived grants. Without it they allow nothing.
    pub fn delegation_resolver(mut self, resolver: impl DelegationResolver + 'static) -> Self {
        self.ports.resolver.ancestors = Some(Box::new(resolver));
        self
    }

    /// Loads a policy once a turn, and puts every allow to `ceiling` along with it.
    pub fn policy<S, C>(self, source: S, ceiling: C) -> Self
    where
        S: PolicySource + 'static,
        C: HostCeiling<Policy = S::Policy> + 'static,
    {
        self.install(HostPolicy::pair(source, ceiling))
    }

    /// Puts every allow to a ceiling that holds its own state, and is handed no policy.
    pub fn host_ceiling(self, ceiling: impl HostCeiling + 'static) -> Self {
        self.install(HostPolicy::ceiling(ceiling))
    }

    /// Loads a policy once a turn and records its version, but **enforces nothing**.
    pub fn unenforced_policy_source(self, source: impl PolicySource + 'static) -> Self {
        self.install(HostPolicy::source(source))
    }

    fn install(mut self, policy: HostPolicy) -> Self {
        match std::mem::replace(&mut self.ports.policy, policy) {
            HostPolicy::None => self,
            _ => self.fail(BuildError::DuplicatePolicy),
        }
    }

    /// Adds tools that exist for every context.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        for tool in tools {
            let entry = self.providers.host_tools.entry(tool);
            self = self.add_tool(entry);
        }
        self
    }

    fn add_tool(mut self, entry: Result<CatalogTool, BuildError>) -> Self {
        match entry.and_then(|entry| self.providers.tools.add(entry)) {
            Ok(()) => self,
            Err(error) => self.fail(error),
        }
    }

    /// Adds a source of tools that depend on the context.
    pub fn tool_provider(mut self, provider: impl ContextToolProvider + 'static) -> Self {
        self.providers.tool_providers.push(Box::new(provider));
        self
    }

    /// Serves [`Turn::invoke_resource`](crate::Turn::invoke_resource) for one namespace.
    pub fn resource_provider(
        mut self,
        namespace: Namespace,
        provider: impl ResourceProvider + 'static,
    ) -> Self {
        match self.providers.resources.insert(namespace.clone(), Arc::new(provider)) {
            None => self,
            Some(_) => self.fail(BuildError::DuplicateResourceProvider(namespace)),
        }
    }

    /// Carries messages, and adds the tool `messages.send`.
    pub fn message_transport(mut self, transport: impl MessageTransport + 'static) -> Self {
        let transport = Arc::new(transport);
        self.providers.transport = Some(transport.clone());
        self.add_tool(send_tool(transport))
    }

    /// Keeps escalations, and adds the tool `sharedos.escalate`. A call that only rules which ask
    /// refuse is filed there too, if its actor may escalate.
    pub fn escalation_sink(mut self, sink: impl EscalationSink + 'static) -> Self {
        let sink = Arc::new(sink);
        self.ports.escalations = Some(sink.clone());
        self.add_tool(escalate_tool(sink))
    }

    /// Keeps what [`Turn::update_tool_namespaces`](crate::Turn::update_tool_namespaces) is given.
    pub fn namespace_settings(mut self, store: impl ToolNamespaceSettingsStore + 'static) -> Self {
        self.providers.settings = Some(Arc::new(store));
        self
    }

    /// Runs each write, message and execution at most once under the id that its caller chose.
    pub fn replay_store(mut self, store: impl ReplayStore + 'static) -> Self {
        self.ports.replay = Some(Box::new(store));
        self
    }

    /// For how long after its `requestedAt` a request may be sent again; 24 hours by default.
    pub fn replay_retention(mut self, retention: Duration) -> Self {
        self.ports.replay_retention = retention;
        self
    }

    /// When a turn loads its grants; once by default.
    pub fn authority_refresh(mut self, refresh: AuthorityRefresh) -> Self {
        self.ports.refresh = refresh;
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.ports.clock = Box::new(clock);
        self
    }

    /// How long a source, store or sink may take over one answer; 5 seconds by default. An effect
    /// itself has no deadline.
    pub fn load_deadline(mut self, deadline: Duration) -> Self {
        self.ports.faults.deadline = deadline;
        self
    }

    /// How long a turn may be used, and so how long it can outlive a revocation; 10 minutes by
    /// default.
    pub fn max_turn_age(mut self, age: Duration) -> Self {
        self.ports.max_turn_age = age;
        self
    }

    /// Receives every error and panic of a port. Their text goes nowhere else.
    pub fn on_provider_error(
        mut self,
        hook: impl Fn(&ProviderError) + Send + Sync + 'static,
    ) -> Self {
        self.ports.faults.hook = Some(Box::new(hook));
        self
    }

    fn fail(mut self, error: BuildError) -> Self {
        self.first_error.get_or_insert(error);
        self
    }

    /// The kernel, or the first mistake made in describing it.
    pub fn build(self) -> Result<Kernel, BuildError> {
        match self.first_error {
            None => Ok(Kernel { ports: Arc::new(self.ports), providers: Arc::new(self.providers) }),
            Some(error) => Err(error),
        }
    }
}

impl fmt::Debug for KernelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelBuilder").finish_non_exhaustive()
    }
}
