//! A command that spans several stretches of the index.

use std::sync::Arc;
use std::time::Duration;

use sharedos_admin::{EventFilter, LogEntry, Tenant};
use sharedos_kernel::Tally;
use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Check, Ending, Identity,
    ProcessEnd, ProcessKind, ProcessStart, ReasonCode, Timestamp,
};

use crate::fixture::Fixture;

/// The events of a command that is refused `refusals` files, and then exits with 3.
fn command(refusals: usize) -> Vec<AuditEvent> {
    let [actor, owner] = ["agent:a", "human:ana"].map(|name| name.parse().unwrap());
    let context =
        AccessContext::new("default".parse().unwrap(), actor, owner, "x".parse().unwrap());
    let identity = Arc::new(Identity::from(&context));
    let at = Timestamp::now().saturating_sub(Duration::from_hours(1));
    let event = |kind, outcome, resource: &str, process| {
        let mut event = AuditEvent::new(kind, outcome, at, Arc::clone(&identity));
        event.operation_id = "large".parse().ok();
        event.tool = "shell.run".parse().ok();
        event.action = "read".parse().ok();
        event.grant_id = "one".parse().ok();
        event.resource = resource.parse().ok();
        event.reason = (outcome == AuditOutcome::Denied).then_some(ReasonCode::HostPolicyDenied);
        event.process = process;
        event
    };
    let check = || AuditKind::AuthorizationChecked(Check::default());
    let (own, done) = (Some(ProcessKind::Call), AuditOutcome::Succeeded);
    let mut end = ProcessEnd::default();
    end.exit_code = Some(3);

    let mut events = vec![
        event(check(), AuditOutcome::Allowed, "shell:/", None),
        event(AuditKind::ProcessStarted(ProcessStart::default()), done, "", own),
    ];
    events.extend(
        (0..refusals).map(|it| event(check(), AuditOutcome::Denied, &format!("files:/{it}"), own)),
    );
    events.push(event(AuditKind::ProcessEnded(end), done, "", own));
    events.push(event(AuditKind::ToolInvoked(Ending::default()), done, "shell:/", None));
    events
}

async fn page(tenant: &Tenant, outcome: Option<AuditOutcome>) -> Vec<LogEntry> {
    let mut filter = EventFilter::default();
    filter.outcome = outcome;
    tenant.log_page(&filter, None, 50).await.unwrap().entries
}

async fn tally(tenant: &Tenant) -> Tally {
    tenant.statistics(EventFilter::default()).await.unwrap().tally
}

#[tokio::test]
async fn it_is_followed_as_it_grows() {
    let (tenant, events) = (Fixture::new().await, command(7000));
    tenant.store.record(&events[..5002]).await.unwrap();
    assert_eq!(page(&tenant, None).await[0].refusals.count(), 5000);

    tenant.store.record(&events[5002..]).await.unwrap();
    let whole = page(&tenant, None).await;
    assert_eq!((whole[0].refusals.count(), whole[0].exit_code), (7000, Some(3)));
    assert_eq!(page(&tenant.reopened(), None).await, whole);
}

#[tokio::test]
async fn an_event_that_has_been_folded_is_not_read_again() {
    let tenant = Fixture::new().await;
    tenant.store.record(&command(7000)).await.unwrap();
    let whole = page(&tenant, None).await;
    tenant.tamper("UPDATE events SET body = '\"large\"' WHERE seq = 1000");
    assert_eq!(page(&tenant, None).await, whole);
    assert!(tenant.reopened().log_page(&EventFilter::default(), None, 50).await.is_err());
}

#[tokio::test]
async fn it_has_failed_even_if_its_call_ends_in_the_stretch_after_its_process() {
    // The ending of the process is event 4096.
    let (tenant, events) = (Fixture::new().await, command(4093));
    tenant.store.record(&events).await.unwrap();
    let counted = tally(&tenant).await;
    assert_eq!((counted.allowed, counted.failed), (0, 1));
    assert_eq!(counted, Tally::from_iter(&events));
    assert_eq!(page(&tenant, Some(AuditOutcome::Failed)).await.len(), 1);
    assert_eq!(page(&tenant, Some(AuditOutcome::Succeeded)).await, []);
}

#[tokio::test]
async fn summaries_of_an_older_format_are_made_anew_and_are_no_forgery() {
    let tenant = Fixture::new().await;
    tenant.store.record(&command(5000)).await.unwrap();
    let counted = tally(&tenant).await;
    assert_eq!(counted.policy[&ReasonCode::HostPolicyDenied], 5000);

    let outdate = "UPDATE summaries SET contents = '[]', counts = '[]'";
    tenant.tamper(outdate);
    assert_eq!(tally(&tenant).await, counted);
    assert_eq!(tally(&tenant.reopened()).await, counted);
    tenant.tamper(outdate);
    tenant.verify(None, |_, _| {}).await.unwrap();

    tenant.tamper("UPDATE summaries SET contents = '[]', counts = '2:[]'");
    assert!(tenant.verify(None, |_, _| {}).await.is_err());
}
