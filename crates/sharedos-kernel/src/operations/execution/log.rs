//! What an execution's caller is told of its course.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use sharedos_ports::json::{Object, ProtocolVersion};
use sharedos_ports::{
    Address, ExecutionEvent, ExecutionEventKind as Kind, ExecutionMetadata, ExecutionOutcome,
    ExecutionResult, Id, OperationRecord, Timestamp, ToolName,
};

use crate::pipeline::TurnState;

pub(super) struct Log {
    turn: Arc<TurnState>,
    execution_id: Id,
    started_at: Timestamp,
    /// `None` once the result has been made.
    entries: Mutex<Option<(Vec<ExecutionEvent>, Vec<OperationRecord>)>>,
}

impl Log {
    pub(super) fn new(turn: &Arc<TurnState>, execution_id: Id) -> Self {
        let entries = Mutex::new(Some(Default::default()));
        Self { turn: Arc::clone(turn), execution_id, started_at: turn.now(), entries }
    }

    pub(super) fn start(&self, agent: &Address) {
        self.add(Kind::Started, json!({ "agent": agent }), None);
    }

    pub(super) fn request(&self, id: &Id, tool: &ToolName) {
        self.add(Kind::ToolRequested, json!({ "callId": id, "tool": tool }), None);
    }

    pub(super) fn complete(&self, record: OperationRecord) {
        let OperationRecord { operation_id, tool, outcome, .. } = &record;
        let data = json!({ "callId": operation_id, "tool": tool, "status": outcome });
        self.add(Kind::ToolCompleted, data, Some(record));
    }

    /// Drops all entries so far. The agent chose the names of the tools in them, so they can hold
    /// whatever it knows.
    pub(super) fn forget_course(&self) {
        *self.entries.lock() = Some(Default::default());
    }

    pub(super) fn finish(
        &self,
        outcome: ExecutionOutcome,
        state: Option<Object>,
    ) -> ExecutionResult {
        let (kind, error) = match &outcome {
            ExecutionOutcome::Succeeded { .. } => (Kind::Completed, None),
            ExecutionOutcome::Escalated { .. } => (Kind::Escalated, None),
            ExecutionOutcome::Denied { error } => (Kind::Denied, Some(error)),
            ExecutionOutcome::Failed { error } => (Kind::Failed, Some(error)),
            ExecutionOutcome::Cancelled { error } => (Kind::Cancelled, Some(error)),
        };
        let (mut events, operations) = self.entries.lock().take().unwrap_or_default();
        let data = error.map_or_else(|| json!({}), |error| json!({ "code": error.code }));
        let last = self.event(events.len(), kind, data);
        let completed_at = last.occurred_at;
        events.push(last);
        ExecutionResult {
            version: ProtocolVersion::V1,
            execution_id: self.execution_id.clone(),
            trace_id: self.turn.context.trace_id.clone(),
            events,
            started_at: self.started_at,
            completed_at,
            outcome,
            state,
            metadata: ExecutionMetadata { operations },
        }
    }

    fn add(&self, kind: Kind, data: Value, record: Option<OperationRecord>) {
        if let Some((events, operations)) = &mut *self.entries.lock() {
            events.push(self.event(events.len(), kind, data));
            operations.extend(record);
        }
    }

    fn event(&self, sequence: usize, kind: Kind, data: Value) -> ExecutionEvent {
        ExecutionEvent {
            version: ProtocolVersion::V1,
            event_id: Id::random(),
            execution_id: self.execution_id.clone(),
            trace_id: self.turn.context.trace_id.clone(),
            sequence,
            kind,
            data,
            occurred_at: self.turn.now(),
        }
    }
}
