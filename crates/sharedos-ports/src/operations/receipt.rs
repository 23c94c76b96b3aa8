//! What an agent may know of a request that was put to a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::Id;

/// How a request stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EscalationStatus {
    /// Nobody has decided yet.
    Pending,
    /// A grant has been issued for it, which counts from the next turn.
    Approved,
    /// A person has turned it down.
    Rejected,
    /// Nobody answered in time, and it was dropped.
    Expired,
}

/// A request's id, and how it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// The id by which a person answers it.
    pub id: Id,
    /// How it stands.
    pub status: EscalationStatus,
    /// What the person said in rejecting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Receipt {
    /// A receipt with no reason.
    pub fn new(id: Id, status: EscalationStatus) -> Self {
        Self { id, status, reason: None }
    }
}
