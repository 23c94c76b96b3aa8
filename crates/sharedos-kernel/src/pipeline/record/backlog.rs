//! The events of a process, which wait here and are written in bounded batches.

use std::collections::VecDeque;

use parking_lot::Mutex;
use sharedos_ports::AuditEvent;

use crate::fault::Reported;
use crate::pipeline::Ports;

/// A larger batch could miss the sink's deadline each time that it is offered.
const MAX_BATCH: usize = 512;

#[derive(Default)]
pub(crate) struct Backlog {
    unwritten: Mutex<VecDeque<AuditEvent>>,
    /// Held while batches are written, so that they stay in order.
    writing: tokio::sync::Mutex<()>,
}

impl Backlog {
    pub(crate) fn add(&self, events: impl IntoIterator<Item = AuditEvent>) {
        self.unwritten.lock().extend(events);
    }

    /// Writes all that was added before the call. What cannot be written stays for the next.
    pub(crate) async fn write(&self, ports: &Ports) -> Result<(), Reported> {
        let _in_order = self.writing.lock().await;
        let mut left = self.unwritten.lock().len();
        while left > 0 {
            let size = left.min(MAX_BATCH);
            let batch: Vec<_> = self.unwritten.lock().iter().take(size).cloned().collect();
            ports.write(&batch).await?;
            self.unwritten.lock().drain(..size);
            left -= size;
        }
        Ok(())
    }

    /// Writes the rest as an ending. It is too late to refuse anything, so each batch is offered once
    /// and the host hears of a failure.
    pub(crate) async fn write_last(&self, ports: &Ports) {
        let _in_order = self.writing.lock().await;
        let rest = Vec::from(std::mem::take(&mut *self.unwritten.lock()));
        for batch in rest.chunks(MAX_BATCH) {
            let _: Result<(), Reported> = ports.write_ending(batch).await;
        }
    }
}
