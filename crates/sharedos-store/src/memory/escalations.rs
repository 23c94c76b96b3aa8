use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{AccessContext, Escalation, EscalationSink, HandlerError, async_trait};

/// An [`EscalationSink`] that keeps requests until the host takes them. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryEscalations {
    waiting: Arc<Mutex<Vec<(AccessContext, Escalation)>>>,
}

impl MemoryEscalations {
    /// Removes and returns the requests so far, oldest first, each with who made it.
    pub fn take(&self) -> Vec<(AccessContext, Escalation)> {
        std::mem::take(&mut self.waiting.lock())
    }
}

#[async_trait]
impl EscalationSink for MemoryEscalations {
    async fn submit(
        &self,
        escalation: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        self.waiting.lock().push((context.clone(), escalation.clone()));
        Ok(())
    }
}
