//! What the kernel offers the host alone: gates, the tally, namespace settings and refreshing.

use sharedos_kernel::{Asker, AuthorityRefresh, GateVerdict, Tally};
use sharedos_store::MemorySettings;

use crate::escalation::{asking, may_ask};
use crate::world::*;

#[tokio::test]
async fn each_operation_is_counted_once_by_its_true_cause() {
    let once = with(grant("once", "notes:/once", &["read"]), json!({ "maxUses": 1 }));
    let mail = grant("mail", "sharedos.messaging:/agent", &["send"]);
    let world = World::new([grant("g", "notes:/a", &["read", "write"]), once, mail, may_ask()]);
    let kernel = world.complete().host_ceiling(refusing(is_frozen)).build().unwrap();
    let turn = kernel.open_turn(context()).await;
    for note in ["a", "b", "a/frozen", "once", "once"] {
        read(&turn, note).await;
    }
    world.break_port("used", Fault::Errs);
    for (tool, arguments) in [
        ("notes.read", json!({ "note": "once" })),
        ("notes.read", json!({})),
        ("notes.copy", json!({ "from": "b", "to": "c" })),
        ("notes.guessed", json!({})),
        ("messages.send", json!({ "recipient": "human:bo", "payload": 1 })),
        ("sharedos.escalate", json!(asking())),
    ] {
        drop(turn.call(parse(tool), arguments).await);
    }
    drop(turn.authorize(needs("notes:/b", "read")).await);
    for reason in ["allowed", "host_policy_denied", "host_policy_unavailable"] {
        kernel
            .record_gate(&context(), GateVerdict::new(parse("filter"), parse(reason)))
            .await
            .unwrap();
    }
    let gate = world.last("authorization.checked");
    assert!(
        gate["source"] == "host"
            && gate["failClosed"] == true
            && gate["metadata"]["rule"] == "filter"
    );

    let tally: Tally = world.events().iter().collect();
    assert_eq!((tally.allowed, tally.failed, tally.escalations), (2, 1, 1));
    assert_eq!(
        json!(tally.infrastructure),
        json!({ "usage_store_unavailable": 1, "host_policy_unavailable": 1 })
    );
    let policy = json!({ "no_matching_grant": 4, "grant_exhausted": 1, "host_policy_denied": 2, "not_registered": 1 });
    assert_eq!(json!(tally.policy), policy);
    assert_eq!(Vec::from_iter(tally.overrides), [((Some(parse("frozen")), parse("g")), 1)]);
}

#[tokio::test]
async fn a_gate_is_told_when_its_verdict_was_not_kept() {
    let world = World::default();
    world.break_port("audit", Fault::Errs);
    let verdict = GateVerdict::new(parse("filter"), ReasonCode::Allowed);
    let kept = world.builder().build().unwrap().record_gate(&context(), verdict).await;
    assert_eq!(kept.unwrap_err().code, ReasonCode::AuditUnavailable);
}

#[tokio::test]
async fn the_host_switches_namespaces_and_an_actor_needs_a_grant_to() {
    let (world, settings) =
        (World::new([grant("g", "notes:/", &["read"])]), MemorySettings::default());
    let kernel = world.builder().namespace_settings(settings.clone()).build().unwrap();
    let next_turn = async || {
        kernel.open_turn(context().with_choices(settings.choices(&context()).await.unwrap())).await
    };
    let update = |update| serde_json::from_value::<ToolNamespaceUpdate>(update).unwrap();

    let (turn, off) = (next_turn().await, update(json!({ "disable": ["notes"] })));
    assert_eq!(said(&turn.tool_namespaces(Asker::Actor).await), "denied no_matching_grant");
    assert_eq!(
        said(&turn.update_tool_namespaces(Asker::Actor, off.clone()).await),
        "denied no_matching_grant"
    );
    assert_eq!(read(&next_turn().await, "a").await, "ok");

    let catalog = json!(turn.update_tool_namespaces(Asker::Host, off).await.into_result().unwrap());
    let notes =
        json!({ "namespace": "notes", "sources": ["native"], "toolCount": 2, "enabled": false });
    assert_eq!(
        catalog,
        json!({ "namespaces": [notes], "summary": { "total": 1, "enabled": 0, "disabled": 1 } })
    );
    assert_eq!(
        world.last("tool.namespace.selection.updated")["metadata"]["disable"],
        json!(["notes"])
    );
    assert_eq!(read(&next_turn().await, "a").await, "denied tool_unavailable");

    world.grants.issue(grant("m", "sharedos:/namespaces", &["manage"])).unwrap();
    for (change, expected) in [
        (json!({}), "denied invalid_request"),
        (json!({ "enable": ["notes"], "disable": ["notes"] }), "denied invalid_request"),
        (json!({ "enable": ["notes"] }), "ok"),
    ] {
        assert_eq!(
            said(&next_turn().await.update_tool_namespaces(Asker::Actor, update(change)).await),
            expected
        );
    }
    assert_eq!(read(&next_turn().await, "a").await, "ok");
}

#[tokio::test]
async fn refreshing_lands_a_revocation_or_an_outage_at_the_next_operation() {
    for (refresh, revoked, down) in [
        (AuthorityRefresh::PerTurn, "ok", "ok"),
        (AuthorityRefresh::PerOperation, "denied tool_unavailable", "denied authority_unavailable"),
    ] {
        let world = World::new([grant("g", "notes:/", &["read"])]);
        let builder =
            world.builder().authority_refresh(refresh).policy(world.clone(), refusing(is_frozen));
        let turn = world.open(builder).await;
        assert_eq!(read(&turn, "a").await, "ok");
        assert!(world.grants.revoke(&parse("acme"), &parse("g"), at(100)));
        assert_eq!(read(&turn, "a").await, revoked);
        assert_eq!(
            world.last("tool.invoked")["authorityHash"],
            world.last("authority.resolved")["authorityHash"]
        );
        world.break_port("grants", Fault::Errs);
        assert_eq!((read(&turn, "a").await, world.entered("policy")), (down.into(), 1));
    }
}

#[tokio::test]
async fn settings_change_only_on_the_record_and_in_a_live_turn() {
    let (world, settings) = (World::default(), MemorySettings::default());
    let turn = world.open(world.builder().namespace_settings(settings.clone())).await;
    let switch = async |count| {
        let enable = (0..count).map(|n| parse(&format!("n{n}"))).collect();
        let update = ToolNamespaceUpdate { enable, ..Default::default() };
        let said = said(&turn.update_tool_namespaces(Asker::Host, update).await);
        (said, settings.choices(&context()).await.unwrap().len())
    };
    assert_eq!(switch(257).await, ("denied invalid_request".into(), 0));
    assert_eq!(world.last("tool.namespace.selection.updated")["metadata"], json!({}));
    world.break_port("audit", Fault::Errs);
    assert_eq!(switch(1).await, ("denied audit_unavailable".into(), 0));
    world.mend();
    assert_eq!(switch(1).await, ("ok".into(), 1));
    assert_eq!(world.last("authorization.checked")["source"], "host");
    world.set_clock(10_000);
    assert_eq!(switch(2).await, ("denied turn_expired".into(), 1));
}
