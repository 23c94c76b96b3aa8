//! Views: a hidden field leaves by no door.

use std::sync::Arc;

use parking_lot::Mutex;
use proptest::prelude::*;
use sharedos_kernel::{Approval, Delegation, derive_grant};

use crate::escalation::may_ask;
use crate::flow::*;
use crate::strategies::{seeded, view};
use crate::world::*;

/// A grant of every action on `resource`. An empty `view` is none.
fn seeing(id: &str, resource: &str, view: &str) -> CapabilityGrant {
    let mut grant = grant(id, resource, &["*"]);
    grant.capabilities[0].view = (!view.is_empty()).then(|| parse(view));
    grant
}

fn tells(answer: impl serde::Serialize) -> bool {
    json!(answer).to_string().contains(SECRET)
}

async fn shown(flow: &Flow, notes: &[&str]) -> Value {
    act(&flow.turn().await, notes, "").await.into_result().unwrap()
}

#[tokio::test]
async fn a_result_holds_only_the_fields_of_the_view() {
    let flow =
        Flow::new([seeing("a", "notes:/a", "name,address.city"), seeing("b", "notes:/b", "")]);
    assert_eq!(shown(&flow, &["a"]).await, json!({ "name": "Bo", "address": { "city": "Oslo" } }));
    assert_eq!(flow.world.last("tool.invoked")["metadata"]["viewed"], true);
    assert_eq!(shown(&flow, &["b"]).await, record());
}

#[tokio::test]
async fn no_error_text_or_progress_tells_a_hidden_field() {
    for (view, script, ending) in [
        ("", "report fail", "failed broke"),
        ("name", "report fail", "failed broke"),
        ("", "report complain", "failed invalid_tool_arguments"),
        ("name", "report complain", "failed invalid_tool_arguments"),
        ("", "report text", "ok"),
        ("name", "report text", "failed view_projection_failed"),
    ] {
        let turn = Flow::new([seeing("g", "notes:/", view)]).turn().await;
        let heard = Arc::new(Mutex::new(Vec::new()));
        let ear = Arc::clone(&heard);
        let listener = move |progress| ear.lock().push(progress);
        let arguments = json!({ "notes": ["a"], "script": script });
        let result = turn.call_with_progress(parse("notes.do"), arguments, listener).await;
        assert_eq!(said(&result.outcome), ending);
        assert_eq!(tells(result), view.is_empty());
        let bare = Progress { progress: 1.0, total: None, message: None };
        assert_eq!(heard.lock()[0] == bare, !view.is_empty());
    }
}

#[tokio::test]
async fn a_replay_is_released_under_the_view_that_holds_now() {
    for (script, first_is_viewed) in [("", false), ("fail", false), ("", true), ("fail", true)] {
        let flow = Flow::new([seeing("part", "notes:/", "name"), seeing("all", "notes:/", "")]);
        let context = context();
        let revoke = || flow.world.grants.revoke(&parse("acme"), &parse("all"), at(100));
        if first_is_viewed {
            revoke();
        }
        let first = act_as(&flow.kernel().open_turn(context.clone()).await, "1", script).await;
        assert_eq!(tells(&first), !first_is_viewed);
        revoke();
        let again = act_as(&flow.kernel().open_turn(context).await, "1", script).await;
        assert_eq!(said(&again), said(&first));
        assert!(!tells(again));
        assert_eq!(flow.world.entered("effect"), 1);
    }
}

#[tokio::test]
async fn an_execution_tells_nothing_by_its_state_course_error_or_request() {
    for (script, status) in [("", "succeeded"), ("fail", "failed"), ("escalate", "escalated")] {
        for view in ["", "name"] {
            let flow = Flow::new([seeing("run", "sharedos.execution:/", view), may_ask()]);
            let context = context();
            let request = task(&context, script);
            for _first_run_then_replay in 0..2 {
                let result = flow.kernel().execute(context.clone(), request.clone(), Agent).await;
                let result = json!(result);
                assert_eq!(result["status"], status);
                assert_eq!(result["output"]["name"] == "Bo", script.is_empty());
                assert_eq!(tells(&result), view.is_empty(), "{result}");
            }
        }
    }
}

#[tokio::test]
async fn a_transport_tells_nothing_by_its_receipt_or_refusal() {
    for view in ["", "status"] {
        let turn = Flow::new([seeing("g", "sharedos.messaging:/", view)]).turn().await;
        for payload in ["hello", "closed"] {
            let message = crate::messages::message(&turn, "agent:bo", json!(payload));
            assert_eq!(tells(turn.send_message(message).await), view.is_empty());
        }
    }
}

#[tokio::test]
async fn with_several_requirements_every_view_applies() {
    let flow = Flow::new([
        seeing("a", "notes:/a", "name,address"),
        seeing("b", "notes:/b", "pay,address.city"),
        seeing("c", "notes:/c", ""),
    ]);
    assert_eq!(shown(&flow, &["c", "a", "b"]).await, json!({ "address": { "city": "Oslo" } }));
}

#[tokio::test]
async fn a_grant_without_a_view_is_preferred_and_views_never_add_up() {
    let once = with(seeing("c", "notes:/", ""), json!({ "maxUses": 1 }));
    let flow = Flow::new([seeing("a", "notes:/", "name"), seeing("b", "notes:/", "pay"), once]);
    assert_eq!(shown(&flow, &["a"]).await, record());
    assert_eq!(shown(&flow, &["a"]).await, json!({ "name": "Bo" }));

    let mut both = seeing("both", "notes:/", "name");
    both.capabilities.extend(seeing("all", "notes:/a", "").capabilities);
    let flow = Flow::new([both]);
    assert_eq!(shown(&flow, &["a"]).await, record());
    assert_eq!(shown(&flow, &["b"]).await, json!({ "name": "Bo" }));
}

#[tokio::test]
async fn an_approval_stays_under_the_view() {
    for (view, expected) in [("", record()), ("name", json!({ "name": "Bo" }))] {
        let flow = Flow::new([seeing("g", "notes:/", view), may_ask()]);
        assert_eq!(said(&act(&flow.turn().await, &["careful"], "").await), REFUSED);
        let (context, request) = flow.world.escalations.take().pop().unwrap();
        let approval = flow.kernel().approve(&request, &context, Approval::Once).await.unwrap();
        flow.world.grants.issue(approval).unwrap();
        assert_eq!(shown(&flow, &["careful"]).await, expected);
    }
}

#[tokio::test]
async fn a_delegates_approval_shows_no_more_than_its_delegator_sees() {
    let mut grants = Vec::new();
    let asking = may_ask().capabilities.remove(0);
    for mut parent in [seeing("g", "notes:/", "name"), may_ask()] {
        parent.subject = parse("agent:lead");
        parent.constraints.delegation_depth = Some(1);
        grants.push(parent);
    }
    let asked =
        altered!(Delegation::new(parse("child"), context().actor, [asking]), issued_at = at(0));
    grants.push(derive_grant(&grants[1], asked).unwrap());
    let flow = Flow::new(grants);
    let context = AccessContext { authority: parse("agent:lead"), ..context() };

    let arguments = json!({ "notes": ["a"], "script": "" });
    let request = EscalationRequest::for_call("please", parse("notes.do"), arguments);
    assert_eq!(said(&flow.kernel().open_turn(context).await.escalate(request).await), "ok");
    let (context, request) = flow.world.escalations.take().pop().unwrap();
    let approval = flow.kernel().approve(&request, &context, Approval::Once).await.unwrap();
    flow.world.grants.issue(approval).unwrap();
    let outcome = act(&flow.kernel().open_turn(context).await, &["a"], "").await;
    assert_eq!(outcome.into_result().unwrap(), json!({ "name": "Bo" }));
}

#[tokio::test]
async fn a_tool_under_a_view_is_listed_without_its_output_schema() {
    for view in ["", "name"] {
        let turn = Flow::new([seeing("g", "notes:/a", view)]).turn().await;
        let tools = turn.list_tools().await.unwrap();
        let tool = tools.iter().find(|tool| tool.definition().name == "notes.do").unwrap();
        assert_eq!(tool.definition().output_schema.is_some(), view.is_empty());
    }
}

#[test]
fn what_a_process_reads_directly_takes_no_view() {
    for resource in ["files:/", "shell:/", "net:/"] {
        assert!(sharedos_kernel::validate_grant(&seeing("g", resource, "")).is_ok());
        assert!(sharedos_kernel::validate_grant(&seeing("g", resource, "name")).is_err());
    }
}

/// Any JSON, with keys that the generated views name, nearly name, or would name if dots were keys.
fn data() -> impl Strategy<Value = Value> {
    any::<u32>().prop_map(Value::from).prop_recursive(4, 40, 3, |inner| {
        let key = proptest::sample::select(&["a", "a", "ab", "a.a"][..]).prop_map(str::to_owned);
        prop_oneof![
            3 => proptest::collection::btree_map(key, inner.clone(), 1..4).prop_map(|it| json!(it)),
            1 => proptest::collection::vec(inner, 0..3).prop_map(Value::from),
        ]
    })
}

/// Each number in `value`, in order, with the keys that lead to it.
fn leaves(value: &Value, keys: &[String]) -> Vec<(Vec<String>, Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| leaves(item, keys)).collect(),
        Value::Object(fields) => {
            let below = |key: &String| [keys, std::slice::from_ref(key)].concat();
            fields.iter().flat_map(|(key, field)| leaves(field, &below(key))).collect()
        }
        leaf => vec![(keys.to_vec(), leaf.clone())],
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_view_releases_exactly_its_fields_and_twice_is_once(view in view(), data in data()) {
        let data = json!({ "a": data, "ab": data });
        let released = view.apply(data.clone()).unwrap();
        let mut expected = leaves(&data, &[]);
        expected.retain(|(keys, _)| {
            let names = |path: &String| Vec::from_iter(path.split('.').map(str::to_owned));
            view.fields().iter().any(|path| keys.starts_with(&names(path)))
        });
        prop_assert_eq!(leaves(&released, &[]), expected);
        prop_assert_eq!(view.apply(released.clone()), Some(released));
    }

    #[test]
    fn a_child_is_derived_only_if_it_shows_no_more_than_its_parent(outer in view(), inner in view()) {
        // Every path that a view can name, and a field besides at each level.
        let full = (0..3).fold(json!(0), |below, _| json!({ "a": below, "ab": below, "z": 1 }));
        let through_both = inner.apply(outer.apply(full.clone()).unwrap()).unwrap();
        let is_within = leaves(&through_both, &[]) == leaves(&inner.apply(full).unwrap(), &[]);
        prop_assert_eq!(outer.contains(&inner), is_within);

        let parent = with(seeing("g", "notes:/", &outer.to_string()), json!({ "delegationDepth": 1 }));
        let derives = |view: &str| {
            let capabilities = seeing("child", "notes:/", view).capabilities;
            let asked = Delegation::new(parse("child"), parse("agent:bo"), capabilities);
            derive_grant(&parent, altered!(asked, issued_at = at(0))).is_ok()
        };
        prop_assert_eq!(derives(&inner.to_string()), is_within);
        prop_assert!(!derives(""));
    }
}
