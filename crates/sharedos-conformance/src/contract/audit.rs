use std::sync::Arc;

use futures_util::future::try_join_all;
use sharedos_ports::{AuditEvent, AuditKind, AuditOutcome, AuditSink, Ending, Id, PortError};

use super::{CALLERS, expect, new_tenant};

/// Checks an [`AuditSink`]. `kept` reads back all that it holds, oldest first.
pub async fn audit_sink(
    sink: &impl AuditSink,
    kept: impl AsyncFnOnce() -> Result<Vec<AuditEvent>, PortError>,
) -> Result<(), PortError> {
    let (tenants, resource) = ([new_tenant()?, new_tenant()?], Some("docs:/it's é".parse()?));
    let batches = (1..=CALLERS).zip(tenants.iter().cycle()).map(|(size, context)| {
        let kind = AuditKind::ToolInvoked(Ending::default());
        let event = |_| AuditEvent {
            operation_id: Some(Id::literal("same")),
            resource: resource.clone(),
            ..AuditEvent::new(
                kind.clone(),
                AuditOutcome::Succeeded,
                context.now,
                Arc::new(context.into()),
            )
        };
        (0..size).map(event).collect()
    });
    let batches: Vec<Vec<_>> = batches.collect();
    try_join_all(batches.iter().map(|batch| sink.record(batch))).await?;

    let kept = kept().await?;
    for batch in &batches {
        let found = kept.iter().filter(|event| batch.iter().any(|sent| sent.id == event.id));
        expect(
            "each event is kept once, whole and in its batch's order",
            Vec::from_iter(found),
            Vec::from_iter(batch),
        )?;
    }
    Ok(())
}
