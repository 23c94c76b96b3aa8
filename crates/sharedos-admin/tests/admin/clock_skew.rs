//! Dates that were written under another clock.

use std::sync::Arc;
use std::time::Duration;

use sharedos_admin::{ErrorKind, NewToken};
use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Change, Identity, Timestamp,
};

use crate::fixture::{Fixture, reading};

#[tokio::test]
async fn what_seems_to_have_expired_can_still_be_revoked() {
    let tenant = Fixture::new().await;
    let past = Timestamp::now().saturating_sub(Duration::from_hours(1));
    let mut expired = tenant.prepare_grant(reading("agent:a", None)).await.unwrap();
    expired.issued_at = past.saturating_sub(Duration::from_hours(1));
    expired.constraints.expires_at = Some(past);
    let mut second = expired.clone();
    second.id = "second".parse().unwrap();
    tenant.store.issue(vec![expired.clone(), second.clone()], &tenant.operator()).await.unwrap();
    assert!(tenant.grants().await.unwrap().iter().all(|record| record.ended));

    let id = expired.id.as_str();
    assert_eq!(tenant.revoke(id).await.unwrap().len(), 1);
    assert!(tenant.revoke(id).await.unwrap().is_empty());
    assert_eq!(tenant.revoke_all_of(&expired.subject).await.unwrap(), [second.id]);

    let mut new = NewToken::new(expired.subject, vec!["general".parse().unwrap()]);
    new.expires_at = Some(past);
    let id = tenant.create_token(new).await.unwrap().token.id;
    assert_eq!(tenant.revoke_token(id.as_str()).await.unwrap().id, id);
    assert_eq!(tenant.revoke_token(id.as_str()).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_revocation_made_by_a_clock_that_was_ahead_ends_the_children_now() {
    let (tenant, parent) = Fixture::with_a_family(|_| {}).await;
    assert!(tenant.child_can_read().await);
    tenant.revoke(parent.id.as_str()).await.unwrap();
    tenant.tamper(
        "UPDATE grants SET body = json_set(body, '$.revokedAt', '2999-06-01T00:00:00Z') \
         WHERE subject = 'agent:lead'",
    );
    assert!(!tenant.child_can_read().await);
    let records = tenant.grants().await.unwrap();
    assert!(records.iter().all(|record| record.revoked));
    assert_eq!(records[0].grant.as_ref().unwrap().revoked_at, "2999-06-01T00:00:00Z".parse().ok());
}

/// How many events are older than ten days, to an archive of a trail dated these many days from now.
async fn archived(days: &[i64]) -> i64 {
    let tenant = Fixture::new().await;
    let who = || "human:ana".parse().unwrap();
    let context =
        AccessContext::new("default".parse().unwrap(), who(), who(), "p".parse().unwrap());
    for days in days {
        let distance = Duration::from_hours(24 * days.unsigned_abs());
        let at = if *days < 0 {
            Timestamp::now().saturating_sub(distance)
        } else {
            Timestamp::now().saturating_add(distance)
        };
        let kind = AuditKind::TokenCreated(Change::new("ana".into()));
        let identity = Arc::new(Identity::from(&context));
        tenant
            .store
            .record(&[AuditEvent::new(kind, AuditOutcome::Succeeded, at, identity)])
            .await
            .unwrap();
    }

    let before = Timestamp::now().saturating_sub(Duration::from_hours(24 * 10));
    let archived = tenant.archive(before, &tenant.path("old.jsonl")).await.unwrap();
    tenant.verify(None, |_, _| {}).await.unwrap();
    archived.events
}

#[tokio::test]
async fn a_misdated_event_neither_blocks_an_archive_nor_brings_recent_events_into_it() {
    assert_eq!(archived(&[-30, 900, -20, -1]).await, 3);
    assert_eq!(archived(&[900, 901, -20]).await, 3);
    assert_eq!(archived(&[-30, 900, -1]).await, 1);
    assert_eq!(archived(&[-30, -1, -900]).await, 1);
}
