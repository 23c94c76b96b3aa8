use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_kernel::Tally;

use crate::escalation::{asking, may_ask};
use crate::world::*;

/// A runtime that follows the words of its message, and keeps all that it was handed.
#[derive(Clone, Default)]
struct Script(Arc<Mutex<Handed>>);

type Handed = (Vec<Value>, Option<Arc<dyn Envelope>>);

#[async_trait]
impl RuntimePlugin for Script {
    async fn run(
        &self,
        input: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        *self.0.lock() = (vec![json!(input)], Some(Arc::clone(&envelope)));
        for word in input.request.message.payload.as_str().unwrap().split_whitespace() {
            let (tool, arguments) = match word {
                "read" => ("notes.read", json!({ "note": "a" })),
                "stray" => ("notes.read", json!({ "note": "b" })),
                "write" => ("notes.copy", json!({ "from": "a", "to": "a" })),
                "ask" => ("sharedos.escalate", json!(asking())),
                "keep" => {
                    let results = self.0.lock().0.len() - 1;
                    envelope.keep_state(json!({ "results": results }).as_object().unwrap().clone());
                    continue;
                }
                "escalate" => return Ok(RuntimeOutcome::Escalate(asking())),
                "hang" => std::future::pending().await,
                "panic" => panic!("{SECRET}"),
                "spin" => loop {
                    drop(envelope.call(parse("none"), json!({})).await);
                },
                "step" => {
                    envelope.step();
                    continue;
                }
                _ => unreachable!(),
            };
            let result = envelope.call(parse(tool), arguments).await;
            self.0.lock().0.push(json!(result));
        }
        Ok(RuntimeOutcome::Completed(json!("finished")))
    }
}

fn world() -> World {
    World::new([
        grant("run-grant", "sharedos.execution:/agent/scout", &["invoke"]),
        grant("note-grant", "notes:/a", &["read", "write"]),
    ])
}

fn request(context: &AccessContext, script: &str, options: Value) -> ExecutionRequest {
    let message = MessageEnvelope::new(context, parse("agent:scout"), json!(script));
    altered!(ExecutionRequest::new(message), options = serde_json::from_value(options).unwrap())
}

async fn run(world: &World, script: &str, options: Value) -> Value {
    let (kernel, context) = (world.complete().build().unwrap(), context());
    let request = request(&context, script, options);
    let before = world.trail().len();
    let result = json!(kernel.execute(context, request, Script::default()).await);
    let trail = world.trail().split_off(before);
    assert_eq!(trail.iter().position(|line| line.starts_with("turn.ended")), Some(trail.len() - 1));
    result
}

fn words(value: &Value, keys: &[&str]) -> String {
    keys.iter().filter_map(|key| value.pointer(key)?.as_str()).collect::<Vec<_>>().join(" ")
}

fn ending(result: &Value) -> String {
    words(result, &["/status", "/error/code"])
}

fn attempts(result: &Value) -> Vec<String> {
    let records = result["metadata"]["operations"].as_array().unwrap();
    records.iter().map(|record| words(record, &["/source", "/outcome", "/reason"])).collect()
}

#[tokio::test]
async fn a_runtime_sees_its_tools_and_reach_and_no_authority_and_cannot_call_afterwards() {
    let (world, context, script) = (world(), context(), Script::default());
    let request = request(&context, "read stray", json!(null));
    let result =
        json!(world.builder().build().unwrap().execute(context, request, script.clone()).await);
    assert_eq!(result["output"], "finished");
    assert_eq!(attempts(&result), ["kernel succeeded", "kernel denied no_matching_grant"]);
    let events: Vec<_> =
        result["events"].as_array().unwrap().iter().map(|e| words(e, &["/type"])).collect();
    assert_eq!(
        events.join(" "),
        "turn.started tool.requested tool.completed tool.requested tool.completed turn.completed"
    );

    let (seen, envelope) = std::mem::take(&mut *script.0.lock());
    assert!(
        seen[0]["tools"][1]["name"] == "notes.read"
            && seen[0]["reach"]["reach"][0]["path"] == json!(["a"])
    );
    for hidden in ["-grant", "\"ana\"", "requiredCapability", "alsoRequires"] {
        assert!(!json!(seen).to_string().contains(hidden), "{hidden}");
    }
    let late = envelope.unwrap().call(parse("notes.read"), json!({ "note": "a" })).await;
    assert_eq!((said(&late.outcome), world.entered("effect")), ("denied turn_expired".into(), 1));
    assert_eq!(world.last("tool.invoked")["source"], "envelope");
}

#[tokio::test]
async fn admission_checks_the_request_and_the_grant() {
    type Change = fn(&mut ExecutionRequest);
    let cases: [(&str, Change); 7] = [
        ("succeeded", |it| it.message.sender = parse("human:ana")),
        ("denied no_matching_grant", |it| {
            (it.agent, it.message.receiver) = (parse("agent:bo"), parse("agent:bo"))
        }),
        ("denied actor_mismatch", |it| {
            (it.agent, it.message.sender) = (parse("agent:bo"), parse("human:ana"))
        }),
        ("denied receiver_mismatch", |it| it.message.receiver = parse("agent:bo")),
        ("denied message_context_mismatch", |it| it.message.purpose = parse("other")),
        ("denied message_context_mismatch", |it| it.message.trace_id = parse("other")),
        ("denied invalid_request", |it| it.options.get_or_insert_default().max_steps = Some(1001)),
    ];
    for (expected, change) in cases {
        let (context, script) = (context(), Script::default());
        let mut request = request(&context, "", json!(null));
        change(&mut request);
        let result =
            world().builder().build().unwrap().execute(context, request, script.clone()).await;
        assert_eq!(ending(&json!(result)), expected);
        assert_eq!(script.0.lock().1.is_some(), expected == "succeeded");
    }
}

#[tokio::test]
async fn a_budget_refuses_the_call_and_the_turn_goes_on() {
    for (script, options, code) in [
        ("read read", json!({ "maxToolCalls": 1 }), "tool_call"),
        ("read read", json!({ "maxSteps": 1 }), "tool_call"),
        ("step read step read", json!({ "maxSteps": 1, "maxToolCalls": 9 }), "step"),
    ] {
        let result = run(&world(), script, options).await;
        assert_eq!(
            attempts(&result),
            ["kernel succeeded".into(), format!("envelope denied {code}_limit_exceeded")]
        );
        assert_eq!(ending(&result), "succeeded");
    }
    assert_eq!(ending(&run(&world(), "spin", json!(null)).await), "cancelled turn_cancelled");
}

#[tokio::test(start_paused = true)]
async fn the_record_survives_a_panic_or_a_deadline_and_a_write_forbids_a_retry() {
    for (script, expected, retryable) in [
        ("read hang", "cancelled turn_cancelled", json!(true)),
        ("write hang", "cancelled turn_cancelled", json!(false)),
        ("read panic", "failed runtime_failed", json!(null)),
        ("write panic", "failed runtime_failed", json!(false)),
    ] {
        let world = world();
        let result = run(&world, script, json!(null)).await;
        assert_eq!((&*ending(&result), &result["error"]["retryable"]), (expected, &retryable));
        assert_eq!(attempts(&result), ["kernel succeeded"]);
        assert!(
            world.last("turn.ended")["source"] == "envelope"
                && !result.to_string().contains(SECRET)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_cuts_off_a_running_call_before_the_turn_ends() {
    let (world, context) = (world(), context());
    world.break_port("effect", Fault::Hangs);
    let (kernel, request) =
        (world.builder().build().unwrap(), request(&context, "write", json!(null)));
    let soon = || tokio::time::sleep(Duration::from_secs(1));
    let result = json!(
        kernel.execute_until(context.clone(), request.clone(), Script::default(), soon()).await
    );
    assert_eq!(
        (&*ending(&result), &result["error"]["retryable"]),
        ("cancelled turn_cancelled", &json!(false))
    );
    assert_eq!(attempts(&result), ["kernel interrupted interrupted"]);

    let first = world.trail();
    tokio::select! {
        _ = kernel.execute(context, request, Script::default()) => unreachable!(),
        () = soon() => kernel.settled().await,
    }
    assert_eq!(world.trail(), [&first[..], &first].concat());
    assert!(first.ends_with(&["tool.invoked interrupted".into(), "turn.ended interrupted".into()]));
}

#[tokio::test]
async fn an_escalation_is_an_ending_of_its_own_and_counts_once() {
    for script in ["escalate", "ask read"] {
        let world = world();
        world.grants.issue(may_ask()).unwrap();
        let result = run(&world, script, json!(null)).await;
        assert_eq!(
            (&*ending(&result), &result["escalation"]["status"]),
            ("escalated", &json!("pending"))
        );
        let tally: Tally = world.events().iter().collect();
        assert_eq!((tally.escalations, tally.allowed, world.entered("effect")), (1, 0, 0));
        assert_eq!(world.last("turn.ended")["outcome"], "escalated");
    }
    let world = world();
    assert_eq!(ending(&run(&world, "escalate", json!(null)).await), "denied tool_unavailable");
    assert_eq!(
        json!(world.events().iter().collect::<Tally>().policy),
        json!({ "no_matching_grant": 1 })
    );
}

#[tokio::test]
async fn an_execution_sent_twice_runs_once() {
    for (script, second) in
        [("write", "succeeded"), ("write escalate", "failed replay_interrupted")]
    {
        let (world, context) = (world(), context());
        let (kernel, request) =
            (world.complete().build().unwrap(), request(&context, script, json!(null)));
        drop(kernel.execute(context.clone(), request.clone(), Script::default()).await);
        assert_eq!(
            ending(&json!(kernel.execute(context, request, Script::default()).await)),
            second
        );
        assert_eq!(world.entered("effect"), 1);
    }
}

#[tokio::test]
async fn an_execution_that_never_starts_keeps_its_use_and_is_counted() {
    let once = with(grant("once", "sharedos.execution:/", &["invoke"]), json!({ "maxUses": 1 }));
    let world = World::new([once]);
    let (kernel, context) = (world.builder().tool_provider(Absent).build().unwrap(), context());
    let request = request(&context, "", json!(null));
    let result = json!(kernel.execute(context, request, Script::default()).await);
    assert_eq!(ending(&result), "failed tool_catalog_unavailable");
    assert_eq!((world.spent("once").await, Tally::from_iter(&world.events()).failed), (0, 1));

    assert_eq!(ending(&run(&world, "", json!(null)).await), "succeeded");
    assert_eq!(world.spent("once").await, 1);
}

struct Absent;

#[async_trait]
impl ContextToolProvider for Absent {
    async fn tools(&self, _: &AccessContext) -> Result<Vec<Tool>, PortError> {
        Err("down".into())
    }
}

#[tokio::test(start_paused = true)]
async fn sent_again_an_execution_runs_only_if_it_was_called_retryable() {
    for (script, again, effects) in [
        ("read hang", "cancelled turn_cancelled", 2),
        ("write hang", "failed replay_interrupted", 1),
        ("read escalate", "escalated", 1),
    ] {
        let (world, context) = (world(), context());
        world.grants.issue(may_ask()).unwrap();
        let (kernel, mut request) =
            (world.complete().build().unwrap(), request(&context, script, json!(null)));
        request.message.created_at = at(100);
        let run = async || {
            json!(kernel.execute(context.clone(), request.clone(), Script::default()).await)
        };
        run().await;
        assert_eq!((&*ending(&run().await), world.entered("effect")), (again, effects));
        let tally = Tally::from_iter(&world.events());
        assert_eq!(
            (tally.allowed, tally.escalations),
            (effects as u64, u64::from(again == "escalated"))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_escalates_always_returns_and_the_state_comes_back_on_a_replay_too() {
    for _ in 0..200 {
        let (world, context) = (world(), context());
        world.grants.issue(may_ask()).unwrap();
        let kernel = world.complete().build().unwrap();
        let request = request(&context, "read ask keep", json!(null));
        for _ in 0..2 {
            let result =
                json!(kernel.execute(context.clone(), request.clone(), Script::default()).await);
            assert_eq!(
                (&*ending(&result), &result["state"]),
                ("escalated", &json!({ "results": 2 }))
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_runtime_that_ignores_its_escalation_is_cut_off_with_its_state() {
    let world = world();
    world.grants.issue(may_ask()).unwrap();
    let began = tokio::time::Instant::now();
    let result = run(&world, "keep ask hang", json!(null)).await;
    assert_eq!((&*ending(&result), &result["state"]["results"]), ("escalated", &json!(0)));
    assert!(began.elapsed() < Duration::from_secs(10), "on the paused clock, not the deadline");
}

#[tokio::test]
async fn every_event_of_an_execution_names_it() {
    let world = world();
    let result = run(&world, "read stray", json!(null)).await;
    assert!(world.events().len() > 6);
    for event in world.events() {
        assert_eq!(json!(event)["executionId"], result["executionId"], "{event}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_escalation_that_is_filed_outlasts_a_cancellation() {
    for script in ["keep escalate", "keep ask hang"] {
        let (world, context) = (world(), context());
        world.grants.issue(may_ask()).unwrap();
        if script.ends_with("escalate") {
            world.break_port("escalations", Fault::Slow);
        }
        let request = request(&context, script, json!(null));
        let soon = tokio::time::sleep(Duration::from_millis(500));
        let kernel = world.complete().build().unwrap();
        let result = json!(kernel.execute_until(context, request, Script::default(), soon).await);
        assert_eq!((&*ending(&result), &result["state"]["results"]), ("escalated", &json!(0)));
    }
}
