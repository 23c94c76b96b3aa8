use serde_json::json;

use super::*;

#[track_caller]
fn check(rule: DenyRule, denied: &[Ask<'_>], allowed: &[Ask<'_>]) {
    let rules = compile(rule);
    denied.iter().for_each(|ask| assert!(ask.denied(&rules), "allowed {ask:?}"));
    allowed.iter().for_each(|ask| assert!(!ask.denied(&rules), "denied {ask:?}"));
}

fn through(tool: &str) -> Ask<'_> {
    Ask { tool: Some(tool), ..READ }
}

fn doing(action: &str) -> Ask<'_> {
    Ask { action, ..READ }
}

const NO_TOOL: Ask<'static> = Ask { tool: None, ..READ };

#[test]
fn actors() {
    let by = |actor| Ask { actor, ..READ };
    let listed = rule().actors(["service:ci[bot]", " agent:scout "]);
    check(listed, &[READ, by("service:ci[bot]")], &[by("human:scout"), by("agent:scout2")]);
}

#[test]
fn a_rule_on_an_actor_binds_its_delegates_and_its_executions() {
    let delegate = Ask { delegators: &["agent:lead", "agent:reviewer"], ..READ };
    let running = Ask { agent: Some("agent:reviewer"), ..READ };
    let unrelated = Ask { delegators: &["agent:lead"], agent: Some("agent:coder"), ..READ };
    check(rule().actors(["agent:reviewer"]), &[delegate, running], &[READ, unrelated]);
}

#[test]
fn an_exception_is_neither_lent_nor_borrowed() {
    let admin = Ask { actor: "agent:admin", ..READ };
    let from_admin = Ask { delegators: &["agent:admin"], ..READ };
    let from_scout = Ask { delegators: &["agent:scout"], ..admin };
    let running_scout = Ask { agent: Some("agent:scout"), ..admin };
    let all_exempt = Ask { delegators: &["agent:lead"], ..admin };
    check(
        rule().except_actors(["agent:admin", "agent:lead"]),
        &[READ, from_admin, from_scout, running_scout],
        &[admin, all_exempt],
    );
}

#[test]
fn tools_and_their_namespaces() {
    check(rule().tools(["files.read"]), &[READ], &[through("files.list"), NO_TOOL]);
    check(rule().except_tools(["files.read"]), &[through("files.list"), NO_TOOL], &[READ]);
    check(rule().except_tools([""; 0]), &[READ, NO_TOOL], &[]);
    check(rule().namespaces(["git"]), &[through("git.log")], &[READ, NO_TOOL]);
}

#[test]
fn discovery_through_no_tool_is_exempt_if_some_tool_is() {
    let reach = Ask { phase: Phase::Discovery, ..NO_TOOL };
    check(rule().except_tools(["files.read"]), &[NO_TOOL], &[reach]);
    check(rule().except_tools([""; 0]), &[reach], &[]);
}

#[test]
fn actions() {
    check(rule().actions(["delete"]), &[doing("delete")], &[READ, doing("grep")]);
    check(rule().actions(["*"]), &[READ, Ask { phase: Phase::Discovery, ..doing("*") }], &[]);
}

#[test]
fn read_includes_grep_on_files_alone() {
    let elsewhere = Ask { resource: "notes:/a", ..doing("grep") };
    check(rule().actions(["read"]), &[READ, doing("grep")], &[elsewhere, doing("search")]);
    check(rule().actions(["grep"]), &[doing("grep")], &[READ]);
}

#[test]
fn a_requested_star_is_every_action_when_invoked_and_some_action_at_discovery() {
    let discovery = Ask { phase: Phase::Discovery, ..doing("*") };
    check(rule().actions(["delete"]), &[doing("*")], &[discovery]);
}

#[test]
fn unless_arguments() {
    let with = |value| Ask { phase: Phase::Invocation { arguments: Some(value) }, ..READ };
    let to = json!({ "type": "string", "format": "email", "pattern": "@corp\\.example$" });
    let schema = json!({
        "title": "Inside", "required": ["to"],
        "properties": { "to": { "$ref": "#/$defs/to" } }, "$defs": { "to": to },
    });
    let (inside, outside) = (json!({ "to": "a@corp.example" }), json!({ "to": "a@b.example" }));
    let (two, missing) = (json!({ "to": "a@b.example, a@corp.example" }), json!({}));
    check(
        rule().unless_arguments(schema),
        &[with(&outside), with(&two), with(&missing), READ],
        &[with(&inside), Ask { phase: Phase::Discovery, ..READ }],
    );
}

#[test]
fn every_condition_must_hold() {
    let all = rule().actors(["agent:scout"]).tools(["files.read"]).actions(["read"]);
    let misses = [
        Ask { actor: "agent:b", ..READ },
        Ask { resource: "files:/b", ..READ },
        NO_TOOL,
        doing("x"),
    ];
    check(all.resources(["files:/z", "files:/a"]), &[READ], &misses);
}

#[test]
fn the_first_rule_that_applies_is_named() {
    let on = |name, action| DenyRule::new(name).actions([action]);
    let rules = DenyRules::new([on("a", "stat"), on("b", "read"), on("c", "*")]).unwrap();
    assert_eq!(READ.answer(Some(&rules)).unwrap().unwrap(), "b");
}

#[test]
fn no_rules_allow_and_no_policy_errs() {
    assert!(!READ.denied(&DenyRules::new([]).unwrap()));
    assert!(READ.answer(None).is_err());
}

#[test]
fn the_ceiling_reads_arguments_only_if_a_rule_does() {
    let plain = DenyRule::new("plain").actions(["delete"]);
    let schema = json!({ "required": ["dryRun"] });
    let exempting = DenyRule::new("exempting").tools(["shell.run"]).unless_arguments(schema);
    let reads = |rules: Vec<_>| DenyCeiling.reads_arguments(Some(&DenyRules::new(rules).unwrap()));
    assert!(!reads(vec![plain.clone()]));
    assert!(reads(vec![plain, exempting]));
}
