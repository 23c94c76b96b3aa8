//! Running an agent: what its caller asks and hears, and what its runtime sees.

mod execution;
mod runtime;

pub use execution::{
    ExecutionEvent, ExecutionEventKind, ExecutionMetadata, ExecutionOptions, ExecutionOutcome,
    ExecutionRequest, ExecutionResult, OperationRecord,
};
pub use runtime::{Budgets, Envelope, RuntimeInput, RuntimeOutcome, RuntimePlugin, VisibleTool};
