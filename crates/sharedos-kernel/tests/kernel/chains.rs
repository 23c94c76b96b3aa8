//! Properties of every family of grants.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use sharedos_kernel::{Delegation, derive_grant};

use crate::delegation::via;
use crate::strategies::*;
use crate::world::*;

fn matches(grant: &CapabilityGrant, wanted: &Requirement) -> bool {
    let holder = AccessContext {
        actor: grant.subject.clone(),
        authority: grant.issuer.clone(),
        ..context()
    };
    // By its own terms alone, as if it had no parent.
    let world = World::new([altered!(grant.clone(), parent_grant_id = None)]);
    let kernel = world.builder().build().unwrap();
    block_on(async { kernel.open_turn(holder).await.authorize(wanted.clone()).await }).is_allowed()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_a_child_allows_its_ancestors_allow_and_can_end((held, ancestors) in families(), all in requirements()) {
        let everyone = || held.iter().chain(&ancestors);
        let named = |id: &GrantId| everyone().find(|grant| grant.id == *id).unwrap();
        let decide = |revoked: Option<&GrantId>, wanted: &Requirement| block_on(async {
            let world = World::new(everyone().cloned());
            assert!(revoked.is_none_or(|id| world.grants.revoke(&parse("acme"), id, at(100))));
            let decision = world.open(world.complete()).await.authorize(wanted.clone()).await;
            decision.matched_grant_id().cloned()
        });
        for wanted in &all {
            let Some(child) = decide(None, wanted) else { continue };
            let mut link = named(&child);
            while let Some(parent) = &link.parent_grant_id {
                link = named(parent);
                prop_assert!(matches(link, wanted));
                prop_assert_ne!(decide(Some(parent), wanted), Some(child.clone()));
            }
        }
    }
}

#[test]
fn whatever_is_derived_is_honoured_while_its_parent_is_active() {
    let honoured = std::cell::Cell::new(0);
    let cases = (
        any_grant(),
        proptest::option::weighted(0.5, capability()),
        proptest::option::of(constraints()),
        requirements(),
    );
    let config = ProptestConfig { cases: 1000, ..seeded() };
    let run = TestRunner::new(config).run(&cases, |(parent, part, bounds, all)| {
        let part = part.unwrap_or_else(|| parent.capabilities[0].clone());
        let asked = Delegation::new(parse("child"), parse("agent:helper"), [part]);
        let asked = altered!(asked, constraints = bounds.unwrap_or_default(), issued_at = at(100));
        let Ok(child) = derive_grant(&parent, asked) else { return Ok(()) };
        let world = World::new([parent.clone(), child.clone()]);
        let turn = block_on(via(world.complete(), "agent:helper", "agent:scout"));
        for wanted in all {
            let expected = matches(&child, &wanted);
            prop_assert_eq!(block_on(turn.authorize(wanted)).is_allowed(), expected);
            honoured.set(honoured.get() + usize::from(expected));
        }
        Ok(())
    });
    run.unwrap();
    assert!(honoured.get() > 50, "too few cases reach an allow: {honoured:?}");
}

#[test]
fn a_family_spends_no_more_than_its_root_holds_even_in_a_race() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = ProptestConfig { cases: 24, ..seeded() };
    let cases =
        (1..12_u64, proptest::collection::vec((any::<prop::sample::Index>(), 1..20_u64), 1..5));
    let run = TestRunner::new(config).run(&cases, |(uses, children)| {
        let mut family = vec![with(
            grant("root", "notes:/", &["read"]),
            json!({ "maxUses": uses, "delegationDepth": 9 }),
        )];
        for (n, (parent, uses)) in children.into_iter().enumerate() {
            let parent = parent.get(&family);
            let mut asked = Delegation::new(
                parse(&format!("g{n}")),
                parse(&format!("agent:a{n}")),
                parent.capabilities.clone(),
            );
            let depth = parent.constraints.delegation_depth.unwrap() - 1;
            asked.constraints =
                serde_json::from_value(json!({ "maxUses": uses, "delegationDepth": depth }))
                    .unwrap();
            family.push(derive_grant(parent, altered!(asked, issued_at = at(0))).unwrap());
        }
        let world = World::new(family.clone());
        runtime.block_on(async {
            let mut calls = tokio::task::JoinSet::new();
            for member in family.iter().rev() {
                let turn = Arc::new(
                    via(world.complete(), &member.subject.to_string(), &member.issuer.to_string())
                        .await,
                );
                for turn in std::iter::repeat_n(turn, 12) {
                    calls.spawn(async move { read(&turn, "a").await });
                }
            }
            calls.join_all().await;
            assert_eq!((world.entered("effect") as u64, world.spent("root").await), (uses, uses));
            for member in &family {
                assert!(
                    world.spent(member.id.as_str()).await
                        <= member.constraints.max_uses.unwrap().get()
                );
            }
        });
        Ok(())
    });
    run.unwrap();
}
