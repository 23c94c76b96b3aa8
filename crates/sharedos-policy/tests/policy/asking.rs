//! Rules that ask, and keys that differ only in case.

use serde_json::json;

use super::*;

fn asking(name: &str) -> DenyRule {
    let mut rule = DenyRule::new(name).actions(["read"]);
    rule.ask = true;
    rule
}

/// `allowed`, `denied RULE` or `asks RULES`, for a read under a grant that waives `waived`.
fn verdict(rules: &[DenyRule], waived: &[&str], phase: Phase<'_>) -> String {
    let rules = DenyRules::new(rules.to_vec()).unwrap();
    let waived: Vec<RuleName> = waived.iter().map(|name| name.parse().unwrap()).collect();
    let (resource, action) = ("files:/a".parse().unwrap(), Action::literal("read"));
    let mut request = AuthorizationRequest::new(&resource, &action, phase);
    request.waives = &waived;
    let allowed = AllowedDecision { matched_grant_id: GrantId::literal("grant") };
    match DenyCeiling.narrow(allowed, &request, &context("agent:scout"), Some(&rules)).unwrap() {
        HostCeilingVerdict::Allow(_) => "allowed".to_owned(),
        HostCeilingVerdict::Deny(denial) if denial.ask.is_empty() => {
            format!("denied {}", denial.rule.unwrap())
        }
        HostCeilingVerdict::Deny(denial) => {
            format!("asks {}", Vec::from_iter(denial.ask.iter().map(RuleName::as_str)).join(" "))
        }
    }
}

#[test]
fn each_rule_asks_until_it_is_waived() {
    let rules = [asking("one"), asking("two")];
    assert_eq!(verdict(&rules, &[], READ.phase), "asks one two");
    assert_eq!(verdict(&rules, &["one", "Two", "three"], READ.phase), "asks two");
    assert_eq!(verdict(&rules, &["one", "two"], READ.phase), "allowed");
}

#[test]
fn a_flat_rule_wins_and_cannot_be_waived() {
    let rules = [asking("one"), DenyRule::new("flat").actions(["read"])];
    assert_eq!(verdict(&rules, &[], READ.phase), "denied flat");
    assert_eq!(verdict(&rules, &["one", "flat"], READ.phase), "denied flat");
}

#[test]
fn only_a_flat_rule_hides_a_tool() {
    let rules = [asking("one"), DenyRule::new("flat").actions(["read"])];
    assert_eq!(verdict(&rules[..1], &[], Phase::Discovery), "allowed");
    assert_eq!(verdict(&rules, &[], Phase::Discovery), "denied flat");
}

#[test]
fn asking_is_no_condition_and_changes_the_version() {
    let mut bare = rule();
    bare.ask = true;
    assert!(DenyRules::new([bare]).is_err());
    assert_ne!(compile(asking("rule")).version(), compile(rule().actions(["read"])).version());
}

#[test]
fn a_key_that_differs_only_in_case_from_one_that_is_read_is_not_exempt() {
    let item = json!({ "properties": { "risk": { "maximum": 1 } } });
    let schema =
        json!({ "properties": { "total": { "maximum": 50 }, "items": { "items": item } } });
    let rules = compile(rule().unless_arguments(schema));
    for (arguments, is_denied) in [
        (json!({ "total": 5, "items": [{ "risk": 1 }] }), false),
        (json!({ "total": 5, "Note": 1, "note": { "Total": 500 } }), false),
        (json!({ "total": 5, "Total": 500 }), true),
        (json!({ "TOTAL": 500 }), true),
        (json!({ "items": [{ "Risk": 9 }] }), true),
        (json!({ "items": [{ "ri\u{17f}\u{212a}": 9 }] }), true),
    ] {
        let ask = Ask { phase: Phase::Invocation { arguments: Some(&arguments) }, ..READ };
        assert_eq!(ask.denied(&rules), is_denied, "{arguments}");
    }
}
