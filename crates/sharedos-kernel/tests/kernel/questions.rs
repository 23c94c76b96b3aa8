use crate::world::*;

#[tokio::test]
async fn explain_lists_the_near_misses_and_leaves_no_record() {
    let read = |id| grant(id, "notes:/a", &["read"]);
    let mut exact = grant("scope", "notes:/", &["read"]);
    exact.capabilities[0].scope = Scope::Exact;
    let mut foreign = read("owner");
    foreign.capabilities[0].resource.owner = Some(parse("human:bo"));
    let world = World::new([
        grant("action", "notes:/a", &["write"]),
        exact,
        foreign,
        with(read("expired"), json!({ "expiresAt": at(50) })),
        with(read("not_yet_active"), json!({ "notBefore": at(500) })),
        with(read("purpose"), json!({ "purposes": ["other"] })),
        altered!(read("revoked"), revoked_at = Some(at(50))),
        grant("path", "notes:/ab", &["read"]),
        grant("unrelated", "mail:/a", &["read"]),
    ]);
    let turn = world.turn().await;
    let explanation = turn.explain(needs("notes:/a", "read")).await;
    assert_eq!(explanation.rejected_grants.len(), 8);
    for miss in &explanation.rejected_grants {
        assert_eq!(json!(miss.reason), json!(miss.grant_id));
    }
    assert_eq!(world.trail(), [""; 0]);

    assert_eq!(turn.authorize(needs("notes:/a", "read")).await, explanation.decision);
    let recorded = &world.last("authorization.checked")["metadata"]["rejectedGrants"];
    assert_eq!(*recorded, json!(explanation.rejected_grants));
}

#[tokio::test]
async fn near_misses_are_bounded() {
    let world = World::new((0..40).map(|n| grant(&format!("g{n}"), "notes:/", &["write"])));
    let explanation = world.turn().await.explain(needs("notes:/a", "read")).await;
    assert_eq!(explanation.rejected_grants.len(), 16);
}

#[tokio::test]
async fn asking_twice_is_one_request() {
    let world = World::default();
    let mut requests = Vec::new();
    for (clock, note) in [(100, "notes:/a"), (200, "notes:/a"), (200, "notes:/b")] {
        world.set_clock(clock);
        let decision = world.turn().await.authorize(needs(note, "read")).await;
        requests.push(json!(decision)["requiredAuthority"].clone());
    }
    assert_eq!(requests[0]["id"], requests[1]["id"]);
    assert_ne!(requests[1]["id"], requests[2]["id"]);

    let asked = requests[0].as_object_mut().unwrap();
    let (id, _) = (asked.remove("id").unwrap(), asked.remove("requestedAt"));
    assert_eq!(id, format!("capreq-{}", Digest::of_json(asked).unwrap()));
}

#[tokio::test]
async fn reach_is_what_is_usable_and_names_no_grant() {
    let world = World::new([
        grant("a", "notes:/a", &["write"]),
        grant("b", "notes:/a", &["read"]),
        grant("c", "notes:/frozen", &["read"]),
        with(grant("d", "notes:/d", &["read"]), json!({ "expiresAt": at(50) })),
    ]);
    let turn = world.open(world.builder().host_ceiling(refusing(is_frozen))).await;
    let entry = json!({ "namespace": "notes", "path": ["a"], "actions": ["read", "write"], "scope": "descendants" });
    assert_eq!(json!(turn.reach().await), json!({ "status": "computed", "reach": [entry] }));

    world.break_port("policy", Fault::Errs);
    let turn = world.open(world.builder().policy(world.clone(), refusing(is_frozen))).await;
    assert_eq!(
        turn.reach().await,
        Reach::Unavailable { reason_code: ReasonCode::HostPolicyUnavailable }
    );
}

#[tokio::test]
async fn only_a_denial_that_more_authority_could_end_says_what_is_lacking() {
    let world = World::new([with(grant("g", "notes:/a", &["read"]), json!({ "maxUses": 1 }))]);
    let turn = world.open(world.bare(world.clone())).await;
    let lacks = |decision| json!(decision).get("requiredAuthority").is_some();
    let declared = CapabilityRequirement { resource: parse("notes:/b"), action: parse("read") };
    assert!(lacks(turn.authorize(declared.clone()).await));
    assert!(!lacks(turn.can_discover(&declared).await));
    assert!(!lacks(turn.authorize(needs("notes:/a", "read")).await));
}

#[tokio::test]
async fn a_question_through_a_tool_gets_the_answer_that_a_call_would() {
    use sharedos_kernel::Question;

    let world = World::new([grant("g", "notes:/", &["read"])]);
    let secret_by_tool = refusing(|request| {
        request.tool.is_some_and(|tool| *tool.name == "notes.read")
            && (is_frozen(request) || request.arguments().is_some_and(|it| it["note"] == "secret"))
    });
    let turn = world.open(world.builder().host_ceiling(secret_by_tool)).await;
    let about = |note: &str| Question::from(needs(&format!("notes:/{note}"), "read"));
    let call = |tool: &str, arguments| Question::call(parse(tool), arguments);
    let secret = json!({ "note": "secret" });
    let copy = json!({ "from": "a", "to": "b" });

    for (question, to_actor, to_host) in [
        (about("frozen"), "allowed", "allowed"),
        (about("frozen").through_usual_tool(), "host_policy_denied", "host_policy_denied"),
        (about("a").through_usual_tool(), "allowed", "allowed"),
        (
            about("a").through(parse("notes.read")).with_arguments(secret.clone()),
            "host_policy_denied",
            "host_policy_denied",
        ),
        (about("a").through(parse("notes.copy")), "tool_unavailable", "no_matching_grant"),
        (about("a").through(parse("notes.none")), "tool_unavailable", "not_registered"),
        (call("notes.read", json!({ "note": "a" })), "allowed", "allowed"),
        (call("notes.read", secret), "host_policy_denied", "host_policy_denied"),
        (call("notes.read", json!({})), "invalid_tool_arguments", "invalid_tool_arguments"),
        (call("notes.copy", copy), "tool_unavailable", "no_matching_grant"),
    ] {
        let explained = turn.explain(question.clone()).await;
        assert_eq!(explained.decision.reason_code().as_str(), to_host, "{question:?}");
        let checks = || world.trail().iter().filter(|it| it.starts_with("authorization")).count();
        let before = checks();
        assert_eq!(turn.authorize(question.clone()).await.reason_code().as_str(), to_actor);
        assert_eq!(checks(), before + 1, "{question:?}");
    }
    assert_eq!(world.entered("effect"), 0);
}
