//! Messages between actors. A message is data, and carries no authority whatever it holds.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::CallContext;
use super::handler_error::HandlerError;
use super::outcome::OperationError;
use crate::authority::AccessContext;
use crate::json::{Object, ProtocolVersion};
use crate::names::{Address, Id, Label, Purpose, Timestamp};

/// One message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct MessageEnvelope {
    /// The protocol's version.
    pub version: ProtocolVersion,
    /// The sender's id for it.
    pub id: Id,
    /// Who sends it.
    pub sender: Address,
    /// Who it is for.
    pub receiver: Address,
    /// What it is sent for.
    pub purpose: Purpose,
    /// What it says.
    pub payload: Value,
    /// The trace that it belongs to.
    pub trace_id: Id,
    /// When it was written.
    pub created_at: Timestamp,
    /// The message that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Id>,
    /// Where the sender says that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// The labels of the sender's session, which the kernel writes in if its policy uses any.
    /// Whatever hands the message to an agent passes them to [`Call::carries`](crate::Call::carries).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<Label>>,
}

impl MessageEnvelope {
    /// A message from the context's actor, with a new id.
    pub fn new(context: &AccessContext, receiver: Address, payload: Value) -> Self {
        Self {
            version: ProtocolVersion::V1,
            id: Id::random(),
            sender: context.actor.clone(),
            receiver,
            purpose: context.purpose.clone(),
            payload,
            trace_id: context.trace_id.clone(),
            created_at: context.now,
            reply_to: None,
            provenance: None,
            labels: None,
        }
    }
}

/// A sender's account of where a message came from. Nothing checks it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Provenance {
    /// The system that it came from.
    pub source: Id,
    /// The messages that it was made from.
    pub parent_ids: Vec<Id>,
    /// Free-form notes, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// What became of a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct MessageDeliveryResult {
    /// The message's id.
    pub message_id: Id,
    /// When it happened.
    pub timestamp: Timestamp,
    /// Whether it was accepted, delivered or refused.
    #[serde(flatten)]
    pub status: Delivery,
    /// Free-form notes, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

impl MessageDeliveryResult {
    /// A transport's receipt for `message`, as of now.
    pub fn new(message: &MessageEnvelope, status: Delivery) -> Self {
        Self { message_id: message.id.clone(), timestamp: Timestamp::now(), status, metadata: None }
    }
}

/// The four ways in which sending ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Delivery {
    /// The transport will deliver it.
    Accepted,
    /// The receiver has it.
    Delivered,
    /// The kernel or the transport refused it.
    Denied {
        /// The code of the refusal, and what was lacking.
        error: OperationError,
    },
    /// It went wrong.
    Failed {
        /// What went wrong, as far as the caller may know.
        error: OperationError,
    },
}

/// Carries messages.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait MessageTransport: Send + Sync {
    /// Delivers a message that the kernel has allowed and recorded. A receipt that denies or fails
    /// it reaches the sender as it stands.
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        call: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError>;
}
