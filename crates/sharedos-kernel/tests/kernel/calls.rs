//! Sequences of calls with several requirements each, against the model.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::laws::{freezing, frozen};
use crate::model::Model;
use crate::strategies::*;
use crate::world::*;

/// A tool that requires exactly `wanted`.
fn tool_for(name: &str, wanted: &[Requirement]) -> Tool {
    let declared: Vec<_> = wanted.iter().map(|it| (it.resource.to_string(), &it.action)).collect();
    let mut tool = Tool::builder(name, "");
    for (resource, action) in &declared {
        tool = tool.declares(resource, action.as_str());
    }
    let wanted = wanted.to_vec();
    tool.build(move |_: &Value| Ok(wanted.clone()), |_, _| async { Ok(json!({})) }).unwrap()
}

#[test]
fn calls_are_decided_and_charged_as_the_model_says() {
    let seen = RefCell::new(BTreeMap::<_, usize>::new());
    let cases = (families(), vec(requirement(), 24), vec(vec(any::<Index>(), 1..=3), 8));
    let run = TestRunner::new(seeded()).run(&cases, |((grants, ancestors), pool, picks)| {
        let everyone = || grants.iter().chain(&ancestors);
        let spent: RefCell<HashMap<_, u64>> =
            RefCell::new(everyone().map(|grant| (grant.id.clone(), 0)).collect());
        let model = Model {
            context: &context(),
            grants: &grants,
            ancestors: &ancestors,
            spent: &|id| spent.borrow()[id],
            frozen: &frozen,
        };
        // Mostly what is allowed at first, so that budgets run out along the way.
        let (mut pool, refused): (Vec<_>, Vec<_>) =
            pool.into_iter().partition(|wanted| model.decide(wanted).0 == "allowed");
        pool.extend(refused.into_iter().take(1));
        let calls: Vec<Vec<_>> = picks
            .iter()
            .map(|call| call.iter().map(|at| at.get(&pool).clone()).collect())
            .collect();

        let name = |number: usize| format!("notes.t{number}");
        let tools = calls.iter().enumerate().map(|(n, wanted)| tool_for(&name(n), wanted));
        let world = World::new(everyone().cloned());
        let turn = block_on(world.open(world.complete().tools(tools).host_ceiling(freezing())));

        for (number, wanted) in calls.iter().enumerate() {
            let (reason, charged) = model.call(wanted);
            let outcome = block_on(turn.call(parse(&name(number)), json!({}))).outcome;
            let code = outcome.error().map_or("allowed", |error| error.code.as_str());
            // A tool that could never be allowed is refused at discovery, before its requirements.
            let is_hidden = world.last("tool.invoked").get("resource").is_none();
            prop_assert!(
                code == reason || (is_hidden && reason != "allowed"),
                "{code}, not {reason}"
            );

            charged.iter().for_each(|id| *spent.borrow_mut().get_mut(id).unwrap() += 1);
            for (id, uses) in spent.borrow().iter() {
                prop_assert_eq!(block_on(world.spent(id.as_str())), *uses, "{}", id);
            }
            if wanted.len() > 1 && code == reason {
                *seen.borrow_mut().entry((reason, charged.len().min(2))).or_default() += 1;
            }
        }
        Ok(())
    });
    run.unwrap();
    for case in [("allowed", 0), ("allowed", 1), ("allowed", 2), ("grant_exhausted", 0)] {
        assert!(seen.borrow().get(&case) > Some(&5), "too few cases reach {case:?}: {seen:?}");
    }
}
