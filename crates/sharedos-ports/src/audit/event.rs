//! The record. Its types have no place for arguments, results, payloads or error text, but for the
//! command line of a process.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::kind::{AuditKind, FileChanges};
use crate::authority::{AccessContext, CapabilityRequest, default_session, is_default_session};
use crate::error::{InvalidValue, PortError};
use crate::json::ProtocolVersion;
use crate::names::{
    Action, Address, Digest, GrantId, Id, NamespaceId, Purpose, ReasonCode, ResourceRef, Timestamp,
    ToolName, random_bytes,
};

/// Keeps the record.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait AuditSink: Send + Sync {
    /// Appends `events` in order, all or none. `Ok` means that they are kept: the kernel starts an
    /// effect on the strength of it.
    ///
    /// After an error or a missed deadline, a process's events come again with the same ids. A sink
    /// that may have kept them all the same should not keep them twice.
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError>;

    /// Appends the ending of an operation whose decision is kept already. No effect rests on it, so
    /// `Ok` may come once it would survive the death of the process, and a sync may follow just after.
    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.record(events).await
    }
}

/// One entry of the record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditEvent {
    /// The protocol's version.
    pub version: ProtocolVersion,
    /// The event's own id.
    pub id: EventId,
    /// What happened, with the detail of that kind of event.
    #[serde(flatten)]
    pub kind: AuditKind,
    /// How it ended.
    pub outcome: AuditOutcome,
    /// When it happened.
    pub at: Timestamp,
    /// Under whose identity.
    #[serde(flatten)]
    pub identity: Arc<Identity>,
    /// What was acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceRef>,
    /// What was done to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The grant that allowed it, or that policy overrode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant_id: Option<GrantId>,
    /// The hash of the grants that the turn held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority_hash: Option<Digest>,
    /// Ties an operation's decisions to its ending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<Id>,
    /// The tool that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    /// Set on the events that a process makes: its start, its accesses and its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessKind>,
    /// The message concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Id>,
    /// Who it was for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<Address>,
    /// The code that the caller was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<ReasonCode>,
    /// What lay behind a code that tells the caller less.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<ReasonCode>,
    /// Who decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Whether a fact could not be established, as opposed to a policy saying no.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fail_closed: bool,
    /// Whether a use of a bounded grant was charged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumed: Option<bool>,
    /// The authority that was lacking or asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_authority: Option<Arc<CapabilityRequest>>,
    /// In a flood of refusals, how many more this one stands for. They had the same actor, session,
    /// reason and rule, and have no events of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u32>,
    /// Whether a crash or an outage kept it from the record at the time. Events that happened after it
    /// may then come before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
}

impl AuditEvent {
    /// An event with a new id and none of the optional fields.
    #[inline]
    pub fn new(
        kind: AuditKind,
        outcome: AuditOutcome,
        at: Timestamp,
        identity: Arc<Identity>,
    ) -> Self {
        Self {
            version: ProtocolVersion::V1,
            id: EventId(uuid::Builder::from_random_bytes(random_bytes()).into_uuid()),
            kind,
            outcome,
            at,
            identity,
            resource: None,
            action: None,
            grant_id: None,
            authority_hash: None,
            operation_id: None,
            tool: None,
            process: None,
            message_id: None,
            receiver: None,
            reason: None,
            cause: None,
            source: None,
            fail_closed: false,
            consumed: None,
            requested_authority: None,
            omitted: None,
            late: false,
        }
    }
}

/// One line for people. Text that an agent chose holds no control character, but may hold
/// bidirectional marks.
impl fmt::Display for AuditEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<21} {:<9}", self.kind.name(), self.outcome)?;
        let mut field = |label: &str, value: Option<&dyn fmt::Display>| {
            value.map_or(Ok(()), |value| write!(f, " {label}{value}"))
        };
        field("", self.tool.as_ref().map(|tool| tool as _))?;
        field("", self.resource.as_ref().map(|resource| resource as _))?;
        field("", self.reason.as_ref().map(|reason| reason as _))?;
        field("cause=", self.cause.as_ref().map(|cause| cause as _))?;
        field("grant=", self.grant_id.as_ref().map(|grant| grant as _))?;
        if !matches!(self.kind, AuditKind::AuthorizationChecked(_)) {
            for asked in self.requested_authority.iter().flat_map(|asked| &asked.capabilities) {
                field("asks=", Some(&asked.resource))?;
            }
        }
        if let AuditKind::ProcessStarted(start) = &self.kind {
            field("", Some(&format_args!("{:?}", start.command)))?;
        }
        if let AuditKind::ProcessChanged(changes) = &self.kind {
            let FileChanges { created, replaced, deleted, counted } = changes;
            field("created=", Some(&created.len()))?;
            field("replaced=", Some(&replaced.len()))?;
            field("deleted=", Some(&deleted.len()))?;
            field("counted=", Some(&counted.values().sum::<u64>()))?;
        }
        let labels = self.kind.labels();
        if !labels.is_empty() || matches!(self.kind, AuditKind::SessionCleared(_)) {
            field("session=", Some(&self.identity.session))?;
        }
        for label in labels {
            field("label=", Some(label))?;
        }
        if let AuditKind::AuthorizationChecked(check) = &self.kind {
            for label in &check.denial.after {
                field("after=", Some(label))?;
            }
        }
        field("omitted=", self.omitted.as_ref().map(|count| count as _))?;
        field("rule=", self.kind.rule().map(|rule| rule as _))
    }
}

/// What a process belongs to, and so which event ends its operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProcessKind {
    /// A call started it, and the call's ending follows `process.ended`.
    Call,
    /// The host started it, as it does a confined server. `process.ended` is its last event.
    Standalone,
}

/// The short id under which the log and the journal both know an operation of `trace`.
pub fn entry_id(trace: &Id, operation_id: &str) -> String {
    Digest::of_bytes(format!("{trace}\n{operation_id}")).to_string().chars().take(10).collect()
}

/// The id of an [`AuditEvent`]: a UUID, which is random unless it is made from a digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventId(Uuid);

/// For an event that must have the same id whenever it is made again.
impl From<Digest> for EventId {
    fn from(digest: Digest) -> Self {
        let bytes = digest.0.first_chunk().copied().unwrap_or_default();
        Self(uuid::Builder::from_custom_bytes(bytes).into_uuid())
    }
}

impl FromStr for EventId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        text.parse().map(Self).map_err(|_| InvalidValue::text("event id", text, "write a UUID"))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::json::as_text!(EventId, { "type": "string", "format": "uuid" });

/// The part of an [`AccessContext`] that every event carries.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Identity {
    /// The trace.
    pub trace_id: Id,
    /// The execution that it happened in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<Id>,
    /// The actor's session.
    #[serde(default = "default_session", skip_serializing_if = "is_default_session")]
    pub session: Id,
    /// The tenant.
    pub namespace_id: NamespaceId,
    /// Who acted.
    pub actor: Address,
    /// Whose grants were exercised.
    pub authority: Address,
    /// Whose resources were concerned.
    pub owner: Address,
    /// The purpose that the actor states.
    pub purpose: Purpose,
}

impl From<&AccessContext> for Identity {
    fn from(context: &AccessContext) -> Self {
        Self {
            trace_id: context.trace_id.clone(),
            execution_id: context.execution_id.clone(),
            session: context.session.clone(),
            namespace_id: context.namespace_id.clone(),
            actor: context.actor.clone(),
            authority: context.authority.clone(),
            owner: context.owner.clone(),
            purpose: context.purpose.clone(),
        }
    }
}

/// How the thing recorded ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuditOutcome {
    /// A decision said yes.
    Allowed,
    /// It was refused.
    Denied,
    /// It was done.
    Succeeded,
    /// It was malformed, or went wrong.
    Failed,
    /// It was put to a person.
    Escalated,
    /// The caller left before it ended. Its effect may or may not have happened.
    Interrupted,
}

impl fmt::Display for AuditOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Escalated => "escalated",
            Self::Interrupted => "interrupted",
        })
    }
}

/// Who decided. What was decided is the [`ReasonCode`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The kernel, including the ceiling that it consults.
    Kernel,
    /// The envelope around a runtime, which holds its budgets.
    Envelope,
    /// A gate of the host's that ran before the kernel.
    Host,
}
