use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// `c` is in no pattern, so it stands for every other name.
const NAMES: [&str; 3] = ["a", "b", "c"];

fn covers(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        ([], _) => true,
        (["**", rest @ ..], _) => (0..=path.len()).any(|skip| covers(rest, &path[skip..])),
        ([glob, rest @ ..], [name, below @ ..]) => {
            (glob == name || *glob == "*") && covers(rest, below)
        }
        (_, []) => false,
    }
}

/// `top` and all that lies up to `depth` levels below it.
fn subtree<'a>(top: &[&'a str], depth: usize) -> Vec<Vec<&'a str>> {
    let children = NAMES.iter().filter(|_| depth > 0);
    let below = children.flat_map(|name| subtree(&[top, &[*name]].concat(), depth - 1));
    below.chain([top.to_vec()]).collect()
}

fn text(path: &[&str]) -> String {
    format!("files:/{}", path.join("/"))
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn subtree_is_any_invocation_and_discovery_is_every_one(
        patterns in vec(vec(select(&["a", "b", "*", "**"]), 1..=3), 1..=2),
        top in vec(select(&NAMES), 0..=3),
    ) {
        let rules = compile(rule().resources(patterns.iter().map(|pattern| text(pattern))));
        let mut answers = Vec::new();
        for path in subtree(&top, 3) {
            let denied = Ask { resource: &text(&path), ..READ }.denied(&rules);
            prop_assert_eq!(denied, patterns.iter().any(|pattern| covers(pattern, &path)));
            answers.push(denied);
        }
        let whole = Ask { resource: &text(&top), extent: Extent::Subtree, ..READ };
        let discovery = Ask { extent: Extent::EachEntry, phase: Phase::Discovery, ..whole };
        prop_assert_eq!(whole.denied(&rules), answers.contains(&true));
        prop_assert_eq!(discovery.denied(&rules), !answers.contains(&false));
    }

    #[test]
    fn no_exception_opens_a_subtree_with_a_refusal_or_lets_discovery_hide_an_allow(
        patterns in vec(vec(select(&["a", "b", "*", "**"]), 0..=2), 1..=2),
        exceptions in vec(vec(select(&["a", "b", "*", "**"]), 1..=3), 1..=2),
        top in vec(select(&NAMES), 0..=3),
    ) {
        prop_assume!(exceptions.iter().all(|exception| !patterns.contains(exception)));
        let refusing = rule().resources(patterns.iter().map(|pattern| text(pattern)));
        let rules = compile(refusing.except_resources(exceptions.iter().map(|it| text(it))));
        let mut answers = Vec::new();
        for path in subtree(&top, 3) {
            let denied = Ask { resource: &text(&path), ..READ }.denied(&rules);
            let matched = patterns.iter().any(|pattern| covers(pattern, &path));
            let excepted = exceptions.iter().any(|exception| covers(exception, &path));
            prop_assert!(denied == matched || (matched && excepted));
            answers.push(denied);
        }
        let whole = Ask { resource: &text(&top), extent: Extent::Subtree, ..READ };
        let discovery = Ask { extent: Extent::EachEntry, phase: Phase::Discovery, ..whole };
        prop_assert!(whole.denied(&rules) || !answers.contains(&true));
        prop_assert!(!discovery.denied(&rules) || !answers.contains(&false));
    }

    #[test]
    fn any_pattern_is_refused_by_name_or_covers_its_own_text(glob in r"[-aZé*?!^&~|,{}\[\]]{1,7}") {
        let resource = &text(&[&glob]);
        match DenyRules::new([rule().resources([resource])]) {
            Ok(rules) => assert!(Ask { resource, ..READ }.denied(&rules)),
            Err(error) => assert_eq!(error.value.as_ref(), Some(resource)),
        }
    }
}
