//! Asking a person for authority. Asking confers none.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::handler_error::HandlerError;
use super::outcome::OperationError;
use crate::authority::{AccessContext, CapabilityRequest, Need};
use crate::limits::{MAX_CAPABILITIES, MAX_REASON_CHARS};
use crate::names::{Address, Timestamp};

/// All that an agent may say when it escalates. The kernel fills in who asks whom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EscalationRequest {
    /// Why it is needed, for the person who decides.
    #[schemars(length(min = 1, max = MAX_REASON_CHARS))]
    pub reason: String,
    /// What is lacking, as the `needs` of a denial give it.
    #[serde(default)]
    #[schemars(length(max = MAX_CAPABILITIES))]
    pub needs: Vec<Need>,
}

impl EscalationRequest {
    /// Asks for `needs`, which may be none.
    pub fn new(reason: impl Into<String>, needs: impl IntoIterator<Item = Need>) -> Self {
        Self { reason: reason.into(), needs: needs.into_iter().collect() }
    }

    /// Asks for what `denial` says was lacking.
    pub fn after(denial: &OperationError, reason: impl Into<String>) -> Self {
        Self::new(reason, denial.needs())
    }
}

/// A request that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Escalation {
    /// The agent's own words. Escape them before you show them.
    pub reason: String,
    /// Who decides: the owner.
    pub reviewer: Address,
    /// When it was asked.
    pub requested_at: Timestamp,
    /// What is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_authority: Option<Arc<CapabilityRequest>>,
    /// Always `pending`.
    pub status: EscalationStatus,
}

impl Escalation {
    /// A pending request to `reviewer`, which names no authority yet.
    pub fn new(reason: String, reviewer: Address, requested_at: Timestamp) -> Self {
        let status = EscalationStatus::Pending;
        Self { reason, reviewer, requested_at, requested_authority: None, status }
    }
}

/// The state of an [`Escalation`] when the kernel hands it over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EscalationStatus {
    /// Nobody has decided yet.
    Pending,
}

/// Keeps requests until a person looks at them.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait EscalationSink: Send + Sync {
    /// Keeps an escalation that the kernel has allowed and recorded.
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError>;
}
