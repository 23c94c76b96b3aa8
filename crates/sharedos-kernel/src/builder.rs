//! Putting a kernel together.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use sharedos_ports::limits::MAX_TOOLS;
use sharedos_ports::{
    AuditSink, Clock, ContextToolProvider, DelegationResolver, EscalationSink, GrantSource,
    HostCeiling, MessageTransport, Namespace, PolicySource, ReplayStore, ResourceProvider,
    Timestamp, Tool, ToolName, ToolNamespaceSettingsStore, UsageStore,
};
use tokio_util::task::TaskTracker;

use crate::authority::{AuthorityRefresh, TrustedAuthorityResolver};
use crate::catalog::{Catalog, Effect};
use crate::fault::{Faults, ProviderError};
use crate::kernel::{Kernel, Ports};
use crate::policy::HostPolicy;
use crate::turn::{escalate_tool, send_tool};

/// Why a kernel could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Two tools have one name.
    #[error("two tools are named {0:?}; rename one")]
    DuplicateTool(ToolName),
    /// A tool's definition cannot be used.
    #[error("the tool {tool:?} cannot be used: {problem}")]
    InvalidTool {
        /// The tool.
        tool: ToolName,
        /// What is wrong with it.
        problem: String,
    },
    /// The catalogue is past its limit.
    #[error("a catalogue holds at most {MAX_TOOLS} tools")]
    TooManyTools,
    /// Two resource providers serve one namespace.
    #[error("two resource providers serve {0:?}; keep one")]
    DuplicateResourceProvider(Namespace),
    /// A second policy would silently take the place of the first.
    #[error("a kernel has one policy; write a ceiling that asks both of yours")]
    DuplicatePolicy,
}

/// Collects a kernel's ports; see [`Kernel::builder`].
#[must_use]
pub struct KernelBuilder {
    ports: Ports,
    first_error: Option<BuildError>,
}

impl KernelBuilder {
    pub(crate) fn new(source: Box<dyn GrantSource>, audit: Box<dyn AuditSink>) -> Self {
        let ports = Ports {
            resolver: TrustedAuthorityResolver { source, ancestors: None },
            audit,
            policy: HostPolicy::None,
            usage: None,
            tools: Catalog::default(),
            tool_providers: Vec::new(),
            resources: HashMap::default(),
            transport: None,
            escalations: None,
            settings: None,
            replay: None,
            replay_retention: Duration::from_hours(24),
            refresh: AuthorityRefresh::default(),
            clock: Box::new(Timestamp::now),
            max_turn_age: Duration::from_mins(10),
            faults: Faults { hook: None, deadline: Duration::from_secs(5) },
            tasks: TaskTracker::new(),
        };
        Self { ports, first_error: None }
    }

    /// Counts the uses of bounded grants. Without it they allow nothing.
    pub fn usage_store(mut self, store: impl UsageStore + 'static) -> Self {
        self.ports.usage = Some(Box::new(store));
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
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.add_tools(tools, Effect::Handler)
    }

    fn add_tools(mut self, tools: impl IntoIterator<Item = Tool>, effect: Effect) -> Self {
        match tools.into_iter().try_for_each(|tool| self.ports.tools.add(tool, effect)) {
            Ok(()) => self,
            Err(error) => self.fail(error),
        }
    }

    /// Adds a source of tools that depend on the context.
    pub fn tool_provider(mut self, provider: impl ContextToolProvider + 'static) -> Self {
        self.ports.tool_providers.push(Box::new(provider));
        self
    }

    /// Serves [`Turn::invoke_resource`](crate::Turn::invoke_resource) for one namespace.
    pub fn resource_provider(
        mut self,
        namespace: Namespace,
        provider: impl ResourceProvider + 'static,
    ) -> Self {
        match self.ports.resources.insert(namespace.clone(), Box::new(provider)) {
            None => self,
            Some(_) => self.fail(BuildError::DuplicateResourceProvider(namespace)),
        }
    }

    /// Carries messages, and adds the tool `messages.send`.
    pub fn message_transport(mut self, transport: impl MessageTransport + 'static) -> Self {
        self.ports.transport = Some(Box::new(transport));
        self.add_tools(send_tool(), Effect::Send)
    }

    /// Keeps escalations, and adds the tool `sharedos.escalate`.
    pub fn escalation_sink(mut self, sink: impl EscalationSink + 'static) -> Self {
        self.ports.escalations = Some(Box::new(sink));
        self.add_tools(escalate_tool(), Effect::Escalate)
    }

    /// Keeps what [`Turn::update_tool_namespaces`](crate::Turn::update_tool_namespaces) is given.
    pub fn namespace_settings(mut self, store: impl ToolNamespaceSettingsStore + 'static) -> Self {
        self.ports.settings = Some(Box::new(store));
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
            None => Ok(Kernel { ports: Arc::new(self.ports) }),
            Some(error) => Err(error),
        }
    }
}

impl fmt::Debug for KernelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelBuilder").finish_non_exhaustive()
    }
}
