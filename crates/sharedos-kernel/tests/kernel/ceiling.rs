use std::sync::Arc;

use parking_lot::Mutex;

use crate::world::*;

fn once() -> World {
    World::new([with(grant("g", "notes:/", &["read"]), json!({ "maxUses": 1 }))])
}

#[tokio::test]
async fn an_override_names_the_grant_on_the_record_and_charges_nothing() {
    let world = once();
    let turn = world.open(world.builder().host_ceiling(refusing(is_frozen))).await;
    assert_eq!(read(&turn, "frozen/a").await, "denied host_policy_denied");

    let event = world.last("authorization.checked");
    assert_eq!((&event["grantId"], &event["metadata"]["rule"]), (&json!("g"), &json!("frozen")));
    assert_eq!(event.get("failClosed"), None);
    assert_eq!(read(&turn, "a").await, "ok");
}

#[tokio::test]
async fn a_tool_refused_outright_is_absent_refused_and_recorded() {
    let world = World::new([grant("g", "notes:/", &["read", "write"])]);
    let no_copies = refusing(|request| request.tool.is_some_and(|tool| *tool.name == "notes.copy"));
    let turn = world.open(world.builder().policy(world.clone(), no_copies)).await;

    assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);
    let listing = &world.last("tool.catalog.listed")["metadata"];
    let withheld =
        json!([{ "tool": "notes.copy", "reason": "host_policy_denied", "rule": "frozen" }]);
    assert_eq!(
        (&listing["withheldTools"], &listing["hostPolicyVersion"]),
        (&withheld, &json!("r7"))
    );

    let result = turn.call(parse("notes.copy"), json!({ "from": "a", "to": "b" })).await;
    assert_eq!(result.outcome.error(), Some(&ReasonCode::ToolUnavailable.into()));
    assert_eq!(world.last("tool.invoked")["cause"], "host_policy_denied");
}

#[tokio::test]
async fn it_is_asked_once_a_phase_about_the_overlap_and_never_about_a_denial() {
    let world =
        World::new([grant("a", "notes:/mine", &["read"]), grant("b", "notes:/mine", &["*"])]);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked);
    let spy = refusing(move |request| {
        log.lock().push((request.resource.to_string(), request.arguments().cloned()));
        false
    });
    let turn = world.open(world.builder().host_ceiling(spy)).await;

    assert!(!turn.authorize(needs("notes:/theirs", "read")).await.is_allowed());
    assert_eq!(read(&turn, "mine/a").await, "ok");
    let invocation = ("notes:/mine/a".to_owned(), Some(json!({ "note": "mine/a" })));
    assert_eq!(*asked.lock(), [("notes:/mine".to_owned(), None), invocation]);
}

#[tokio::test]
async fn refusing_one_grant_leaves_the_next() {
    let world = World::new([grant("a", "notes:/", &["read"]), grant("b", "notes:/", &["read"])]);
    let not_a = ceiling(|allow, _| match allow.matched_grant_id == "a" {
        true => Ok(HostCeilingVerdict::Deny(HostPolicyDenial::default())),
        false => Ok(HostCeilingVerdict::Allow(allow)),
    });
    let turn = world.open(world.builder().host_ceiling(not_a)).await;
    let decision = turn.authorize(needs("notes:/a", "read")).await;
    assert_eq!((decision.is_allowed(), decision.matched_grant_id()), (true, Some(&parse("b"))));
}

#[tokio::test]
async fn a_malfunction_fails_closed_and_only_the_hook_hears_why() {
    let malfunctions: [fn() -> Result<HostCeilingVerdict, PortError>; 3] = [
        || Err(SECRET.into()),
        || panic!("{SECRET}"),
        || Ok(HostCeilingVerdict::Allow(AllowedDecision { matched_grant_id: parse("other") })),
    ];
    for malfunction in malfunctions {
        let world = once();
        let turn =
            world.open(world.builder().host_ceiling(ceiling(move |_, _| malfunction()))).await;
        let result = turn.call(parse("notes.read"), json!({ "note": "a" })).await;

        assert_eq!(said(&result.outcome), "denied host_policy_unavailable");
        assert_eq!(world.last("tool.invoked")["failClosed"], true);
        assert_eq!((world.reported(), world.spent("g").await), (vec![ProviderKind::Policy], 0));
        assert!(!json!([result, world.events()]).to_string().contains(SECRET));
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_outage_is_reported_once_and_refuses_both_paths_for_the_whole_turn() {
    for fault in OUTAGES {
        let world = once();
        world.break_port("policy", fault);
        let turn =
            world.open(world.builder().policy(world.clone(), refusing(|_| unreachable!()))).await;
        world.mend();

        assert_eq!(listed(&turn).await, Err(ReasonCode::HostPolicyUnavailable));
        assert_eq!(read(&turn, "a").await, "denied host_policy_unavailable");
        assert_eq!(world.last("authority.resolved")["metadata"]["hostPolicy"], "unavailable");
        assert_eq!((world.reported(), world.spent("g").await), (vec![ProviderKind::Policy], 0));
    }
}

#[tokio::test]
async fn a_policy_without_a_version_is_an_outage() {
    struct Unversioned;

    #[async_trait]
    impl PolicySource for Unversioned {
        type Policy = ();

        async fn load(&self, _: &AccessContext) -> Result<LoadedPolicy<()>, PortError> {
            Ok(LoadedPolicy { policy: (), version: String::new() })
        }
    }
    let world = once();
    let turn = world.open(world.builder().policy(Unversioned, refusing(is_frozen))).await;
    assert_eq!(read(&turn, "a").await, "denied host_policy_unavailable");
}

#[tokio::test]
async fn the_record_says_what_is_installed() {
    let world = World::new([grant("g", "notes:/", &["read"])]);
    world.break_after("policy", Fault::Errs, 1);
    for (builder, ceiling, policy) in [
        (world.builder(), "absent", "absent"),
        (world.builder().host_ceiling(refusing(is_frozen)), "installed", "absent"),
        (world.builder().policy(world.clone(), refusing(is_frozen)), "installed", "loaded"),
        (world.builder().unenforced_policy_source(world.clone()), "absent", "unavailable"),
    ] {
        assert_eq!(read(&world.open(builder).await, "a").await, "ok");
        let mut expected = json!({ "grantCount": 1, "hostCeiling": ceiling, "hostPolicy": policy });
        if policy == "loaded" {
            expected["hostPolicyVersion"] = json!("r7");
        }
        assert_eq!(world.last("authority.resolved")["metadata"], expected);
    }
}

#[test]
fn a_second_policy_does_not_replace_the_first() {
    let builder =
        once().builder().host_ceiling(refusing(|_| true)).host_ceiling(refusing(|_| false));
    assert!(matches!(builder.build(), Err(sharedos_kernel::BuildError::DuplicatePolicy)));
}

#[tokio::test]
async fn at_discovery_the_ceiling_is_shown_the_overlap_and_how_far_it_reaches() {
    for (held, shown) in [
        (Capability::exact("notes:/a", ["read"]), "notes:/a Exact"),
        (Capability::descendants("notes:/a", ["read"]), "notes:/a EachEntry"),
    ] {
        let world = World::new([altered!(
            grant("g", "notes:/", &["read"]),
            capabilities = vec![held.unwrap()]
        )]);
        let others = refusing(move |it| format!("{} {:?}", it.resource, it.extent) != shown);
        let turn = world.open(world.builder().host_ceiling(others)).await;
        assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);
    }
}

#[tokio::test]
async fn sixteen_of_the_overridden_grants_are_named() {
    let world = World::new((0..20).map(|n| grant(&format!("g{n}"), "notes:/", &["read"])));
    let turn = world.open(world.builder().host_ceiling(refusing(is_frozen))).await;
    let named = turn.explain(needs("notes:/frozen", "read")).await.rejected_grants;
    assert!(named.len() == 16 && named.iter().all(|it| it.reason == Rejection::HostPolicy));
}

#[tokio::test]
async fn an_actor_whose_every_grant_is_overridden_reaches_nothing() {
    let world = World::new([grant("g", "notes:/", &["read"])]);
    let turn = world.open(world.builder().host_ceiling(refusing(|_| true))).await;
    assert_eq!(turn.reach().await, Reach::Computed { reach: vec![] });
}

#[tokio::test]
async fn after_a_malfunction_it_is_asked_about_no_further_requirement() {
    let world = World::new([grant("g", "notes:/", &["read", "write"])]);
    let broken = ceiling(|allow, request| match request.phase {
        Phase::Discovery => Ok(HostCeilingVerdict::Allow(allow)),
        _ => Err("broken".into()),
    });
    let turn = world.open(world.builder().host_ceiling(broken)).await;
    let result = turn.call(parse("notes.copy"), json!({ "from": "a", "to": "b" })).await;
    assert_eq!(said(&result.outcome), "denied host_policy_unavailable");
    assert_eq!(world.reported(), [ProviderKind::Policy]);
}

#[tokio::test]
async fn it_is_asked_once_about_a_grant_that_covers_a_request_twice() {
    let mut twice = grant("g", "notes:/", &["read"]);
    twice.capabilities.push(Capability::descendants("notes:/a", ["read"]).unwrap());
    let (world, asked) = (World::new([twice]), Arc::new(Mutex::new(0)));
    let counter = Arc::clone(&asked);
    let counting = refusing(move |_| {
        *counter.lock() += 1;
        true
    });
    let turn = world.open(world.builder().host_ceiling(counting)).await;
    assert!(!turn.authorize(needs("notes:/a", "read")).await.is_allowed());
    assert_eq!(*asked.lock(), 1);
}
