use std::sync::Arc;

use futures_util::future::try_join_all;
use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Capability, CapabilityRequest,
    Check, Digest, Ending, Id, PortError, ReasonCode, Source, Timestamp,
};

use super::{CALLERS, expect, new_tenant};

/// Checks an [`AuditSink`]. `kept` reads back all that it holds, oldest first.
pub async fn audit_sink(
    sink: &impl AuditSink,
    kept: impl AsyncFnOnce() -> Result<Vec<AuditEvent>, PortError>,
) -> Result<(), PortError> {
    let tenants = [new_tenant()?, new_tenant()?];
    let mut racing = Vec::new();
    for (size, context) in (1..=CALLERS).zip(tenants.iter().cycle()) {
        racing.push(events(size, context)?);
    }
    try_join_all(racing.iter().map(|batch| sink.record(batch))).await?;

    let one_by_one = events(4, &new_tenant()?)?;
    for batch in one_by_one.chunks(1) {
        sink.record(batch).await?;
    }

    let kept = kept().await?;
    for sent in racing.iter().chain([&one_by_one]) {
        let found: Vec<_> =
            kept.iter().filter(|event| sent.iter().any(|it| it.id == event.id)).collect();
        expect(
            "each event is kept once, in the order in which it was recorded",
            Vec::from_iter(found.iter().map(|event| event.id)),
            Vec::from_iter(sent.iter().map(|event| event.id)),
        )?;
        for (found, sent) in found.into_iter().zip(sent) {
            expect("an event is kept whole", found, sent)?;
        }
    }
    Ok(())
}

/// Pairs of a full event and a bare one. Their times run backwards, as a clock may.
fn events(count: usize, context: &AccessContext) -> Result<Vec<AuditEvent>, PortError> {
    let mut events = Vec::new();
    let mut at = context.now;
    while events.len() < count {
        events.push(full_event(at, context)?);
        let kind = AuditKind::AuthorizationChecked(Check::default());
        events.push(AuditEvent::new(kind, AuditOutcome::Allowed, at, Arc::new(context.into())));
        at = at.saturating_sub(std::time::Duration::from_secs(1));
    }
    events.truncate(count);
    Ok(events)
}

/// An event with every optional field. Two of them need differ in nothing but their ids.
fn full_event(at: Timestamp, context: &AccessContext) -> Result<AuditEvent, PortError> {
    let ending: Ending = serde_json::from_value(serde_json::json!({ "rule": "frozen" }))?;
    let lacking = Capability::exact("docs:/it's é", ["read"])?;
    let request: CapabilityRequest = serde_json::from_value(serde_json::json!({
        "id": "capreq-1",
        "namespaceId": context.namespace_id,
        "requester": context.actor,
        "owner": context.owner,
        "capabilities": [lacking],
        "purpose": context.purpose,
        "requestedAt": at,
    }))?;
    let kind = AuditKind::ToolInvoked(ending);
    let mut event = AuditEvent::new(kind, AuditOutcome::Denied, at, Arc::new(context.into()));
    event.resource = Some(lacking.resource);
    event.action = Some("read".parse()?);
    event.grant_id = Some("g".parse()?);
    event.authority_hash = Some(Digest::of_bytes("authority"));
    event.operation_id = Some(Id::literal("same"));
    event.tool = Some("docs.read".parse()?);
    event.message_id = Some(Id::literal("message"));
    event.receiver = Some("agent:bo".parse()?);
    event.reason = Some(ReasonCode::AuthorityUnavailable);
    event.cause = Some(ReasonCode::ClockFailed);
    event.source = Some(Source::Host);
    event.fail_closed = true;
    event.consumed = Some(false);
    event.requested_authority = Some(Arc::new(request));
    Ok(event)
}
