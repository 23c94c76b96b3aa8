//! All that an implementation is shown, and all that it answers.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sharedos_ports::json::Object;
use sharedos_ports::{
    AccessContext, CapabilityGrant, EscalationRequest, ExecutionOptions, GrantId, Id, Label,
    Namespace, ReasonCode, RuleName, ToolName,
};

/// The text of every error and panic that a fault causes. Only the error hook may see it.
pub const FAULT_TEXT: &str = "fault-text-for-the-host-alone";

/// A world, and what to do in it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Scenario {
    /// The context of each turn. The clock starts at its `now`, and moves only when it is set.
    pub context: AccessContext,
    /// What the store holds, for every actor and tenant.
    pub grants: Vec<CapabilityGrant>,
    /// Which policy ports are installed.
    pub policy: Installed,
    /// What the ceiling refuses.
    pub rules: Vec<Rule>,
    /// Whether grants are loaded again before each operation.
    pub refresh: bool,
    /// Each gets one [`Observation`].
    pub steps: Vec<Step>,
}

/// Which policy ports are installed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Installed {
    /// A source, whose version is `v7`, and a ceiling.
    #[default]
    Both,
    /// A source alone.
    Source,
    /// A ceiling alone, which holds the rules itself.
    Ceiling,
    /// No source and no ceiling.
    Neither,
}

/// Refuses or labels, under its name, a request that meets all its conditions.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Its name.
    pub name: RuleName,
    /// The resource is this one, such as `docs:/frozen`, or lies below it.
    pub under: Option<String>,
    /// The request comes through a tool of this namespace.
    pub tools: Option<Namespace>,
    /// The request is an invocation whose argument `to` is this.
    pub to: Option<String>,
    /// This address, as text, is the actor, holds an ancestor of the matched grant, or is the agent
    /// that an execution runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Whether it asks: it then hides no tool, and yields to a grant that waives it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ask: bool,
    /// The session has this label. That never holds at discovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Label>,
    /// Whether it refuses nothing, and gives its name as a label to the session of an allowed request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub label: bool,
}

/// A change to the world, or a use of an entry point.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Step {
    /// Arms these faults, and no others.
    Faults(BTreeSet<Fault>),
    /// Sets the clock to this many seconds after the start.
    Clock(u64),
    /// Revokes a grant as of the clock.
    Revoke(GrantId),
    /// Opens a new turn, for the context with these keys laid over it and `now` as the clock has it.
    Open(Object),
    /// Calls a tool.
    Call(Call),
    /// Makes these calls at once.
    Race(Vec<Call>),
    /// Makes a call, and leaves as soon as its handler has begun.
    HangUp(Call),
    /// Asks a question, and leaves as soon as a slow port has begun to wait.
    Leave(Question),
    /// Invokes a resource.
    Resource(Ask),
    /// Asks for a decision.
    Authorize(Ask),
    /// Lists the tools.
    List {},
    /// Sends a message.
    Send {
        /// The receiver, as text.
        to: String,
        /// What it says.
        #[serde(default)]
        payload: Value,
        /// The sender that it claims, if not the actor.
        from: Option<String>,
    },
    /// Asks a person for authority.
    Escalate(EscalationRequest),
    /// Executes an agent, in a turn of its own, with a runtime that follows a script.
    Execute {
        /// The agent, as text, if not the actor.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent: Option<String>,
        /// The sender of its message, as text, if not the actor.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<String>,
        /// What the runtime does before it completes.
        script: Vec<Move>,
        /// The budgets.
        options: Option<ExecutionOptions>,
        /// The request's `state`.
        state: Option<Object>,
    },
    /// Records the verdict of a host's gate named `filter`.
    Gate(ReasonCode),
    /// Counts all the events so far.
    Tally {},
}

/// A use of an entry point that has no effect.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Question {
    /// Asks for a decision.
    Authorize(Ask),
    /// Lists the tools.
    List {},
}

/// A call of a tool.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool.
    pub tool: ToolName,
    /// Its arguments.
    #[serde(default)]
    pub with: Object,
    /// The id that the caller chose. Without one, mint it.
    pub id: Option<Id>,
}

/// An action on a resource.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// The action.
    pub action: String,
    /// The resource, as text.
    pub on: String,
    /// Its owner, as text.
    pub owner: Option<String>,
    /// What else it amounts to. Only `authorize` takes these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Reading>,
    /// How many segments the path of a capability must have to meet it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named: Option<usize>,
}

/// Another reading of an [`Ask`], which the ceiling judges too.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// The action.
    pub action: String,
    /// The resource, as text.
    pub on: String,
    /// Whether a capability for it meets the ask too.
    pub suffices: bool,
}

/// One thing that a runtime does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Move {
    /// Begins a step.
    Step,
    /// Calls a tool, and goes on whatever the result.
    Call(Call),
    /// Waits this many milliseconds.
    Wait(u64),
    /// Panics, or throws.
    Panic,
    /// Ends by escalating.
    Escalate(EscalationRequest),
}

/// A way in which a port misbehaves.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// The grant source errs.
    GrantsDown,
    /// It never answers.
    GrantsHang,
    /// It adds a grant with no capability.
    GrantMalformed,
    /// It adds a grant of another tenant.
    ForeignNamespace,
    /// It adds a grant of another actor.
    ForeignActor,
    /// It adds a grant from another issuer.
    ForeignIssuer,
    /// It pads its answer to 4,097 grants.
    TooManyGrants,
    /// The delegation resolver errs.
    AncestorsDown,
    /// The usage store errs.
    UsageDown,
    /// The label store errs when it is read.
    LabelsUnreadable,
    /// It errs when it is written.
    LabelsUnwritable,
    /// The policy source errs.
    PolicyDown,
    /// It gives an empty version.
    PolicyWithoutVersion,
    /// The ceiling errs.
    CeilingErrs,
    /// It panics, or throws.
    CeilingPanics,
    /// It allows, naming another grant.
    CeilingSwapsGrant,
    /// It errs once a handler has been entered in the same step, which is to say in the guard.
    CeilingErrsInGuard,
    /// The audit sink errs.
    AuditDown,
    /// It errs once a handler has been entered in the same step.
    AuditDownAfterEffect,
    /// It is slow: it waits 20 ms, and then keeps the events.
    AuditSlowToKeep,
    /// It is slow: it keeps the events, and then waits 20 ms to say so.
    AuditSlowToAnswer,
    /// A tool requires its action on `elsewhere:/`.
    RequirementEscapes,
    /// A handler returns a number.
    ResultMalformed,
    /// It fails with the code `busy`, which it calls retryable.
    HandlerFails,
    /// It fails with the code `busy`, and says that it changed nothing.
    HandlerChangesNothing,
    /// It gives up at the first entry that the guard refuses, having changed nothing.
    HandlerNeedsEveryEntry,
    /// The tool provider offers nothing.
    ProviderEmpty,
    /// It is slow: it waits 20 ms, and then answers.
    ProviderSlow,
    /// The transport denies each message with the code `route_closed`.
    RouteClosed,
}

/// A port whose entries are counted.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Port {
    /// The grant source.
    Grants,
    /// The policy source.
    Policy,
    /// The ceiling.
    Ceiling,
    /// The tool provider.
    Catalog,
    /// A tool's handler.
    Handler,
    /// The resource provider.
    Provider,
    /// The message transport.
    Transport,
    /// The escalation sink.
    Escalations,
    /// The runtime.
    Runtime,
}

/// What happened during one step.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Observation {
    /// The entry point's answer, as it is on the wire.
    pub result: Value,
    /// The audit events that were kept.
    pub events: Vec<Value>,
    /// How often each port was entered.
    pub entered: BTreeMap<Port, u64>,
    /// The kind of each error that reached the host's hook.
    pub reported: Vec<String>,
    /// The uses that each grant has spent by the end of the step.
    pub spent: BTreeMap<GrantId, u64>,
    /// Everything that a handler or runtime was handed, as JSON.
    pub handed: Vec<Value>,
}
