//! What a wrong clock must not change.

use std::time::Duration;

use serde_json::json;
use sharedos_ports::*;
use sharedos_store::MemoryGrants;
use sharedos_store::sql::{Operator, Store};
use tempfile::TempDir;

const HOUR: Duration = Duration::from_hours(1);

fn context() -> AccessContext {
    let (scout, ana) = ("agent:scout".parse().unwrap(), "human:ana".parse().unwrap());
    AccessContext::new(NamespaceId::literal("acme"), scout, ana, Purpose::literal("work"))
}

fn operator() -> Operator {
    Operator { login: "ana".into(), namespace_id: context().namespace_id, owner: context().owner }
}

/// A grant without end, one that this clock finds expired, and one with a scheduled revocation.
fn grants() -> Vec<CapabilityGrant> {
    let grant = |id| {
        let all = Capability::descendants("files:/", ["read"]).unwrap();
        let mut grant = CapabilityGrant::for_context(GrantId::literal(id), &context(), [all]);
        grant.issued_at = Timestamp::now().saturating_sub(2 * HOUR);
        grant
    };
    let mut expired = grant("expired");
    expired.constraints.expires_at = Some(Timestamp::now().saturating_sub(HOUR));
    let mut scheduled = grant("scheduled");
    scheduled.revoked_at = Some(Timestamp::now().saturating_add(HOUR));
    vec![grant("endless"), expired, scheduled]
}

fn ids() -> Vec<GrantId> {
    grants().into_iter().map(|grant| grant.id).collect()
}

/// How many grants, and how many ancestors, a kernel with a clock 90 minutes behind finds live.
async fn live_to_a_slow_clock(store: &(impl GrantSource + DelegationResolver)) -> [usize; 2] {
    let now = Timestamp::now().saturating_sub(Duration::from_mins(90));
    let context = AccessContext { now, ..context() };
    let held = store.load(&context).await.unwrap().to_vec();
    let ancestors = store.ancestors(&context.namespace_id, &ids()).await.unwrap();
    assert_eq!(ancestors.len(), 3);
    [held, ancestors].map(|grants| {
        grants.iter().filter(|grant| grant.ends_at().is_none_or(|end| end > now)).count()
    })
}

#[tokio::test]
async fn a_revocation_in_memory_holds_under_any_clock() {
    let store = MemoryGrants::default();
    grants().into_iter().for_each(|grant| store.issue(grant).unwrap());
    assert_eq!(live_to_a_slow_clock(&store).await, [3, 3]);
    for id in ids() {
        assert!(store.revoke(&context().namespace_id, &id, Timestamp::now()));
    }
    assert_eq!(live_to_a_slow_clock(&store).await, [0, 0]);
}

async fn revokes_under_any_clock(store: Store) {
    let start = Timestamp::now();
    store.issue(grants(), &operator()).await.unwrap();
    assert_eq!(live_to_a_slow_clock(&store).await, [3, 3]);
    assert_eq!(store.revoke(ids(), &operator()).await.unwrap(), ids());
    assert_eq!(live_to_a_slow_clock(&store).await, [0, 0]);
    assert!(store.revoke(ids(), &operator()).await.unwrap().is_empty());

    for listed in store.grants(&context().namespace_id).await.unwrap() {
        let at = listed.grant.unwrap().revoked_at.unwrap();
        assert!(listed.revoked && (start..=Timestamp::now()).contains(&at), "{at}");
    }
}

#[tokio::test]
async fn a_revocation_in_sqlite_holds_under_any_clock() {
    let folder = TempDir::new().unwrap();
    revokes_under_any_clock(Store::sqlite(folder.path().join("state.db")).await.unwrap()).await;
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn a_revocation_in_postgres_holds_under_any_clock() {
    let cluster = xtask::postgres::Cluster::new().unwrap();
    let store = Store::postgres(&cluster.url()).await.unwrap();
    revokes_under_any_clock(store.clone()).await;

    let mut grant = grants().remove(0);
    grant.id = GrantId::literal("moved");
    let imported =
        sharedos_store::sql::ImportedGrant { grant, spent: Spending::of_uses(2), revoked: true };
    store.import(vec![imported], &operator()).await.unwrap();
    let listed = store.grants(&context().namespace_id).await.unwrap().pop().unwrap();
    assert!(listed.revoked && listed.spent.total().uses == 2, "{listed:?}");
}

#[tokio::test]
async fn a_clock_that_has_jumped_ahead_of_the_trail_prunes_nothing_early() {
    let folder = TempDir::new().unwrap();
    let store = Store::sqlite(folder.path().join("state.db")).await.unwrap();
    let context = context();
    let event = |at| {
        let change = Change::new("ana".to_owned());
        let identity = std::sync::Arc::new(Identity::from(&context));
        AuditEvent::new(AuditKind::TokenCreated(change), AuditOutcome::Succeeded, at, identity)
    };
    let before_the_jump = context.now.saturating_sub(100 * HOUR);
    let hash = Digest::of_bytes("call");
    let record = json!({
        "namespaceId": context.namespace_id, "key": hash, "input": hash, "holder": "h",
        "seenAt": before_the_jump, "keepUntil": before_the_jump.saturating_add(48 * HOUR),
    });
    let record = serde_json::from_value(record).unwrap();
    store.claim(&record).await.unwrap();
    store.record(&[event(before_the_jump)]).await.unwrap();

    for (events_since, kept) in [(255, true), (1, false)] {
        store.record(&vec![event(context.now); events_since]).await.unwrap();
        store.prune(Timestamp::now()).await.unwrap();
        assert_eq!(store.claim(&record).await.unwrap().is_some(), kept);
    }
}

async fn prunes_only_windows_that_have_long_passed(store: Store) {
    let tenant = context().namespace_id;
    let mut ids = Vec::new();
    for (id, per, hours_ago) in [
        ("long-passed", Some("1h"), 100),
        ("just-passed", Some("1h"), 2),
        ("open", Some("30d"), 100),
        ("for-all-time", None, 100),
    ] {
        let mut grant = grants().remove(0);
        grant.id = GrantId::literal(id);
        grant.constraints.max_amount = Some(5.into());
        grant.constraints.per = per.map(|per| per.parse().unwrap());
        let at = Timestamp::now().saturating_sub(hours_ago * HOUR);
        let draw = Draw { budget: grant.budget().unwrap(), amount: 5.into(), at };
        ids.push(grant.id.clone());
        store.issue(vec![grant], &operator()).await.unwrap();
        assert_eq!(store.charge(&tenant, &[draw]).await.unwrap(), Charge::Charged);
    }
    store.prune(Timestamp::now()).await.unwrap();
    let spent = store.spent(&tenant, &ids).await.unwrap();
    assert_eq!(Vec::from_iter(spent.iter().map(|it| it.total().uses)), [0, 1, 1, 1]);
}

#[tokio::test]
async fn sqlite_prunes_only_windows_that_have_long_passed() {
    let folder = TempDir::new().unwrap();
    let store = Store::sqlite(folder.path().join("state.db")).await.unwrap();
    prunes_only_windows_that_have_long_passed(store).await;
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn postgres_prunes_only_windows_that_have_long_passed() {
    let cluster = xtask::postgres::Cluster::new().unwrap();
    prunes_only_windows_that_have_long_passed(Store::postgres(&cluster.url()).await.unwrap()).await;
}
