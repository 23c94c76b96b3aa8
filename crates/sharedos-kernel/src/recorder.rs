//! Writes a turn's events, with its opening event before all others.

use std::sync::atomic::{AtomicBool, Ordering};

use sharedos_ports::AuditEvent;
use tokio::sync::Mutex;

use crate::fault::{ProviderKind, Reported};
use crate::kernel::Ports;

/// `authority.resolved` shares the write of the turn's first event, which saves a commit. It stays
/// here until a write that holds it succeeds.
pub(crate) struct Recorder {
    opening: Mutex<Option<AuditEvent>>,
    opened: AtomicBool,
}

impl Recorder {
    pub(crate) fn new(opening: AuditEvent) -> Self {
        Self { opening: Mutex::new(Some(opening)), opened: AtomicBool::new(false) }
    }

    pub(crate) async fn record(
        &self,
        ports: &Ports,
        events: &[AuditEvent],
    ) -> Result<(), Reported> {
        if !self.opened.load(Ordering::Acquire) && Box::pin(self.open(ports, events)).await? {
            return Ok(());
        }
        if events.is_empty() {
            return Ok(());
        }
        ports.faults.ask(ProviderKind::Audit, || ports.audit.record(events)).await
    }

    /// Writes the opening event along with `events`, unless another operation has just written it.
    async fn open(&self, ports: &Ports, events: &[AuditEvent]) -> Result<bool, Reported> {
        let mut opening = self.opening.lock().await;
        let Some(first) = &*opening else { return Ok(false) };
        let batch: Vec<_> = [first].into_iter().chain(events).cloned().collect();
        ports.faults.ask(ProviderKind::Audit, || ports.audit.record(&batch)).await?;
        *opening = None;
        self.opened.store(true, Ordering::Release);
        Ok(true)
    }
}
