//! The task beside a process, which keeps its authority current, files its requests and writes its
//! record.

use std::sync::Arc;

use sharedos_ports::{AuditEvent, AuditKind, Hold, OperationError, ProcessStart, ReasonCode};
use tokio::time::sleep;

use super::ProcessState;
use crate::fault::Reported;
use crate::live::{INTERVAL, Live};
use crate::pipeline::{Failure, Record};

const MAX_COMMAND_BYTES: usize = 1024;

pub(super) fn start_event(live: &Live, command: &str) -> AuditEvent {
    let basis = live.last_basis();
    let mut start = ProcessStart::default();
    let end = command.floor_char_boundary(MAX_COMMAND_BYTES);
    command.get(..end).unwrap_or_default().clone_into(&mut start.command);
    start.host_policy_version.clone_from(&basis.turn.policy.version);
    let mut record = Record::new(&basis.turn, live.origin.subject());
    record.note_ending(AuditKind::ProcessStarted(start), None).clone()
}

/// Writes the start of the process, and looks after it until it is finished. Both happen in a task,
/// so that a start which is written always gets its ending.
pub(super) async fn begin(
    state: &Arc<ProcessState>,
    hold: Option<Hold>,
) -> Result<(), OperationError> {
    state.backlog.add([state.started.clone()]);
    let (tell, told) = tokio::sync::oneshot::channel();
    let state = Arc::clone(state);
    state.live.ports.tasks.clone().spawn(async move {
        let _hold = hold;
        let _finished = state.finished.clone().drop_guard();
        let written = state.write().await;
        // Nobody listens if the caller has left, and the process is then over already.
        let _: Result<(), _> = tell.send(written);
        if written.is_ok() {
            state.look_after().await;
        }
    });
    match told.await {
        Ok(Ok(())) => Ok(()),
        _ => Err(Failure::denied(ReasonCode::AuditUnavailable).into_error()),
    }
}

impl ProcessState {
    async fn look_after(&self) {
        tokio::select! {
            ((), ()) = async { tokio::join!(self.keep_writing(), self.keep_asking()) } => {}
            never = self.live.keep_current(|resolved| self.backlog.add([resolved])) => match never {},
        }
        let end = self.ledger.lock().end.clone();
        let mut record = self.record(&self.live.last_basis());
        record.note_ending(AuditKind::ProcessEnded(end), None);
        self.backlog.add(record.take_events());
        self.backlog.write_last(&self.live.ports).await;
    }

    async fn keep_writing(&self) {
        let over = &self.live.over;
        while over.run_until_cancelled(sleep(INTERVAL)).await.is_some() {
            if self.live.is_record_down() {
                // The ending offers these events again, and must not wait for a sink that hangs.
                over.run_until_cancelled(self.write()).await;
            } else {
                let _: Result<(), Reported> = self.write().await;
            }
        }
    }

    /// Files requests as they fall due, until the process is over and the last is filed.
    async fn keep_asking(&self) {
        let over = &self.live.over;
        while over.run_until_cancelled(self.asking.due.notified()).await.is_some() {
            // A refusal seldom comes alone, and one filing then holds them all.
            over.run_until_cancelled(sleep(INTERVAL)).await;
            self.file_what_is_due().await;
        }
        self.file_what_is_due().await;
        self.look_up_answers().await;
    }
}
