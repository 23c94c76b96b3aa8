//! A resource is judged by the names that lead to it, as well as by its own.

use sharedos_policy::{Alias, AliasKind};

use super::*;

fn aliased(rule: DenyRule, resource: &str, name: &str, kind: AliasKind) -> DenyRules {
    let (resource, name) = (resource.parse().unwrap(), name.parse().unwrap());
    compile(rule).with_aliases([Alias { resource, name, kind, at_any_depth: false }])
}

fn reading(resource: &str) -> Ask<'_> {
    Ask { resource, ..READ }
}

#[test]
fn what_lies_below_a_target_is_judged_below_its_name() {
    let rule = rule().resources(["files:/deploy/prod"]);
    let rules = aliased(rule.clone(), "files:/ops", "files:/deploy", AliasKind::Target);
    assert!(reading("files:/ops/prod/key").denied(&rules));
    assert!(reading("files:/OPS/prod").denied(&rules));
    assert!(!reading("files:/ops/test").denied(&rules));
    assert!(!reading("files:/ops2/prod").denied(&rules));
    assert_ne!(rules.version(), compile(rule).version());
}

#[test]
fn a_subtree_that_holds_a_target_is_refused() {
    let rules =
        aliased(rule().resources(["files:/key"]), "files:/a/b", "files:/key", AliasKind::Target);
    let subtree = |resource| Ask { extent: Extent::Subtree, ..reading(resource) };
    assert!(subtree("files:/a").denied(&rules));
    assert!(!subtree("files:/ab").denied(&rules));
    assert!(!reading("files:/a").denied(&rules));
}

#[test]
fn each_kind_holds_for_its_own_requests() {
    let refused = |kind| {
        let rules = aliased(rule().resources(["files:/key"]), "files:/a", "files:/key", kind);
        let creating = Ask { action: "create", ..READ };
        [READ, creating, Ask { is_link: true, ..creating }].map(|ask| ask.denied(&rules))
    };
    assert_eq!(refused(AliasKind::Target), [true, true, true]);
    assert_eq!(refused(AliasKind::Changes), [false, true, true]);
    assert_eq!(refused(AliasKind::OnTheWay), [false, false, true]);
    assert_eq!(refused(AliasKind::Link), [false, true, true]);
    assert_eq!(refused(AliasKind::HoldsCopy), [false, false, false]);
}

#[test]
fn only_an_exception_of_the_rule_itself_spares_a_target() {
    let secrets = rule().resources(["@secrets"]);
    let target = "files:/.env.example";
    let is_refused =
        |rule| reading(target).denied(&aliased(rule, target, "files:/.env", AliasKind::Target));
    assert!(is_refused(secrets.clone()));
    assert!(!is_refused(secrets.except_resources([target])));
}

#[test]
fn a_rule_on_everything_singles_out_no_link() {
    let rules = DenyRules::new([
        DenyRule::new("deletions").resources(["files:/"]).actions(["delete"]),
        rule().resources(["files:/deploy/prod"]),
    ]);
    let singles_out = |link: &str| rules.as_ref().unwrap().singles_out(&link.parse().unwrap());
    assert!(singles_out("files:/deploy") && singles_out("files:/deploy/prod/key"));
    assert!(!singles_out("files:/src") && !singles_out("files:/deploy/test"));
}
