use sharedos_ports::limits::MAX_RESOLVED_GRANTS;

use crate::world::*;

fn good() -> CapabilityGrant {
    grant("good", "notes:/", &["read"])
}

/// Every entry point of a turn over `source` is refused for `cause`.
async fn assert_void(world: &World, source: impl GrantSource + 'static, cause: &str) {
    let turn = world.open(world.bare(source).tools(world.note_tools())).await;
    assert_eq!(turn.authority().unwrap_err().cause().as_str(), cause);
    assert_eq!(world.trail(), ["authority.resolved failed"]);

    let unavailable = ReasonCode::AuthorityUnavailable;
    assert_eq!(read(&turn, "a").await, "denied authority_unavailable");
    assert_eq!(listed(&turn).await, Err(unavailable.clone()));
    assert_eq!(turn.authorize(needs("notes:/a", "read")).await.reason_code(), &unavailable);
    assert_eq!(turn.reach().await, Reach::Unavailable { reason_code: unavailable });

    assert_eq!(world.events().len(), 4);
    for event in world.events() {
        assert_eq!((event.cause, event.fail_closed), (Some(parse(cause)), true));
    }
    assert_eq!((world.entered("effect"), world.reported()), (0, vec![ProviderKind::Grants]));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_errs_panics_or_hangs_voids_the_turn() {
    for fault in OUTAGES {
        let world = World::new([good()]);
        world.break_port("grants", fault);
        assert_void(&world, world.clone(), "grant_source_failed").await;
    }
}

#[tokio::test]
async fn one_bad_grant_voids_the_good_ones() {
    let other = || grant("other", "notes:/", &["write"]);
    let (material, scope) = ("invalid_grant_material", "grant_scope_mismatch");
    for (bad, cause) in [
        (good(), material),
        (altered!(other(), capabilities = vec![]), material),
        (grant("other", "notes:/", &[]), material),
        (with(other(), json!({ "purposes": [] })), material),
        (with(other(), json!({ "notBefore": at(2), "expiresAt": at(1) })), material),
        (altered!(other(), parent_grant_id = Some(parse("other"))), material),
        (altered!(other(), namespace_id = parse("globex")), scope),
        (altered!(other(), subject = parse("service:scout")), scope),
        (altered!(other(), issuer = parse("human:bo")), scope),
    ] {
        assert_void(&World::default(), Careless(vec![good(), bad].into()), cause).await;
    }
}

#[tokio::test]
async fn a_source_can_report_material_that_it_cannot_parse() {
    struct Corrupt;

    #[async_trait]
    impl GrantSource for Corrupt {
        async fn load(&self, _: &AccessContext) -> Result<GrantSet, GrantSourceError> {
            Err(GrantSourceError::InvalidMaterial("row 3".into()))
        }
    }
    assert_void(&World::default(), Corrupt, "invalid_grant_material").await;
}

#[tokio::test]
async fn the_limit_on_grants_is_exact() {
    let many = |count| {
        Careless(
            (0..count)
                .map(|n| grant(&format!("g{n}"), &format!("notes:/{n}"), &["read"]))
                .collect(),
        )
    };
    let world = World::default();
    let turn = world.open(world.bare(many(MAX_RESOLVED_GRANTS)).tools(world.note_tools())).await;
    assert_eq!(read(&turn, "4095").await, "ok");
    assert_void(&World::default(), many(MAX_RESOLVED_GRANTS + 1), "grant_limit_exceeded").await;
}

#[tokio::test]
async fn a_set_that_served_one_actor_is_checked_again_for_the_next() {
    let kernel = World::default().bare(Careless(vec![good()].into())).build().unwrap();
    assert!(kernel.open_turn(context()).await.authority().is_ok());
    let stranger = kernel.open_turn(AccessContext { actor: parse("agent:x"), ..context() }).await;
    assert_eq!(stranger.authority().unwrap_err().cause(), &ReasonCode::GrantScopeMismatch);
}

#[tokio::test(start_paused = true)]
async fn grants_and_policy_load_once_and_together() {
    let world = World::new([good()]);
    world.break_port("grants", Fault::Slow);
    world.break_port("policy", Fault::Slow);
    let virtual_start = tokio::time::Instant::now();
    let turn = world.open(world.builder().policy(world.clone(), refusing(is_frozen))).await;
    assert_eq!(virtual_start.elapsed().as_secs(), 1);

    for _ in 0..10 {
        assert_eq!(read(&turn, "a").await, "ok");
    }
    assert_eq!((world.entered("grants"), world.entered("policy")), (1, 1));
    let hash = turn.authority().unwrap().snapshot().hash;
    assert!(world.events().iter().all(|event| event.authority_hash == Some(hash)));
}

#[tokio::test]
async fn a_revocation_lands_at_the_next_turn() {
    let world = World::new([good()]);
    let turn = world.turn().await;
    assert!(world.grants.revoke(&parse("acme"), &parse("good"), at(100)));
    assert_eq!(read(&turn, "a").await, "ok");
    assert_eq!(read(&world.turn().await, "a").await, "denied tool_unavailable");
}
