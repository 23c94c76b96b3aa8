//! What runs an agent, and all that it can see. Nothing here leads to a grant, an issuer or a
//! tool's requirements.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;

use super::execution::ExecutionRequest;
use crate::decisions::Reach;
use crate::names::{Namespace, ToolName};
use crate::operations::{EscalationRequest, HandlerError, ReadWrite};
use crate::tools::{ToolAnnotations, ToolDefinition, ToolResult};

/// Runs an agent: a model loop, a script, another framework.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait RuntimePlugin: Send + Sync {
    /// Acts on the input's message. The future is dropped if the execution ends first.
    async fn run(
        &self,
        input: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError>;
}

/// What a runtime starts from.
#[derive(Debug, Clone, Serialize)]
pub struct RuntimeInput {
    /// The request, with its message.
    pub request: ExecutionRequest,
    /// The tools that the agent may use.
    pub tools: Vec<VisibleTool>,
    /// Where it may use them.
    pub reach: Reach,
    /// What it may spend.
    pub budgets: Budgets,
}

/// An execution's budgets, with the defaults filled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Budgets {
    /// How many steps it may announce.
    pub steps: u32,
    /// Calls, refused ones included.
    pub tool_calls: u32,
    /// How long it may run.
    pub time: Duration,
}

/// A tool as a model should see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VisibleTool {
    /// The name to call it by.
    pub name: ToolName,
    /// What it does.
    pub description: String,
    /// Its tool namespace.
    pub namespace: Namespace,
    /// Whether it can change anything.
    pub read_write: ReadWrite,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The JSON Schema of its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Hints about its behaviour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<ToolAnnotations>,
}

impl From<&ToolDefinition> for VisibleTool {
    fn from(tool: &ToolDefinition) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            namespace: tool.namespace.clone(),
            read_write: tool.read_write,
            input_schema: tool.input_schema.clone(),
            output_schema: tool.output_schema.clone(),
            annotations: tool.annotations,
        }
    }
}

/// How a runtime chooses to end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RuntimeOutcome {
    /// With an answer.
    Completed(Value),
    /// By asking a person. That needs a grant, and no budget.
    Escalate(EscalationRequest),
}

/// A runtime's only way to act. The kernel implements this.
#[async_trait]
pub trait Envelope: Send + Sync {
    /// Begins a step, such as one request to a model. `false` means that the steps are spent, and
    /// that every further call will be refused.
    fn step(&self) -> bool;

    /// Calls a tool. A call of `sharedos.escalate` that succeeds ends the execution.
    async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult;

    /// Resolves once the execution has ended, for work that runs on other tasks.
    async fn ended(&self);
}

impl fmt::Debug for dyn Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope").finish_non_exhaustive()
    }
}
