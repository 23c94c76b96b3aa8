//! The program's audit sink, and the store.

use std::sync::Arc;

use sharedos_ports::{AuditEvent, AuditKind, AuditOutcome, AuditSink, PortError, async_trait};

use crate::exchange::{Exchange, Port};
use crate::shown;

/// An effect starts only once both have its decision.
pub(crate) struct BothSinks(pub(crate) Arc<dyn AuditSink>);

async fn hand_to_program(events: &[AuditEvent]) -> Result<(), PortError> {
    Exchange::current()?.ask(Port::Audit, events.iter().map(shown::event).collect()).await.map(drop)
}

#[async_trait]
impl AuditSink for BothSinks {
    /// The program comes first, so that the store holds no allow that was then withdrawn.
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let Err(error) = hand_to_program(events).await else { return self.0.record(events).await };
        // A refusal is true whatever the program's sink says, so the attempt is still on the record.
        let is_refusal = |event: &&AuditEvent| {
            use AuditOutcome::{Denied, Failed, Interrupted};
            matches!(event.outcome, Denied | Failed | Interrupted)
                && !matches!(event.kind, AuditKind::AuthorityResolved(_))
        };
        let refusals: Vec<_> = events.iter().filter(is_refusal).cloned().collect();
        if !refusals.is_empty() {
            self.0.record(&refusals).await?;
        }
        Err(error)
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let stored = self.0.record_ending(events).await;
        hand_to_program(events).await.and(stored)
    }
}
