//! Properties that hold for every set of grants.

use std::collections::{BTreeSet, HashMap};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use sharedos_kernel::Answer;

use crate::model::Model;
use crate::strategies::*;
use crate::world::*;

/// A policy that depends on both the grant and the resource, and covers whole subtrees.
pub(crate) fn frozen(grant: &GrantId, resource: &ResourceRef) -> bool {
    *grant == "g1" || resource.path.first().is_some_and(|segment| *segment == "ab")
}

pub(crate) fn freezing() -> impl HostCeiling {
    ceiling(|allow, request| match frozen(&allow.matched_grant_id, request.resource) {
        true => Ok(HostCeilingVerdict::Deny(HostPolicyDenial::default())),
        false => Ok(HostCeilingVerdict::Allow(allow)),
    })
}

fn open(grants: &[CapabilityGrant], with_ceiling: bool) -> Turn {
    let world = World::new(grants.to_vec());
    let builder = world.bare(world.clone()).usage_store(world.clone());
    block_on(world.open(if with_ceiling { builder.host_ceiling(freezing()) } else { builder }))
}

fn allows(turn: &Turn, wanted: &Requirement) -> bool {
    block_on(turn.authorize(wanted.clone())).is_allowed()
}

/// What one process is told before each access, and the reason if the access is then refused.
async fn access_each(world: &World, all: Vec<Requirement>) -> Vec<(Answer, Option<ReasonCode>)> {
    let kernel = world.complete().host_ceiling(freezing()).build().unwrap();
    let process = kernel.start_process(context(), "").await.unwrap();
    let access = move |wanted: &Requirement| {
        (process.would(wanted), process.access(wanted, ReadWrite::Read).err().map(|it| it.reason))
    };
    tokio::task::spawn_blocking(move || all.iter().map(access).collect()).await.unwrap()
}

#[test]
fn a_turn_and_a_process_decide_as_the_model_does() {
    let seen = parking_lot::Mutex::new(BTreeSet::new());
    let cases = (families(), requirements(), proptest::collection::vec(0..3_u64, 10));
    let run =
        TestRunner::new(seeded()).run(&cases, |((grants, ancestors), requirements, spent)| {
            let all = || grants.iter().chain(&ancestors);
            let world = World::new(all().cloned());
            let spent: HashMap<_, _> = all().map(|grant| grant.id.clone()).zip(spent).collect();
            for (id, _) in
                spent.iter().flat_map(|(id, uses)| (0..*uses).map(move |use_| (id, use_)))
            {
                let budget =
                    Budget { grant_id: id.clone(), max_uses: None, max_amount: None, per: None };
                let draw = Draw { budget, amount: Amount::ZERO, at: Timestamp::MIN };
                assert_eq!(
                    block_on(world.usage.charge(&parse("acme"), &[draw])).unwrap(),
                    Charge::Charged
                );
            }
            let turn = block_on(world.open(world.complete().host_ceiling(freezing())));
            let model = Model {
                context: turn.context(),
                grants: &grants,
                ancestors: &ancestors,
                spent: &|id| spent[id],
                frozen: &frozen,
            };
            for wanted in &requirements {
                let (reason, grant) = model.decide(wanted);
                let decision = block_on(turn.authorize(wanted.clone()));
                prop_assert_eq!(decision.reason_code().as_str(), reason);
                prop_assert_eq!(decision.matched_grant_id(), grant.as_ref());
                seen.lock().insert(reason);
            }

            // A process pays one use of each budget for all of its accesses.
            let mut paying = BTreeSet::new();
            let accessed = block_on(access_each(&world, requirements.clone()));
            for (wanted, (would, denial)) in requirements.iter().zip(accessed) {
                let expected = model.access(wanted);
                prop_assert_eq!(would == Answer::Yes, expected.is_ok());
                prop_assert_eq!(denial.is_none(), expected.is_ok());
                match expected {
                    Ok(_) => paying.extend(model.call(std::slice::from_ref(wanted)).1),
                    Err(Some(reason)) => prop_assert_eq!(denial, Some(parse(reason))),
                    Err(None) => {}
                }
            }
            for (id, before) in &spent {
                let after = block_on(world.spent(id.as_str()));
                prop_assert_eq!(after, before + u64::from(paying.contains(id)));
            }
            Ok(())
        });
    run.unwrap();
    assert_eq!(seen.lock().len(), 7, "the cases must reach every answer");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_grant_no_allow(wanted in requirement()) {
        prop_assert!(!allows(&open(&[], false), &wanted));
    }

    #[test]
    fn removing_a_grant_never_allows_more(grants in grants(1..6), gone in 0..6_usize, all in requirements()) {
        let mut fewer = grants.clone();
        fewer.remove(gone % grants.len());
        let (before, after) = (open(&grants, true), open(&fewer, true));
        for wanted in &all {
            prop_assert!(allows(&before, wanted) || !allows(&after, wanted));
        }
    }

    #[test]
    fn two_grants_allow_only_what_one_of_them_does(grants in grants(2..3), all in requirements()) {
        let [both, first, second] = [&grants[..], &grants[..1], &grants[1..]].map(|g| open(g, false));
        for wanted in &all {
            prop_assert_eq!(allows(&both, wanted), allows(&first, wanted) || allows(&second, wanted));
        }
    }

    #[test]
    fn a_ceiling_never_widens(grants in grants(0..6), all in requirements()) {
        let (with, without) = (open(&grants, true), open(&grants, false));
        for wanted in &all {
            prop_assert!(allows(&without, wanted) || !allows(&with, wanted));
        }
    }

    #[test]
    fn what_can_be_invoked_can_be_discovered(grants in grants(0..6), all in requirements()) {
        let turn = open(&grants, true);
        for wanted in all.iter().filter(|wanted| allows(&turn, wanted)) {
            for depth in 0..=wanted.resource.path.len() {
                let path = ResourcePath::new(&wanted.resource.path[..depth]).unwrap();
                let resource = ResourceRef { path, ..wanted.resource.clone() };
                let declared = CapabilityRequirement { resource, action: wanted.action.clone() };
                prop_assert!(block_on(turn.can_discover(&declared)).is_allowed());
            }
        }
    }

    #[test]
    fn what_can_be_discovered_can_be_invoked(grants in grants(0..6), top in requirement()) {
        let turn = open(&grants, true);
        let declared = CapabilityRequirement { resource: top.resource.clone(), action: top.action.clone() };
        let places = grants.iter().flat_map(|grant| &grant.capabilities).map(|held| &held.resource.path);
        let invocable = places.chain([&top.resource.path]).any(|path| {
            let resource = ResourceRef { path: path.clone(), ..top.resource.clone() };
            path.starts_with(&top.resource.path) && allows(&turn, &Requirement::new(resource, top.action.clone()))
        });
        prop_assert_eq!(block_on(turn.can_discover(&declared)).is_allowed(), invocable);
    }

    #[test]
    fn json_round_trips(grants in grants(0..4), wanted in requirement()) {
        let decision = block_on(open(&grants, true).authorize(wanted));
        let value = (grants, decision, context());
        let text = serde_json::to_string(&value).unwrap();
        prop_assert!(!text.contains("null"));
        prop_assert_eq!(value, json::parse(text.as_bytes()).unwrap());
    }

    #[test]
    fn the_id_of_a_request_is_canonical(
        wanted in requirement(),
        who in "(human|agent|group|service):[a-z\"\\\\é😀]{1,4}",
    ) {
        let context = AccessContext { actor: parse(&who), ..context() };
        let kernel = World::default().builder().build().unwrap();
        let decision = block_on(async { kernel.open_turn(context).await.authorize(wanted).await });
        let Some(mut request) = json!(decision)["requiredAuthority"].as_object().cloned() else {
            return Ok(());
        };
        let id = request.remove("id").unwrap();
        request.remove("requestedAt");
        prop_assert_eq!(id, format!("capreq-{}", Digest::of_json(&request).unwrap()));
    }

    #[test]
    fn the_authority_hash_is_canonical_in_any_order(
        mut grants in grants(0..5),
        who in "(human|agent|group|service):[a-z\"\\\\é😀]{1,4}",
        note in proptest::option::of((any::<u64>(), -1e30..1e30_f64)),
    ) {
        let context = AccessContext { actor: parse(&who), ..context() };
        grants.iter_mut().for_each(|grant| grant.subject = context.actor.clone());
        if let (Some(first), Some((big, float))) = (grants.first_mut(), note) {
            first.metadata = json!({ "😀": big, "\u{fb33}": float }).as_object().cloned();
        }
        let expected = Digest::of_json(&grants).unwrap();
        grants.reverse();
        let kernel = World::default().bare(Careless(grants.into())).build().unwrap();
        prop_assert_eq!(block_on(kernel.open_turn(context)).authority().unwrap().snapshot().hash, expected);
    }
}
