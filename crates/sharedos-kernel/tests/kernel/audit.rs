use std::time::Duration;

use tokio::time::timeout;

use crate::world::*;

fn once() -> World {
    World::new([with(grant("g", "notes:/mine", &["read"]), json!({ "maxUses": 1 }))])
}

#[tokio::test]
async fn every_attempt_is_recorded_in_order_and_a_call_costs_two_writes() {
    let world = once();
    let turn = world.turn().await;
    assert_eq!((read(&turn, "mine/a").await, world.entered("audit")), ("ok".into(), 2));
    assert_eq!(read(&turn, "theirs").await, "denied no_matching_grant");
    let result = turn.call(parse("notes.read"), json!({ "note": "mine/a", SECRET: SECRET })).await;
    assert_eq!(said(&result.outcome), "failed invalid_tool_arguments");

    let expected = [
        "authority.resolved succeeded",
        "authorization.checked allowed",
        "tool.invoked succeeded",
        "authorization.checked denied",
        "tool.invoked denied",
        "tool.invoked failed",
    ];
    assert_eq!(world.trail(), expected);
    let wire = json!(world.events());
    assert!(!wire.to_string().contains(SECRET) && !wire.to_string().contains("done"));
    assert_eq!(wire[1]["operationId"], wire[2]["operationId"]);
    assert_eq!(serde_json::from_value::<Vec<AuditEvent>>(wire).unwrap(), world.events());
}

#[tokio::test(start_paused = true)]
async fn an_unrecorded_decision_has_no_effect_and_no_charge() {
    for fault in OUTAGES {
        let world = once();
        let turn = world.turn().await;
        world.break_port("audit", fault);
        assert_eq!(read(&turn, "mine/a").await, "denied audit_unavailable");
        assert_eq!(listed(&turn).await, Err(ReasonCode::AuditUnavailable));
        let decision = turn.authorize(needs("notes:/mine", "read")).await;
        assert_eq!(decision.reason_code(), &ReasonCode::AuditUnavailable);
        assert_eq!((world.entered("effect"), world.spent("g").await), (0, 0));

        world.mend();
        assert_eq!(read(&turn, "mine/a").await, "ok");
        assert_eq!(world.trail()[0], "authority.resolved succeeded");
    }
}

#[tokio::test]
async fn a_write_that_fails_after_the_effect_leaves_the_result_alone() {
    let world = once();
    world.break_after("audit", Fault::Errs, 1);
    assert_eq!(read(&world.turn().await, "mine/a").await, "ok");
    assert_eq!((world.reported(), world.spent("g").await), (vec![ProviderKind::Audit], 1));
}

#[tokio::test(start_paused = true)]
async fn a_caller_may_hang_up_at_any_point() {
    for (port, fault, after, ending, effects) in [
        ("charge", Fault::Slow, 0, "interrupted", 0),
        ("audit", Fault::Slow, 0, "interrupted", 0),
        ("effect", Fault::Hangs, 0, "interrupted", 1),
        ("audit", Fault::Slow, 1, "succeeded", 1),
    ] {
        let world = once();
        let kernel = world.builder().build().unwrap();
        let turn = kernel.open_turn(context()).await;
        world.break_after(port, fault, after);
        assert!(timeout(Duration::from_millis(10), read(&turn, "mine/a")).await.is_err());
        drop(turn);
        kernel.settled().await;

        assert_eq!(world.last("tool.invoked")["outcome"], ending, "{port} {after}");
        assert_eq!((world.entered("effect"), world.spent("g").await), (effects, effects as u64));
    }
}

#[tokio::test]
async fn a_hook_that_panics_harms_nobody() {
    let world = once();
    world.break_port("effect", Fault::Errs);
    let turn = world.open(world.builder().on_provider_error(|_| panic!("hook"))).await;
    assert_eq!(read(&turn, "mine/a").await, "failed tool_execution_failed");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_listing_or_question_is_recorded_and_the_turn_opens_once() {
    let world = once();
    let kernel = world.builder().build().unwrap();
    let turn = kernel.open_turn(context()).await;
    world.break_port("audit", Fault::Slow);
    let soon = Duration::from_millis(10);
    assert!(timeout(soon, turn.reach()).await.is_err());
    assert!(timeout(soon, turn.list_tools()).await.is_err());
    assert!(timeout(soon, turn.list_resources::<()>(Vec::new())).await.is_err());
    assert!(timeout(soon, turn.authorize(needs("notes:/mine", "read"))).await.is_err());
    kernel.settled().await;

    let mut trail = world.trail();
    assert_eq!(trail.remove(0), "authority.resolved succeeded");
    trail.sort();
    let rest = [
        "authorization.checked allowed",
        "resource.catalog.listed succeeded",
        "tool.catalog.listed succeeded",
    ];
    assert_eq!(trail, rest);
    assert_eq!(world.entered("audit"), 4, "no write was cut off and made again");
}

#[tokio::test(start_paused = true)]
async fn held_work_lands_before_the_ending_of_a_call_that_was_dropped() {
    let world = once();
    let worker = world.clone();
    let slow = Tool::builder("notes.slow", "").declares("notes:/", "read").build(
        |_: &Note| Ok([needs("notes:/mine", "read")]),
        move |_, call| {
            let (hold, world) = (call.hold(), worker.clone());
            let work = tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                assert!(!world.trail().contains(&"tool.invoked interrupted".to_owned()));
                world.enter("effect").await.unwrap();
                drop(hold);
            });
            async { Ok(work.await?) }
        },
    );
    let kernel = world.builder().tools([slow.unwrap()]).build().unwrap();
    let turn = kernel.open_turn(context()).await;
    let call = turn.call(parse("notes.slow"), json!({ "note": "a" }));
    assert!(timeout(Duration::from_millis(10), call).await.is_err());
    kernel.settled().await;
    assert_eq!(world.entered("effect"), 1);
    assert_eq!(world.last("tool.invoked")["outcome"], "interrupted");
}

/// Notes the last event of each write, and whether that write may be synced later.
#[derive(Clone, Default)]
struct Syncs(std::sync::Arc<std::sync::Mutex<Vec<(&'static str, bool)>>>);

#[async_trait]
impl AuditSink for Syncs {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.0.lock().unwrap().extend(events.last().map(|event| (event.kind.name(), false)));
        Ok(())
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.0.lock().unwrap().extend(events.last().map(|event| (event.kind.name(), true)));
        Ok(())
    }
}

#[tokio::test]
async fn each_call_has_one_write_that_must_be_synced() {
    let world = World::new([grant("g", "notes:/a", &["read"])]);
    let syncs = Syncs::default();
    let kernel = Kernel::builder(world.clone(), syncs.clone()).tools(world.note_tools());
    let turn = kernel.build().unwrap().open_turn(context().renewed()).await;
    assert_eq!(read(&turn, "a").await, "ok");
    assert_eq!(read(&turn, "b").await, "denied no_matching_grant");
    let allowed = [("authorization.checked", false), ("tool.invoked", true)];
    assert_eq!(*syncs.0.lock().unwrap(), [&allowed[..], &[("tool.invoked", false)]].concat());
}
