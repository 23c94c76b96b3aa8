//! Commands that meet dates written under another clock.

use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Change, Identity, Timestamp,
};
use sharedos_store::sql::Store;

use crate::project::*;

#[test]
fn what_seems_to_have_expired_can_still_be_revoked() {
    let project = Project::new(&["read files:/ --for 1ms"; 2]);
    let id = project.json("grants --all")[0]["id"].as_str().unwrap().to_owned();
    project.run(&format!("revoke {id}")).expect(0, "Revoked");
    project.run(&format!("revoke {id}")).expect(0, "revoked already");
    assert_eq!(project.json("revoke --actor agent:a")["revoked"].as_array().unwrap().len(), 1);

    let token = project.json("token create --as agent:a --for 1ms");
    let revoke = format!("token revoke {}", token["id"].as_str().unwrap());
    project.run(&revoke).expect(0, "Revoked");
    project.run(&revoke).expect(1, "no token");
}

#[test]
fn a_revocation_made_by_a_clock_that_was_ahead_ends_the_children_now() {
    let project = Project::new(&[]);
    let parent = project.json("grant agent:lead read files:/ --delegable 1");
    let parent = parent["id"].as_str().unwrap();
    project.ok(&format!("grant agent:a read files:/ --from {parent}"));
    let check = "check read files:/README.md --as agent:a --via agent:lead";
    project.ok(check);
    project.ok(&format!("revoke {parent}"));
    project.tamper(
        "UPDATE grants SET body = json_set(body, '$.revokedAt', '2999-06-01T00:00:00Z') \
         WHERE subject = 'agent:lead'",
    );
    project.run(check).expect(3, "");
    project.run("grants --all").expect(0, "revoked 2999");
}

/// How many events `audit archive --before 10d` moves, of a trail dated these many days from now.
async fn archived(days: &[i64]) -> Value {
    let project = Project::new(&[]);
    let path = project.path("trail/state.db");
    let store = Store::sqlite(&path).await.unwrap();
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
        store
            .record(&[AuditEvent::new(kind, AuditOutcome::Succeeded, at, identity)])
            .await
            .unwrap();
    }
    store.close().await;

    let run = |line| Ran::of(project.command(line).env("SHAREDOS_STORE", &path)).expect(0, "").out;
    let said = run("audit archive --before 10d old.jsonl --json");
    run("audit verify");
    serde_json::from_str::<Value>(&said).unwrap()["events"].clone()
}

#[tokio::test]
async fn a_misdated_event_neither_blocks_an_archive_nor_brings_recent_events_into_it() {
    assert_eq!(archived(&[-30, 900, -20, -1]).await, 3);
    assert_eq!(archived(&[900, 901, -20]).await, 3);
    assert_eq!(archived(&[-30, 900, -1]).await, 1);
    assert_eq!(archived(&[-30, -1, -900]).await, 1);
}
