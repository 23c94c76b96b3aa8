use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{AuditEvent, AuditSink, PortError, async_trait};

/// An [`AuditSink`] that keeps every event in memory, until the process ends. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryAudit {
    events: Arc<Mutex<Vec<AuditEvent>>>,
}

impl MemoryAudit {
    /// The events so far, oldest first.
    pub fn events(&self) -> Vec<AuditEvent> {
        self.events.lock().clone()
    }
}

#[async_trait]
impl AuditSink for MemoryAudit {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.events.lock().extend_from_slice(events);
        Ok(())
    }
}
