use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::messages::{message, send};
use crate::world::*;

fn world() -> World {
    World::new([
        with(grant("g", "notes:/", &["read", "write"]), json!({ "maxUses": 1 })),
        grant("m", "sharedos.messaging:/", &["send"]),
    ])
}

fn copy(turn: &Turn, to: Value) -> ToolCall {
    let arguments = json!({ "from": "a", "to": to });
    ToolCall::new(parse("c1"), parse("notes.copy"), arguments, turn.context())
}

async fn invoke(turn: &Turn) -> String {
    said(&turn.invoke_tool(copy(turn, json!("b"))).await.outcome)
}

#[tokio::test]
async fn a_repeat_gets_the_first_result_while_it_is_still_allowed() {
    let world = world();
    let turn = world.open(world.complete()).await;
    assert_eq!([invoke(&turn).await, invoke(&turn).await], ["ok", "ok"]);
    assert_eq!((world.entered("effect"), world.spent("g").await), (1, 1));
    assert_eq!(world.last("tool.invoked")["metadata"]["replayed"], true);
    assert_eq!(
        said(&turn.invoke_tool(copy(&turn, json!("c"))).await.outcome),
        "failed replay_conflict"
    );

    let frozen = world.complete().host_ceiling(refusing(|request| request.arguments().is_some()));
    let turn = frozen.build().unwrap().open_turn(turn.context().clone()).await;
    assert_eq!(invoke(&turn).await, "denied host_policy_denied");
}

#[tokio::test]
async fn a_key_is_one_callers_and_tells_large_numbers_apart() {
    let world = world();
    let turn = world.open(world.complete()).await;
    let first = message(&turn, "agent:bo", json!(u64::MAX));
    assert_eq!([send(&turn, first.clone()).await, send(&turn, first.clone()).await], ["ok", "ok"]);
    assert_eq!(world.entered("transport"), 1);
    let other = altered!(first.clone(), payload = json!(u64::MAX - 1));
    assert_eq!(send(&turn, other).await, "failed replay_conflict");

    let context = AccessContext { purpose: parse("other"), ..turn.context().clone() };
    let turn = world.complete().build().unwrap().open_turn(context).await;
    assert_eq!(send(&turn, altered!(first, purpose = parse("other"))).await, "ok");
    assert_eq!(world.entered("transport"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_not_remembered() {
    for (port, code) in [("claim", "replay"), ("charge", "usage_store"), ("audit", "audit")] {
        let world = world();
        let turn = world.open(world.complete()).await;
        for fault in OUTAGES {
            world.break_port(port, fault);
            assert_eq!(invoke(&turn).await, format!("denied {code}_unavailable"));
        }
        world.mend();
        assert_eq!((world.entered("effect"), invoke(&turn).await), (0, "ok".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_effect_is_pending_until_it_is_cut_off() {
    let world = world();
    let turn = world.open(world.complete()).await;
    world.break_port("effect", Fault::Hangs);
    let retry = async {
        world.set_clock(160);
        sleep(Duration::from_mins(1)).await;
        world.set_clock(180);
        invoke(&turn).await
    };
    let (first, second) =
        tokio::join!(biased; timeout(Duration::from_mins(2), invoke(&turn)), retry);
    assert_eq!((first.is_err(), &*second), (true, "failed replay_pending"));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(
        (invoke(&turn).await, world.entered("effect")),
        ("failed replay_interrupted".into(), 1)
    );
}

#[tokio::test]
async fn a_claim_that_falls_silent_is_interrupted() {
    let world = world();
    let turn = world.open(world.complete()).await;
    world.break_port("settle", Fault::Errs);
    assert_eq!([invoke(&turn).await, invoke(&turn).await], ["ok", "failed replay_pending"]);
    world.set_clock(131);
    assert_eq!(invoke(&turn).await, "failed replay_interrupted");
}

#[tokio::test]
async fn a_request_outside_the_window_is_stale() {
    let world = world();
    let turn = world.open(world.complete().replay_retention(Duration::from_secs(50))).await;
    for (seconds, expected) in
        [(50, "denied stale_request"), (151, "denied stale_request"), (51, "ok")]
    {
        let call = altered!(copy(&turn, json!("b")), requested_at = at(seconds));
        assert_eq!(said(&turn.invoke_tool(call).await.outcome), expected);
    }
}

#[tokio::test]
async fn a_minted_id_is_never_a_key() {
    let world = world();
    let turn = world.open(world.complete()).await;
    let result = turn.call(parse("notes.copy"), json!({ "from": "a", "to": "b" })).await;
    assert_eq!((said(&result.outcome), world.entered("claim")), ("ok".into(), 0));
}

#[tokio::test]
async fn a_transports_refusal_is_not_remembered() {
    let world = world();
    let turn = world.open(world.complete()).await;
    let message = altered!(message(&turn, "agent:bo", json!("closed")), created_at = at(100));
    for _ in 0..2 {
        assert_eq!(send(&turn, message.clone()).await, "denied route_closed");
    }
    assert_eq!(world.entered("transport"), 2);
}
