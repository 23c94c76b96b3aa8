//! Rules that give labels, and rules that wait for them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use sharedos_policy::LabelRule;

use super::*;

const LABELS: [&str; 3] = ["a", "b", "c"];

/// Each label is given by a read of the folder of its name.
fn labelling(rules: impl IntoIterator<Item = DenyRule>) -> DenyRules {
    let label = |name| LabelRule::new(name).actions(["read"]).resources([format!("files:/{name}")]);
    DenyRules::with_labels(rules, LABELS.map(label)).unwrap()
}

/// 0 if a read of `files:/a` is allowed, 1 if it is asked about and 2 if it is refused outright.
fn strictness(rules: &DenyRules, held: &[&str], phase: Phase<'_>) -> u8 {
    let held: Vec<Label> = held.iter().map(|name| name.parse().unwrap()).collect();
    let (resource, action) = ("files:/a".parse().unwrap(), Action::literal("read"));
    let mut request = AuthorizationRequest::new(&resource, &action, phase);
    request.labels = Some(&held);
    let allowed = AllowedDecision { matched_grant_id: GrantId::literal("grant") };
    match DenyCeiling.narrow(allowed, &request, &context("agent:scout"), Some(rules)).unwrap() {
        HostCeilingVerdict::Allow(_) => 0,
        HostCeilingVerdict::Deny(denial) if denial.ask.is_empty() => 2,
        HostCeilingVerdict::Deny(_) => 1,
    }
}

#[test]
fn after_holds_once_the_session_has_every_label_and_hides_no_tool() {
    let rules = labelling([rule().after(["a", " b "])]);
    assert_eq!(strictness(&rules, &[], READ.phase), 0);
    assert_eq!(strictness(&rules, &["a", "c"], READ.phase), 0);
    assert_eq!(strictness(&rules, &["a", "b"], READ.phase), 2);
    assert_eq!(strictness(&rules, &["a", "b"], Phase::Discovery), 0);
}

#[test]
fn a_label_is_given_where_its_conditions_hold() {
    let rules = labelling([]);
    for (action, resource, extent, expected) in [
        ("read", "files:/a/page", Extent::Exact, &["a"][..]),
        ("read", "files:/ab", Extent::Exact, &[]),
        ("list", "files:/a", Extent::Exact, &[]),
        ("read", "files:/", Extent::EachEntry, &[]),
        ("read", "files:/", Extent::Subtree, &LABELS),
    ] {
        let (resource, action) = (resource.parse().unwrap(), action.parse().unwrap());
        let mut request = AuthorizationRequest::new(&resource, &action, READ.phase);
        request.extent = extent;
        let mut given = DenyCeiling.labels(&request, &context("agent:scout"), Some(&rules));
        given.dedup();
        assert_eq!(Vec::from_iter(given.iter().map(Label::as_str)), expected);
    }
}

#[test]
fn only_rules_with_labels_need_them_and_labels_change_the_version() {
    let plain = DenyRules::new([]).unwrap();
    let rules = labelling([]);
    let (resource, action) = ("files:/a".parse().unwrap(), Action::literal("read"));
    let mut request = AuthorizationRequest::new(&resource, &action, READ.phase);
    request.labels = None;
    for (rules, needs_them) in [(&plain, false), (&rules, true)] {
        let allowed = AllowedDecision { matched_grant_id: GrantId::literal("grant") };
        let verdict = DenyCeiling.narrow(allowed, &request, &context("agent:scout"), Some(rules));
        assert_eq!(verdict.is_err(), needs_them);
        assert_eq!(DenyCeiling.uses_labels(Some(rules)), needs_them);
    }
    assert_ne!(plain.version(), rules.version());
}

#[test]
fn a_slip_is_refused_by_name() {
    let label = || LabelRule::new("a").actions(["read"]);
    let waiting = || rule().after(["a"]);
    assert!(DenyRules::with_labels([waiting()], [label(), label()]).is_ok());
    for (rule, label, beginning) in [
        (rule().after(["b"]), label(), r#"deny rule "rule", after "b": no label has this name"#),
        (rule().after([""; 0]), label(), r#"deny rule "rule", after"#),
        (waiting(), label().after(["b"]), r#"label "a", after "b""#),
        (waiting(), label().ask(), r#"label "a", ask"#),
        (waiting(), LabelRule::new("a"), r#"label "a", name "a": the rule has no condition"#),
    ] {
        let error = DenyRules::with_labels([rule], [label]).unwrap_err().to_string();
        assert!(error.starts_with(beginning), "{error}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn more_labels_never_allow_more(
        written in vec((subsequence(&LABELS, 1..=2), select(&["read", "send"]), any::<bool>()), 1..4),
        held in subsequence(&LABELS, 0..=2),
        added in select(&LABELS),
    ) {
        let rules = written.into_iter().enumerate().map(|(number, (after, action, asks))| {
            let mut rule = DenyRule::new(format!("rule{number}")).after(after).actions([action]);
            rule.ask = asks;
            rule
        });
        let rules = labelling(rules);
        let more = [&held[..], &[added]].concat();
        prop_assert!(strictness(&rules, &held, READ.phase) <= strictness(&rules, &more, READ.phase));
    }
}
