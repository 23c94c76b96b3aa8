//! Acting on a resource directly, without a tool.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call::CallContext;
use super::handler_error::HandlerError;
use super::outcome::Outcome;
use crate::authority::{Extent, View};
use crate::json::Object;
use crate::names::{Action, Id, ResourceRef, Timestamp};

/// One action on one resource.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ResourceOperation {
    /// The caller's id for this operation.
    pub operation_id: Id,
    /// What is acted on.
    pub resource: ResourceRef,
    /// What is done.
    pub action: Action,
    /// What the action takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// The caller's own notes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

impl ResourceOperation {
    /// An operation with a new id and no input.
    pub fn new(resource: ResourceRef, action: Action) -> Self {
        Self { operation_id: Id::random(), resource, action, input: None, metadata: None }
    }
}

/// How a [`ResourceOperation`] ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ResourceResult {
    /// The operation's id.
    pub operation_id: Id,
    /// When it ended.
    pub completed_at: Timestamp,
    /// How it ended, with its output or its error.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Free-form notes, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// Whether an operation can change anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadWrite {
    /// It changes nothing, so it is safe to repeat.
    Read,
    /// It may change something.
    Write,
}

/// What one action of a [`ResourceProvider`] touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    /// How much below the resource.
    pub extent: Extent,
    /// Whether it can change anything.
    pub read_write: ReadWrite,
}

/// Serves the resources of one namespace.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait ResourceProvider: Send + Sync {
    /// What `action` touches, or `None` if this provider has no such action.
    fn footprint(&self, action: &Action) -> Option<Footprint>;

    /// Carries out an operation that the kernel has allowed and recorded.
    async fn invoke(
        &self,
        operation: &ResourceOperation,
        call: &CallContext,
    ) -> Result<Value, HandlerError>;

    /// What `view` discloses of an output, or `None` if the output is not structured. Override it if
    /// the data lies within a wrapper, and let nothing else of that through.
    fn apply_view(&self, view: &View, output: Value) -> Option<Value> {
        view.apply(output)
    }
}
