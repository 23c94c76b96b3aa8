use crate::world::*;

pub(crate) fn may_ask() -> CapabilityGrant {
    grant("ask", "sharedos:/escalation", &["request"])
}

pub(crate) fn asking() -> EscalationRequest {
    serde_json::from_value(
        json!({ "reason": SECRET, "needs": [{ "resource": "notes:/b", "actions": ["read"] }] }),
    )
    .unwrap()
}

#[tokio::test]
async fn a_denial_is_escalated_as_the_same_request_and_nothing_is_granted() {
    let world = World::new([may_ask(), grant("a", "notes:/a", &["read"])]);
    let turn = world.open(world.complete()).await;
    let denial = turn
        .call(parse("notes.read"), json!({ "note": "b" }))
        .await
        .outcome
        .into_result()
        .unwrap_err();
    let lacking = world.last("authorization.checked")["requestedAuthority"].clone();

    let escalation =
        turn.escalate(EscalationRequest::after(&denial, SECRET)).await.into_result().unwrap();
    let by_tool =
        turn.call(parse("sharedos.escalate"), json!(asking())).await.outcome.into_result().unwrap();
    assert_ne!(json!(escalation.id), by_tool["id"]);
    assert_eq!(
        json!(altered!(escalation.clone(), id = parse(by_tool["id"].as_str().unwrap()))),
        by_tool
    );
    assert_eq!(
        (&by_tool["requestedAuthority"], &escalation.reviewer),
        (&lacking, &context().owner)
    );
    assert_eq!(world.escalations.take().len(), 1);

    let event = world.last("escalation.requested");
    assert!(event["outcome"] == "escalated" && event["requestedAuthority"] == lacking);
    assert!(!json!(world.events()).to_string().contains(SECRET));
    assert_eq!(read(&turn, "b").await, "denied no_matching_grant");
}

#[tokio::test]
async fn escalating_needs_its_grant_and_a_sink() {
    let world = World::default();
    let turn = world.open(world.complete()).await;
    assert_eq!(said(&turn.escalate(asking()).await), "denied tool_unavailable");
    assert_eq!(world.last("escalation.requested")["cause"], "no_matching_grant");
    assert_eq!(
        said(&turn.call(parse("sharedos.escalate"), json!(asking())).await.outcome),
        "denied tool_unavailable"
    );
    assert_eq!(world.entered("escalations"), 0);

    world.grants.issue(may_ask()).unwrap();
    assert_eq!(said(&world.turn().await.escalate(asking()).await), "failed escalation_failed");
    world.break_port("escalations", Fault::Errs);
    assert_eq!(
        said(&world.open(world.complete()).await.escalate(asking()).await),
        "failed escalation_failed"
    );
}

#[tokio::test]
async fn the_agent_chooses_only_a_reason_and_some_needs() {
    let world = World::new([may_ask()]);
    let turn = world.open(world.complete()).await;
    let need = |resource: &str| json!({ "resource": resource, "actions": ["read"] });
    for arguments in [
        json!({ "reason": "x", "requester": parse::<Address>("human:ana") }),
        json!({ "reason": " " }),
        json!({ "reason": "x", "needs": [need("notes:/../a")] }),
        json!({ "reason": "x", "needs": vec![need("notes:/a"); 65] }),
    ] {
        let result = turn.call(parse("sharedos.escalate"), arguments).await;
        assert_eq!(said(&result.outcome), "failed invalid_tool_arguments");
    }
    let long = altered!(asking(), reason = "x".repeat(2001));
    assert_eq!(said(&turn.escalate(long).await), "failed invalid_tool_arguments");
    assert_eq!(world.entered("escalations"), 0);
}

#[tokio::test]
async fn a_denial_lists_no_more_needs_than_an_escalation_takes() {
    let world = World::new([may_ask(), grant("g", "notes:/a", &["read"])]);
    let many = Tool::builder("notes.many", "").declares("notes:/", "read").build(
        |_: &Note| Ok(Vec::from_iter((0..65).map(|n| needs(&format!("notes:/{n}"), "read")))),
        |_, _| async { Ok(()) },
    );
    let turn = world.open(world.complete().tools([many.unwrap()])).await;
    let denied = turn.call(parse("notes.many"), json!({ "note": "" })).await.outcome;
    let request = altered!(asking(), needs = denied.error().unwrap().needs());
    assert_eq!((request.needs.len(), said(&turn.escalate(request).await)), (64, "ok".into()));
}
