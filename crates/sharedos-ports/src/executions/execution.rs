//! One run of an agent, as its caller asks for it and hears of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audit::{AuditOutcome, Source};
use crate::json::{Object, ProtocolVersion};
use crate::limits::{MAX_STEPS, MAX_TIMEOUT_MS, MAX_TOOL_CALLS};
use crate::names::{Address, Id, ReasonCode, Timestamp, ToolName};
use crate::operations::{Escalation, MessageEnvelope, OperationError};

/// A request that an agent act on a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ExecutionRequest {
    /// The protocol's version.
    pub version: ProtocolVersion,
    /// The caller's id for this run.
    pub execution_id: Id,
    /// The agent to run.
    pub agent: Address,
    /// What it is to act on.
    pub message: MessageEnvelope,
    /// What it kept from earlier runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Object>,
    /// Its budgets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<ExecutionOptions>,
    /// The caller's own notes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// Set it if the actor wrote the request itself, and gets the result. The message's sender is
    /// then only its claim, so that sender's session is neither read nor labelled.
    #[serde(skip)]
    pub is_from_the_actor: bool,
}

impl ExecutionRequest {
    /// A run of the message's receiver, with a new id and the default budgets.
    pub fn new(message: MessageEnvelope) -> Self {
        Self {
            version: ProtocolVersion::V1,
            execution_id: Id::random(),
            agent: message.receiver.clone(),
            message,
            state: None,
            options: None,
            metadata: None,
            is_from_the_actor: false,
        }
    }
}

/// The budgets of an execution.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExecutionOptions {
    /// 16 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_STEPS))]
    pub max_steps: Option<u32>,
    /// As many as its steps by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_TOOL_CALLS))]
    pub max_tool_calls: Option<u32>,
    /// Two minutes by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_TIMEOUT_MS))]
    pub timeout_ms: Option<u32>,
}

/// How an execution went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ExecutionResult {
    /// The protocol's version.
    pub version: ProtocolVersion,
    /// The request's id.
    pub execution_id: Id,
    /// The trace.
    pub trace_id: Id,
    /// What happened, in order.
    pub events: Vec<ExecutionEvent>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub completed_at: Timestamp,
    /// How it ended, with its output or its error.
    #[serde(flatten)]
    pub outcome: ExecutionOutcome,
    /// What the runtime kept for its next run, if it succeeded or escalated. Pass it as the `state`
    /// of the request that goes on from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Object>,
    /// What the agent attempted.
    #[serde(default)]
    pub metadata: ExecutionMetadata,
}

/// The five ways in which an execution ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
#[allow(clippy::large_enum_variant, reason = "a turn has one outcome, so its size costs nothing")]
pub enum ExecutionOutcome {
    /// The runtime finished.
    Succeeded {
        /// Its answer.
        output: Value,
    },
    /// The agent was not admitted, or may not escalate.
    Denied {
        /// The code of the refusal, and what was lacking.
        error: OperationError,
    },
    /// It went wrong.
    Failed {
        /// What went wrong, as far as the caller may know.
        error: OperationError,
    },
    /// Its time ran out, or the host cancelled it.
    Cancelled {
        /// What cut it off, and whether it is safe to run again.
        error: OperationError,
    },
    /// It waits for a person.
    Escalated {
        /// What they were asked.
        escalation: Escalation,
    },
}

/// The `metadata` of an [`ExecutionResult`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutionMetadata {
    /// Each call that the runtime attempted, in the order in which they ended.
    #[serde(default)]
    pub operations: Vec<OperationRecord>,
}

/// How one attempt within an execution ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationRecord {
    /// The id that its audit events carry.
    pub operation_id: Id,
    /// The tool that was asked for.
    pub tool: ToolName,
    /// How it ended.
    pub outcome: AuditOutcome,
    /// What was refused, or went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<ReasonCode>,
    /// Who decided.
    pub source: Source,
}

/// One step in the life of an execution.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionEvent {
    /// The protocol's version.
    pub version: ProtocolVersion,
    /// The event's own id.
    pub event_id: Id,
    /// The execution.
    pub execution_id: Id,
    /// The trace.
    pub trace_id: Id,
    /// Its place, from 0.
    pub sequence: usize,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: ExecutionEventKind,
    /// Ids and codes, but no arguments or results.
    pub data: Value,
    /// When it happened.
    pub occurred_at: Timestamp,
}

/// The `type` of an [`ExecutionEvent`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ExecutionEventKind {
    /// The agent was admitted.
    #[serde(rename = "turn.started")]
    Started,
    /// The runtime asked for a call.
    #[serde(rename = "tool.requested")]
    ToolRequested,
    /// That call ended.
    #[serde(rename = "tool.completed")]
    ToolCompleted,
    /// The execution succeeded.
    #[serde(rename = "turn.completed")]
    Completed,
    /// It was denied.
    #[serde(rename = "turn.denied")]
    Denied,
    /// It failed.
    #[serde(rename = "turn.failed")]
    Failed,
    /// It was cancelled.
    #[serde(rename = "turn.cancelled")]
    Cancelled,
    /// It was escalated.
    #[serde(rename = "turn.escalated")]
    Escalated,
}
