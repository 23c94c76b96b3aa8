//! Properties of the limits that read a call: its arguments, its amounts, windows and waivers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::desk::*;
use crate::model::{FamilyModel, Limits, Payment};
use crate::strategies::*;
use crate::world::*;

fn constraints_of(limits: &Limits) -> Constraints {
    let usual = Digest::of_call(Some(&parse("notes.pay")), Some(&Payment::usual().arguments()));
    let mut written = json!({
        "arguments": limits.memo.map(|memo| json!({ "properties": { "memo": { "const": memo } } })),
        "call": limits.only_the_usual_call.then_some(usual.unwrap()),
        "session": limits.session,
        "maxAmount": limits.max_amount,
        "maxUses": limits.max_uses,
        "per": limits.seconds.map(|seconds| format!("{seconds}s")),
        "waives": limits.waives_risky.then_some(["risky"]),
    });
    written.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    serde_json::from_value(written).unwrap()
}

/// The grants of a [`FamilyModel`], written by hand so that no child inherits anything.
fn grants_of(members: &[Limits; 4]) -> Vec<CapabilityGrant> {
    let links = [
        ("root", None, "human:ana", "agent:boss", "notes:/", 2),
        ("middle", Some("root"), "agent:boss", "agent:lead", "notes:/", 1),
        ("a", Some("middle"), "agent:lead", "agent:scout", "notes:/a", 0),
        ("b", Some("middle"), "agent:lead", "agent:scout", "notes:/b", 0),
    ];
    let mut grants = Vec::new();
    for ((id, parent, issuer, subject, resource, depth), limits) in links.into_iter().zip(members) {
        grants.push(altered!(
            grant(id, resource, &["pay"]),
            parent_grant_id = parent.map(parse),
            issuer = parse(issuer),
            subject = parse(subject),
            constraints = altered!(constraints_of(limits), delegation_depth = Some(depth)),
        ));
    }
    grants
}

fn desk_of(members: &[Limits; 4]) -> Desk {
    Desk::of(World::new(grants_of(members)), context())
}

const BOSS: (&str, &str) = ("agent:boss", "human:ana");
const LEAD: (&str, &str) = ("agent:lead", "agent:boss");
const SCOUT: (&str, &str) = ("agent:scout", "agent:lead");

/// Whether the tool ran, and otherwise the reason code.
fn attempt(desk: &mut Desk, (actor, authority): (&str, &str), payment: &Payment) -> String {
    desk.context.actor = parse(actor);
    desk.context.authority = parse(authority);
    desk.context.session = parse(payment.session);
    match block_on(desk.call("notes.pay", &payment.arguments())) {
        Outcome::Denied { error } => error.code.to_string(),
        outcome => {
            assert_eq!(said(&outcome), if payment.undo { "failed undone" } else { "ok" });
            "allowed".to_owned()
        }
    }
}

fn cases(cases: u32) -> TestRunner {
    TestRunner::new(ProptestConfig { cases, max_shrink_iters: 64, ..seeded() })
}

#[test]
fn payments_are_decided_and_charged_as_the_model_says() {
    let seen = RefCell::new(BTreeMap::<_, usize>::new());
    let steps = vec((payment(), 0..3_u64), 12);
    let run = cases(150).run(&(limited_family(), steps), |(members, steps)| {
        let mut desk = desk_of(&members);
        let mut model = FamilyModel { members, paid: Default::default() };
        let mut now = 100;
        for (payment, pause) in steps {
            now += pause;
            desk.world.set_clock(now);
            let expected = model.pay(&payment, now);
            let code = attempt(&mut desk, SCOUT, &payment);
            // A call that is refused for several reasons is told only one of them.
            let agrees = match expected {
                "allowed" => code == "allowed",
                "exhausted" => code == "grant_exhausted",
                "asked" => code == "host_policy_denied" || code == "grant_exhausted",
                _ => code != "allowed",
            };
            prop_assert!(agrees, "{code}, not {expected}: {payment:?}");
            *seen.borrow_mut().entry((expected, payment.parts.len() > 1)).or_default() += 1;
        }
        Ok(())
    });
    run.unwrap();
    let seen = seen.into_inner();
    assert!(seen.len() == 8 && seen.values().all(|count| *count > 5), "{seen:?}");
}

#[test]
fn a_child_never_allows_a_call_that_its_parent_refuses() {
    let allowed = Cell::new(0);
    let run = cases(200).run(&(limited_family(), payment()), |(members, payment)| {
        if attempt(&mut desk_of(&members), SCOUT, &payment) == "allowed" {
            allowed.set(allowed.get() + 1);
            prop_assert_eq!(attempt(&mut desk_of(&members), LEAD, &payment), "allowed");
            prop_assert_eq!(attempt(&mut desk_of(&members), BOSS, &payment), "allowed");
        }
        Ok(())
    });
    run.unwrap();
    assert!(allowed.get() > 30, "too few cases reach an allow: {allowed:?}");
}

#[test]
fn a_family_never_spends_more_than_its_root_may_in_any_window() {
    let unlimited = Limits {
        memo: None,
        only_the_usual_call: false,
        session: None,
        max_amount: None,
        max_uses: None,
        seconds: None,
        waives_risky: false,
    };
    let step = (0..3_usize, 0..5_i64, proptest::bool::weighted(0.1), -3..6_i64, 0..2000_u64);
    let (busiest, refusals) = (Cell::new(0), Cell::new(0));
    // The long windows hold more payments than a store keeps apart.
    for (seconds, max_amount, max_uses) in [(9, 12, 6), (500, 560, 400), (500, 900, 280)] {
        let root = Limits {
            max_amount: Some(max_amount),
            max_uses: Some(max_uses),
            seconds: Some(seconds),
            ..unlimited.clone()
        };
        let members = [root.clone(), unlimited.clone(), unlimited.clone(), unlimited.clone()];
        let run = cases(1).run(&vec(step.clone(), 900), |steps| {
            let mut desk = desk_of(&members);
            let (mut clock, mut latest_charge, mut paid) = (5000_u64, 0, Vec::new());
            for (member, amount, undo, clock_step, claimed_lead) in steps {
                clock = clock.saturating_add_signed(clock_step);
                desk.world.set_clock(clock);
                desk.context.now = at(clock + claimed_lead);
                let payment =
                    Payment { parts: vec![("a", Some(amount))], undo, ..Payment::usual() };
                if attempt(&mut desk, [BOSS, LEAD, SCOUT][member], &payment) != "allowed" {
                    refusals.set(refusals.get() + 1);
                    continue;
                }
                // Time itself does not go back when a clock does.
                latest_charge = clock.max(latest_charge);
                if !undo {
                    paid.push((latest_charge, amount));
                }
                prop_assert!(root.are_kept(&paid, latest_charge));
                let within = paid.iter().filter(|(time, _)| time + seconds > latest_charge);
                busiest.set(busiest.get().max(within.count()));
            }
            prop_assert!(paid.len() > max_uses, "the window never freed up");
            Ok(())
        });
        run.unwrap();
        assert!(refusals.take() > 0, "the limit was never reached");
    }
    assert!(busiest.get() > 256, "{busiest:?}");
}

fn hash_of(grants: Vec<CapabilityGrant>) -> Digest {
    let kernel = World::default().bare(Careless(grants.into())).build().unwrap();
    block_on(kernel.open_turn(context())).authority().unwrap().snapshot().hash
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn limits_keep_the_hash_canonical(members in limited_family(), rests in any::<bool>()) {
        let mut grants = Vec::new();
        for (number, limits) in members.iter().enumerate() {
            let mut grant = grant(&format!("g{number}"), "notes:/", &["pay"]);
            grant.constraints = constraints_of(limits);
            grant.constraints.rests_on = rests.then(|| vec![parse("other")]);
            grant.constraints.purposes = Some(vec![parse("review")]);
            grant.constraints.not_before = Some(at(1));
            grant.constraints.expires_at = Some(at(200));
            grants.push(grant);
        }
        let text = serde_json::to_string(&grants).unwrap();
        prop_assert_eq!(&grants, &json::parse::<Vec<CapabilityGrant>>(text.as_bytes()).unwrap());
        prop_assert_eq!(Digest::of_json(&grants).unwrap(), hash_of(grants));
    }
}

#[test]
fn a_grant_with_none_of_these_limits_keeps_its_json_and_its_hash() {
    let text = concat!(
        r#"[{"capabilities":[{"actions":["read"],"resource":{"namespace":"notes","path":["a"]},"#,
        r#""scope":"exact"}],"constraints":{"delegationDepth":1,"maxUses":3},"id":"g","#,
        r#""issuedAt":"2026-06-01T12:00:00Z","issuer":{"kind":"human","userId":"ana"},"#,
        r#""namespaceId":"acme","subject":{"agentId":"scout","kind":"agent"}}]"#,
    );
    let grants: Vec<CapabilityGrant> = json::parse(text.as_bytes()).unwrap();
    assert_eq!(json!(grants), serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(hash_of(grants), Digest::of_bytes(text));
}

#[test]
fn refunds_of_overlapping_calls_never_free_a_later_payment() {
    let budget = may_pay(json!({ "maxAmount": 13, "per": "1m" })).budget().unwrap();
    let draw =
        |amount: u64, time| Draw { budget: budget.clone(), amount: amount.into(), at: at(time) };
    let mut spending = Spending::default();
    for payment in [draw(5, 0), draw(3, 0), draw(5, 30)] {
        spending.add(&payment);
    }
    spending.remove(&draw(3, 0));
    spending.remove(&draw(5, 0));
    assert_eq!(spending.within(&budget, at(60)), Usage { uses: 1, amount: 5.into() });
}
