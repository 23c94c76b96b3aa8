//! Tools: their definitions, their calls and the ports behind them.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::authority::{AccessContext, CapabilityRequirement, Extent, Requirement, View};
use crate::error::PortError;
use crate::json::Object;
use crate::names::{Id, Namespace, ReasonCode, ShortName, Timestamp, ToolName};
use crate::operations::{CallContext, HandlerError, Outcome, ReadWrite};

/// What a catalogue says about a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolDefinition {
    /// The name to call it by.
    pub name: ToolName,
    /// What it does, for a model.
    pub description: String,
    /// The group of tools with which a user switches it on or off.
    pub namespace: Namespace,
    /// Where it comes from, such as `native` or `mcp`.
    pub source: ShortName,
    /// Whether it can change anything.
    pub read_write: ReadWrite,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The JSON Schema of its output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// The most that a call may require: this action, on this resource or below it.
    pub required_capability: CapabilityRequirement,
    /// Hints for clients, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<ToolAnnotations>,
    /// Its further declarations, and the host's own notes.
    #[serde(default, skip_serializing_if = "ToolMetadata::is_empty")]
    pub metadata: ToolMetadata,
}

impl ToolDefinition {
    /// What the tool declares for every call. It is discoverable only when each of these is.
    pub fn declared(&self) -> impl Iterator<Item = &CapabilityRequirement> {
        [&self.required_capability].into_iter().chain(&self.metadata.also_requires)
    }
}

/// Hints about a tool's behaviour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolAnnotations {
    /// It changes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// It may destroy data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    /// Calling it twice does no more than calling it once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
}

/// The `metadata` of a [`ToolDefinition`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolMetadata {
    /// What the tool declares besides its `requiredCapability`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_requires: Vec<CapabilityRequirement>,
    /// What only some of its calls need. An actor who lacks these still sees the tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_require: Vec<CapabilityRequirement>,
    /// The host's own notes.
    #[serde(flatten)]
    pub other: Object,
}

impl ToolMetadata {
    fn is_empty(&self) -> bool {
        self.also_requires.is_empty() && self.may_require.is_empty() && self.other.is_empty()
    }
}

/// A request to run a tool, under an id that the caller chose.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolCall {
    /// The caller's id for this call.
    pub id: Id,
    /// The tool.
    pub tool: ToolName,
    /// A JSON object that fits the tool's input schema.
    #[schemars(with = "Object")]
    pub arguments: Value,
    /// The trace of the turn that the call belongs to.
    pub trace_id: Id,
    /// When the caller first made the call.
    pub requested_at: Timestamp,
}

impl ToolCall {
    /// A call under `id`, in the context's trace and as of its time.
    pub fn new(id: Id, tool: ToolName, arguments: Value, context: &AccessContext) -> Self {
        Self { id, tool, arguments, trace_id: context.trace_id.clone(), requested_at: context.now }
    }
}

/// How a call of a tool ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ToolResult {
    /// The call's id.
    pub call_id: Id,
    /// The tool that was asked for.
    pub tool: ToolName,
    /// When the call ended.
    pub completed_at: Timestamp,
    /// Whether it succeeded, with its output or its error.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Free-form notes, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

/// The behaviour of a tool. Its methods get arguments that fit its input schema.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait ToolHandler: Send + Sync {
    /// For a tool that checks its arguments itself, as another program does: those that must fit the
    /// schema all the same, because [`requirements`](Self::requirements) reads them.
    ///
    /// Any other argument then passes whether it fits or not, and so does a schema that cannot be
    /// compiled. One that does not fit meets no condition of a grant or rule that reads it.
    fn checks_all_arguments_but(&self) -> Option<Vec<String>> {
        None
    }

    /// The arguments in the one spelling that the tool acts on, if they have several, as an address
    /// does. These are then what rules and grants read, a person is shown, and the other methods get.
    fn respelt(&self, _arguments: &Value) -> Option<Value> {
        None
    }

    /// All that a call with these arguments needs: at least one requirement, each within what the
    /// tool declares. This runs before any decision, so it must change and reveal nothing.
    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError>;

    /// Carries out a call that the kernel has allowed and recorded.
    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError>;

    /// What `view` discloses of an output, or `None` if the output is not structured. Override it if
    /// the data lies within a wrapper, and let nothing else of that through.
    fn apply_view(&self, view: &View, output: Value) -> Option<Value> {
        view.apply(output)
    }

    /// The least that any call touches below its resource. A question about one action through
    /// this tool is decided for that much.
    fn least_extent(&self) -> Extent {
        Extent::Exact
    }

    /// A reason why nobody may use the tool, whatever they hold. It is then left out of listings
    /// and refused as `tool_unavailable`, with this reason on the record.
    fn withheld(&self) -> Option<ReasonCode> {
        None
    }
}

/// A definition and its handler. Clones are cheap, and share their compiled schemas.
#[derive(Clone)]
pub struct Tool {
    definition: Arc<ToolDefinition>,
    handler: Arc<dyn ToolHandler>,
}

impl Tool {
    /// Pairs a definition with its handler. For a tool made of two functions, see
    /// [`Tool::builder`].
    pub fn new(definition: ToolDefinition, handler: impl ToolHandler + 'static) -> Self {
        Self { definition: Arc::new(definition), handler: Arc::new(handler) }
    }

    /// What a catalogue says about it.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.definition, &other.definition)
    }

    /// The definition that all clones share, by which the kernel knows a tool again, and the
    /// handler. Calling that directly bypasses the kernel.
    pub fn into_parts(self) -> (Arc<ToolDefinition>, Arc<dyn ToolHandler>) {
        (self.definition, self.handler)
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.definition().name).finish()
    }
}

/// Supplies tools that exist for some contexts only, such as a user's own connections.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait ContextToolProvider: Send + Sync {
    /// The tools for `context`, asked at most once a turn. Return clones of the same [`Tool`]s
    /// while they are unchanged, so that their schemas are compiled once.
    async fn tools(&self, context: &AccessContext) -> Result<Vec<Tool>, PortError>;
}
