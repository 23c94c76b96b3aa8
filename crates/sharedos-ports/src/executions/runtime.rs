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
use crate::json::Object;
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
#[non_exhaustive]
pub struct VisibleTool {
    /// The name to call it by.
    pub name: ToolName,
    /// That name as model providers accept it, such as `files_read`. No two tools share one.
    pub model_name: String,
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

impl VisibleTool {
    /// The parts of `tool` that say nothing of what it requires.
    pub fn new(tool: &ToolDefinition, model_name: String) -> Self {
        Self {
            name: tool.name.clone(),
            model_name,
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

    /// Calls a tool.
    ///
    /// A call of `sharedos.escalate` that succeeds returns like any other, and the execution will
    /// end `escalated` whatever the runtime does next. Further calls are refused, and the runtime
    /// has five seconds to keep its state and return.
    async fn call(&self, tool: ToolName, arguments: Value) -> ToolResult;

    /// Hands `state` to the execution's caller along with its result, in place of any kept before.
    fn keep_state(&self, state: Object);

    /// Resolves once the execution has ended, for work that runs on other tasks.
    async fn ended(&self);
}

impl fmt::Debug for dyn Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope").finish_non_exhaustive()
    }
}
