//! What a session has been shown.
//!
//! A session is one agent's memory: the `namespace_id`, `actor` and `session` of a context.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::authority::AccessContext;
use crate::error::PortError;
use crate::names::{Id, Label, ResourceRef, Timestamp, ToolName};

/// A label, and the operation that first raised it in a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RaisedLabel {
    /// The label.
    pub label: Label,
    /// When it was raised.
    pub at: Timestamp,
    /// The id on the operation's events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<Id>,
    /// The operation's tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    /// What bears the label, unless it came with a message or an earlier result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceRef>,
}

impl RaisedLabel {
    /// A label that names no operation yet.
    pub fn new(label: Label, at: Timestamp) -> Self {
        Self { label, at, operation_id: None, tool: None, resource: None }
    }
}

/// The labels of each session. The kernel only ever adds to them.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait LabelStore: Send + Sync {
    /// The labels of the context's session, in any order. The answer must hold every label whose
    /// [`raise`](Self::raise) has returned on any instance, so it cannot come from a cache.
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError>;

    /// Adds those of `labels` that the session lacks. `Ok` means that they are durable: the kernel
    /// releases a result on the strength of it.
    async fn raise(&self, context: &AccessContext, labels: &[RaisedLabel])
    -> Result<(), PortError>;
}
