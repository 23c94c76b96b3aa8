//! The host's policy, which can narrow what grants allow and never widen it.

use async_trait::async_trait;
use serde_json::Value;

use super::decision::AllowedDecision;
use crate::authority::{AccessContext, Extent, Reading, Requirement};
use crate::error::PortError;
use crate::names::{Action, Address, Amount, Label, Namespace, ResourceRef, RuleName, ToolName};

/// A policy, and its source's name for this state of it.
#[derive(Debug)]
pub struct LoadedPolicy<P> {
    /// Handed to the ceiling as it stands. The kernel never looks inside.
    pub policy: P,
    /// A revision, etag or hash, for the audit trail. An empty one is an outage.
    pub version: String,
}

/// Loads the host's policy once a turn, alongside the grants.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait PolicySource: Send + Sync {
    /// What is loaded.
    type Policy: Send + Sync + 'static;

    /// All that the ceiling will need to judge this context's requests.
    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<Self::Policy>, PortError>;
}

/// Judges each request that a grant allows, before any use is charged.
///
/// It is synchronous so that it cannot wait on a network or a model: whatever it needs to know, a
/// [`PolicySource`] loads beforehand.
#[auto_impl::auto_impl(Arc)]
pub trait HostCeiling: Send + Sync {
    /// What the matching [`PolicySource`] loads; `()` for a ceiling that has none.
    type Policy: Send + Sync + 'static;

    /// Keeps `decision` or refuses it. `policy` is `None` when no source is installed.
    ///
    /// At [`Phase::Discovery`], refuse only what you would refuse at every invocation. An error, a
    /// panic or an allow that names another grant denies `host_policy_unavailable`.
    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        policy: Option<&Self::Policy>,
    ) -> Result<HostCeilingVerdict, PortError>;

    /// Whether a verdict under `policy` can depend on a call's arguments. If it cannot, a sandbox
    /// keeps the names and listings that one command has seen for the next.
    fn reads_arguments(&self, _policy: Option<&Self::Policy>) -> bool {
        true
    }

    /// The labels that an allowed `request` adds to its session. The kernel keeps them in its
    /// [`LabelStore`](crate::LabelStore) before anything of the operation is released.
    fn labels(
        &self,
        _request: &AuthorizationRequest<'_>,
        _context: &AccessContext,
        _policy: Option<&Self::Policy>,
    ) -> Vec<Label> {
        Vec::new()
    }

    /// Whether it could refuse or label `part`, or anything below that, and not `whole`, under any
    /// labels. If so, a sandbox looks inside a connection and decides each request.
    fn tells_apart(
        &self,
        _part: &AuthorizationRequest<'_>,
        _whole: &AuthorizationRequest<'_>,
        _context: &AccessContext,
        _policy: Option<&Self::Policy>,
    ) -> bool {
        false
    }

    /// Whether it gives or reads any label under `policy`. If not, the label store is left alone.
    fn uses_labels(&self, _policy: Option<&Self::Policy>) -> bool {
        true
    }
}

/// What a ceiling answers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum HostCeilingVerdict {
    /// The decision that it was handed, unchanged.
    Allow(AllowedDecision),
    /// A refusal, which is recorded as `host_policy_denied`.
    Deny(HostPolicyDenial),
}

/// A ceiling's refusal. It may name its rule, and cannot choose its code.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostPolicyDenial {
    /// The rule that refused. The audit trail and the caller both see it.
    pub rule: Option<RuleName>,
    /// If only rules that ask refused, all of them. A person's approval waives these.
    pub ask: Vec<RuleName>,
    /// The session's labels that brought the refusal about.
    pub after: Vec<Label>,
}

impl HostCeilingVerdict {
    /// A refusal by the named rule.
    pub fn deny(rule: RuleName) -> Self {
        Self::Deny(HostPolicyDenial { rule: Some(rule), ..HostPolicyDenial::default() })
    }

    /// A refusal by rules that a person may lift. Give every such rule that refuses, leave out those
    /// that the request [`waives`](AuthorizationRequest::waives), and never ask at discovery.
    pub fn ask(rules: impl IntoIterator<Item = RuleName>) -> Self {
        let ask = Vec::from_iter(rules);
        Self::Deny(HostPolicyDenial { rule: ask.first().cloned(), ask, after: Vec::new() })
    }

    /// Adds to a refusal that it came about because the session has `labels`.
    pub fn after(mut self, labels: &[Label]) -> Self {
        if let Self::Deny(denial) = &mut self {
            denial.after.extend_from_slice(labels);
            denial.after.sort_unstable();
            denial.after.dedup();
        }
        self
    }
}

/// What a ceiling is asked about.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct AuthorizationRequest<'a> {
    /// The resource. At discovery, where the grant and the tool's declaration overlap.
    pub resource: &'a ResourceRef,
    /// The action.
    pub action: &'a Action,
    /// How much below the resource is touched. At discovery, [`Extent::EachEntry`] stands for
    /// "something at or below it".
    pub extent: Extent,
    /// Whether the resource is to become a symbolic link. Files that were judged by other names
    /// then appear below it, so a ceiling should refuse a link on the way to what it guards.
    pub is_link: bool,
    /// Whether only a draft is touched: a copy that no one but the actor sees until a person applies
    /// it. A ceiling may allow that where it refuses the resource itself.
    pub is_draft: bool,
    /// Whether the change is to a copy of the resource elsewhere, as in a push. That can have no
    /// draft, so a ceiling may ask a person where it would allow one.
    pub is_pushed: bool,
    /// The tool, if the request comes through one.
    pub tool: Option<ToolRef<'a>>,
    /// For a call that a confined process makes, the call that started the process.
    pub via: Option<Via<'a>>,
    /// The other [readings](Requirement::readings). The ceiling is asked about each in its turn.
    pub readings: &'a [Reading],
    /// How many segments the path of a capability must have to meet it.
    pub least_depth: usize,
    /// Whether a catalogue is being built or something is about to happen.
    pub phase: Phase<'a>,
    /// Who passed the matched grant on: the holders of its ancestors, nearest first.
    pub delegators: &'a [Address],
    /// The agent that an execution is running, which may be using its sender's grants.
    pub agent: Option<&'a Address>,
    /// The rules that the matched grant waives. Only a rule that asks may yield to this.
    pub waives: &'a [RuleName],
    /// The session's labels, read after the arguments were fixed. `None` if the kernel has no label
    /// store, and a ceiling that depends on them must then return an error.
    pub labels: Option<&'a [Label]>,
    /// What this part of the operation amounts to.
    pub amount: Option<Amount>,
    /// What all its parts amount to.
    pub total_amount: Option<Amount>,
    /// The arguments that do not fit the schema of a tool which
    /// [checks them itself](crate::ToolHandler::checks_all_arguments_but). It may take `"100"` for a
    /// number, so conclude nothing from their values.
    pub misfits: &'a [String],
}

/// The tool behind a request.
#[derive(Debug, Clone, Copy)]
pub struct ToolRef<'a> {
    /// Its name.
    pub name: &'a ToolName,
    /// Its tool namespace.
    pub namespace: &'a Namespace,
}

/// The call behind a confined process.
#[derive(Debug, Clone, Copy)]
pub struct Via<'a> {
    /// Its tool.
    pub tool: ToolRef<'a>,
    /// Its arguments, if it has any.
    pub arguments: Option<&'a Value>,
}

/// When a ceiling is asked.
#[derive(Debug, Clone, Copy)]
pub enum Phase<'a> {
    /// To learn whether something could ever be used.
    Discovery,
    /// About one operation.
    Invocation {
        /// The operation's arguments or input, if it has any. All but the
        /// [`misfits`](AuthorizationRequest::misfits) fit its schema.
        arguments: Option<&'a Value>,
    },
}

impl<'a> AuthorizationRequest<'a> {
    /// A request about `resource` alone, through no tool, by the context's actor in its own right
    /// and in a session that has no label.
    pub fn new(resource: &'a ResourceRef, action: &'a Action, phase: Phase<'a>) -> Self {
        Self {
            resource,
            action,
            extent: Extent::Exact,
            is_link: false,
            is_draft: false,
            is_pushed: false,
            tool: None,
            via: None,
            readings: &[],
            least_depth: 0,
            phase,
            delegators: &[],
            agent: None,
            waives: &[],
            labels: Some(&[]),
            amount: None,
            total_amount: None,
            misfits: &[],
        }
    }

    /// As [`new`](Self::new), for all that `wanted` says.
    pub fn of(wanted: &'a Requirement, phase: Phase<'a>) -> Self {
        let Requirement {
            resource,
            action,
            extent,
            amount,
            is_link,
            is_draft,
            is_pushed,
            readings,
            least_depth,
        } = wanted;
        Self {
            extent: *extent,
            amount: *amount,
            is_link: *is_link,
            is_draft: *is_draft,
            is_pushed: *is_pushed,
            readings,
            least_depth: *least_depth,
            ..Self::new(resource, action, phase)
        }
    }

    /// The request as `reading` describes it.
    #[must_use]
    pub fn read_as(&self, Reading { resource, action, .. }: &'a Reading) -> Self {
        Self { resource, action, extent: Extent::Exact, ..*self }
    }

    /// The request in each of its other readings that lies at or above its resource.
    pub fn wider(&self) -> impl Iterator<Item = (Self, &'a Reading)> {
        let is_above = |reading: &&Reading| {
            reading.resource.namespace == self.resource.namespace
                && reading.resource.owner == self.resource.owner
                && self.resource.path.starts_with(&reading.resource.path)
        };
        self.readings.iter().filter(is_above).map(|reading| (self.read_as(reading), reading))
    }

    /// Everyone who has a hand in the request: the actor, its delegators and the running agent.
    ///
    /// A rule about an actor should hold for each of them. One that reads `context.actor` alone is
    /// escaped by delegating.
    pub fn parties(&self, context: &'a AccessContext) -> impl Iterator<Item = &'a Address> {
        [&context.actor].into_iter().chain(self.delegators).chain(self.agent)
    }

    /// Whether it has arguments that `schema` accepts, and none that it reads is a misfit.
    #[cfg(feature = "jsonschema")]
    pub fn fits(&self, schema: &crate::authority::ArgumentSchema) -> bool {
        self.arguments().is_some_and(|arguments| schema.accepts(arguments))
            && !self.misfits.iter().any(|argument| schema.reads(argument))
    }

    /// The arguments of the invocation, if it is one and has some.
    pub fn arguments(&self) -> Option<&'a Value> {
        match self.phase {
            Phase::Discovery => None,
            Phase::Invocation { arguments } => arguments,
        }
    }
}
