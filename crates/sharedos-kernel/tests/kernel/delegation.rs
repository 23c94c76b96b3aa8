//! Each rule of a chain, from both sides.

use sharedos_kernel::{Delegation, DeriveError, derive_grant};
use sharedos_store::FixedGrants;

use crate::world::*;

/// Ana's grant to the lead, and the lead's to the scout.
fn pair() -> (CapabilityGrant, CapabilityGrant) {
    let bounds = |depth| json!({ "delegationDepth": depth, "notBefore": at(10), "expiresAt": at(200), "purposes": ["review"] });
    let mut parent = with(grant("parent", "notes:/a", &["read", "write"]), bounds(2));
    let mut child = with(grant("child", "notes:/a/b", &["read"]), bounds(1));
    (parent.subject, child.issuer) = (parse("agent:lead"), parse("agent:lead"));
    (parent.issued_at, child.issued_at, child.parent_grant_id) =
        (at(5), at(5), Some(parse("parent")));
    (parent, child)
}

pub(crate) async fn via(builder: KernelBuilder, actor: &str, authority: &str) -> Turn {
    let context = AccessContext { actor: parse(actor), authority: parse(authority), ..context() };
    builder.build().unwrap().open_turn(context).await
}

async fn scout(builder: KernelBuilder) -> Turn {
    via(builder, "agent:scout", "agent:lead").await
}

/// `allowed`, or the reason and the delegation's own code.
async fn verdict(turn: &Turn) -> String {
    let decision = json!(turn.authorize(needs("notes:/a/b", "read")).await);
    let words = [&decision["reasonCode"], &decision["metadata"]["delegation"]["code"]];
    words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}

async fn resources(turn: &Turn) -> Result<Vec<&'static str>, ReasonCode> {
    let item =
        |name| (CapabilityRequirement { resource: parse(name), action: parse("read") }, name);
    turn.list_resources(["notes:/a/b", "notes:/c"].map(item).into())
        .await
        .map_err(|error| error.code)
}

/// Answers with the same grants whatever it is asked.
struct Always(Vec<CapabilityGrant>);

#[async_trait]
impl DelegationResolver for Always {
    async fn ancestors(
        &self,
        _: &NamespaceId,
        _: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        Ok(self.0.clone())
    }
}

#[tokio::test]
async fn each_link_is_checked_against_the_real_parent() {
    type Change = fn(&mut CapabilityGrant, &mut CapabilityGrant);
    let cases: [(&str, Change); 24] = [
        ("", |_, _| {}),
        ("", |_, child| child.constraints.not_before = None),
        ("", |_, child| child.constraints.delegation_depth = None),
        ("", |parent, _| parent.capabilities[0].actions = vec![Action::ANY]),
        ("", |parent, _| parent.capabilities[0].resource.owner = Some(parse("human:ana"))),
        ("", |parent, _| parent.revoked_at = Some(at(101))),
        ("chain_cycle", |parent, _| parent.parent_grant_id = Some(parse("child"))),
        ("namespace_mismatch", |parent, _| parent.namespace_id = parse("globex")),
        ("issuer_not_parent_subject", |parent, _| parent.subject = parse("agent:other")),
        ("parent_inactive", |parent, _| parent.revoked_at = Some(at(100))),
        ("parent_inactive", |parent, _| parent.constraints.not_before = Some(at(101))),
        ("parent_inactive", |parent, _| parent.constraints.purposes = Some(vec![parse("other")])),
        ("delegation_not_permitted", |parent, _| parent.constraints.delegation_depth = None),
        ("delegation_depth_exceeded", |_, child| child.constraints.delegation_depth = Some(2)),
        ("capability_widened", |_, child| child.capabilities[0].resource = parse("notes:/")),
        ("capability_widened", |_, child| child.capabilities[0].actions.push(Action::ANY)),
        ("capability_widened", |parent, _| {
            parent.capabilities[0].resource.owner = Some(parse("human:bo"))
        }),
        ("capability_widened", |parent, _| {
            parent.capabilities[0] = Capability::exact("notes:/a/b", ["read"]).unwrap()
        }),
        ("capability_widened", |parent, child| {
            parent.capabilities.push(Capability::descendants("notes:/a", ["list"]).unwrap());
            child.capabilities[0].actions.push(parse("list"));
        }),
        ("constraints_widened", |_, child| child.constraints.expires_at = None),
        ("constraints_widened", |_, child| child.constraints.expires_at = Some(at(201))),
        ("constraints_widened", |_, child| child.constraints.not_before = Some(at(9))),
        ("constraints_widened", |_, child| child.constraints.purposes = None),
        ("constraints_widened", |_, child| child.issued_at = at(4)),
    ];
    for (n, (code, change)) in cases.into_iter().enumerate() {
        let (mut parent, mut child) = pair();
        change(&mut parent, &mut child);
        let turn =
            scout(World::new([child]).builder().delegation_resolver(Always(vec![parent]))).await;
        let expected = if code.is_empty() {
            "allowed".into()
        } else {
            format!("delegation_chain_invalid {code}")
        };
        assert_eq!(verdict(&turn).await, expected, "case {n}");
    }
}

#[tokio::test]
async fn sixteen_ancestors_are_the_most() {
    for (ancestors, expected) in [(16, "allowed"), (17, "delegation_chain_invalid chain_too_long")]
    {
        let link = |n: u32| {
            altered!(
                with(
                    grant(&format!("g{n}"), "notes:/", &["read"]),
                    json!({ "delegationDepth": n })
                ),
                parent_grant_id = (n < ancestors).then(|| parse(&format!("g{}", n + 1))),
                issuer = parse("agent:lead"),
                subject = parse(if n == 0 { "agent:scout" } else { "agent:lead" })
            )
        };
        let grants = FixedGrants::new((0..=ancestors).map(link));
        let turn = scout(World::default().bare(grants.clone()).delegation_resolver(grants)).await;
        assert_eq!(verdict(&turn).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_that_cannot_be_verified_fails_closed() {
    let (parent, child) = pair();
    let world = World::new([child.clone()]);
    let unverified = |code| format!("delegation_chain_unverified {code}");
    assert_eq!(verdict(&scout(world.builder()).await).await, unverified("resolver_unavailable"));
    let event = world.last("authorization.checked");
    assert!(
        event["failClosed"] == true
            && event["metadata"]["missingDependency"] == "delegationResolver"
    );
    assert_eq!(verdict(&scout(world.complete()).await).await, unverified("parent_not_found"));

    let invalid = altered!(parent.clone(), capabilities = vec![]);
    for answer in [vec![invalid], vec![parent.clone(), parent.clone()]] {
        let turn = scout(world.builder().delegation_resolver(Always(answer))).await;
        assert_eq!(verdict(&turn).await, unverified("resolver_failed"));
    }
    world.grants.issue(parent).unwrap();
    for fault in OUTAGES {
        world.break_port("ancestors", fault);
        let turn = scout(world.complete()).await;
        assert_eq!(verdict(&turn).await, unverified("resolver_failed"));
        assert_eq!(listed(&turn).await, Err(ReasonCode::DelegationChainUnverified));
        assert_eq!(resources(&turn).await, Err(ReasonCode::DelegationChainUnverified));
        assert_eq!(json!(turn.reach().await)["reasonCode"], "delegation_chain_unverified");
    }

    let direct = altered!(grant("direct", "notes:/c", &["read"]), issuer = child.issuer);
    world.grants.issue(direct).unwrap();
    let turn = scout(world.complete()).await;
    assert_eq!(
        [read(&turn, "c").await, read(&turn, "a/b").await],
        ["ok", "denied delegation_chain_unverified"]
    );
    assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);
    assert_eq!(resources(&turn).await.unwrap(), ["notes:/c"]);
    assert_eq!(json!(turn.reach().await)["reach"][0]["path"], json!(["c"]));
}

#[tokio::test]
async fn ancestors_load_once_and_end_mid_turn() {
    let (parent, child) = pair();
    let world = World::new([altered!(parent, revoked_at = Some(at(150))), child]);
    let turn = scout(world.complete()).await;
    assert_eq!(verdict(&turn).await, "allowed");
    world.set_clock(150);
    assert_eq!(verdict(&turn).await, "delegation_chain_invalid parent_inactive");
    assert_eq!(world.entered("ancestors"), 1);
}

#[test]
fn deriving_inherits_what_is_left_out_and_refuses_what_is_more() {
    let (mut parent, child) = pair();
    parent.capabilities[0].resource.owner = Some(parse("human:ana"));
    let derive = |id: &str, constraints: Value, seconds| {
        let asked = Delegation::new(parse(id), child.subject.clone(), child.capabilities.clone());
        let constraints = serde_json::from_value(constraints).unwrap();
        derive_grant(&parent, altered!(asked, constraints = constraints, issued_at = at(seconds)))
    };
    let mut expected = child.clone();
    expected.constraints.delegation_depth = None;
    expected.capabilities[0].resource.owner = Some(parse("human:ana"));
    assert_eq!(derive("child", json!({}), 5), Ok(expected));

    for (id, constraints, seconds, fault) in [
        ("parent", json!({}), 5, DelegationFault::ChainCycle),
        ("child", json!({}), 200, DelegationFault::ParentInactive),
        ("child", json!({ "delegationDepth": 16 }), 5, DelegationFault::ChainTooLong),
        ("child", json!({ "delegationDepth": 2 }), 5, DelegationFault::DelegationDepthExceeded),
        ("child", json!({ "expiresAt": at(201) }), 5, DelegationFault::ConstraintsWidened),
        ("child", json!({ "purposes": ["review", "x"] }), 5, DelegationFault::ConstraintsWidened),
    ] {
        assert_eq!(derive(id, constraints, seconds), Err(DeriveError::Refused(fault)));
    }
    assert!(matches!(
        derive("child", json!({ "expiresAt": at(9) }), 5),
        Err(DeriveError::Invalid(_))
    ));
}

/// The world's resolver, which also tells its revision.
struct Revised(World);

#[async_trait]
impl DelegationResolver for Revised {
    async fn ancestors(
        &self,
        space: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        self.0.ancestors(space, ids).await
    }

    async fn revision(&self) -> Result<Option<u64>, PortError> {
        self.0.enter("revision").await?;
        self.0.grants.revision().await
    }
}

#[tokio::test]
async fn chains_are_followed_again_only_after_a_change_or_a_failure() {
    let world = World::new(<[_; 2]>::from(pair()));
    let kernel = world.builder().delegation_resolver(Revised(world.clone())).build().unwrap();
    let scout =
        AccessContext { actor: parse("agent:scout"), authority: parse("agent:lead"), ..context() };
    let ask = async || {
        (verdict(&kernel.open_turn(scout.clone()).await).await, world.entered("ancestors"))
    };

    world.break_port("ancestors", OUTAGES[0]);
    assert_eq!(ask().await, ("delegation_chain_unverified resolver_failed".into(), 1));
    world.mend();
    assert_eq!(ask().await, ("allowed".into(), 2));
    assert_eq!(ask().await, ("allowed".into(), 2));

    world.break_port("revision", OUTAGES[0]);
    assert_eq!(ask().await, ("allowed".into(), 3));
    world.mend();
    assert!(world.grants.revoke(&scout.namespace_id, &parse("parent"), at(0)));
    assert_eq!(ask().await, ("delegation_chain_invalid parent_inactive".into(), 4));
}

#[test]
fn a_child_with_a_limit_of_its_own_takes_on_no_other_and_no_window() {
    let limits = json!({ "delegationDepth": 1, "maxUses": 9, "maxAmount": "90", "per": "1d" });
    let parent = with(grant("parent", "notes:/", &["read"]), limits);
    for own in [json!({ "maxUses": 1 }), json!({ "maxAmount": "10" })] {
        let mut part =
            Delegation::new(parse("child"), parse("agent:bo"), parent.capabilities.clone());
        part.constraints = serde_json::from_value(own).unwrap();
        let limits_of = |it: &Constraints| (it.max_uses, it.max_amount, it.per);
        let asked = limits_of(&part.constraints);
        assert_eq!(limits_of(&derive_grant(&parent, part).unwrap().constraints), asked);
    }
}
