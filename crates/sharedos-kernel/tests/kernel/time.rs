use std::time::Duration;

use crate::world::*;

async fn reason(turn: &Turn) -> String {
    turn.authorize(needs("notes:/a", "read")).await.reason_code().to_string()
}

fn world(constraints: Value) -> World {
    World::new([with(grant("g", "notes:/", &["read"]), constraints)])
}

#[tokio::test]
async fn a_grant_ends_mid_turn_and_a_clock_stepping_back_does_not_revive_it() {
    let world = world(json!({ "expiresAt": at(110) }));
    let turn = world.turn().await;
    for (clock, expected) in
        [(109, "allowed"), (110, "no_matching_grant"), (100, "no_matching_grant")]
    {
        world.set_clock(clock);
        assert_eq!(reason(&turn).await, expected, "at {clock}");
    }
}

#[tokio::test]
async fn a_grant_that_starts_mid_turn_waits_for_the_next() {
    let world = world(json!({ "notBefore": at(110) }));
    let kernel = world.builder().build().unwrap();
    let turn = kernel.open_turn(context()).await;
    world.set_clock(110);
    assert_eq!(reason(&turn).await, "no_matching_grant");
    let next = kernel.open_turn(AccessContext { now: at(110), ..context() }).await;
    assert_eq!(reason(&next).await, "allowed");
}

#[tokio::test]
async fn a_context_cannot_choose_a_time_that_suits_it() {
    for (constraints, claimed) in
        [(json!({ "notBefore": at(110) }), 120), (json!({ "expiresAt": at(90) }), 80)]
    {
        let kernel = world(constraints).builder().build().unwrap();
        let turn = kernel.open_turn(AccessContext { now: at(claimed), ..context() }).await;
        assert_eq!(reason(&turn).await, "no_matching_grant");
    }
}

#[tokio::test]
async fn a_turn_expires() {
    let world = world(json!({}));
    let turn = world.turn().await;
    world.set_clock(700);
    assert_eq!(read(&turn, "a").await, "ok");
    world.set_clock(701);
    assert_eq!(read(&turn, "a").await, "denied turn_expired");
}

#[tokio::test(start_paused = true)]
async fn a_stopped_clock_does_not_keep_a_turn_alive() {
    let world = world(json!({}));
    let turn = world.open(world.builder().max_turn_age(Duration::from_secs(5))).await;
    assert_eq!(reason(&turn).await, "allowed");
    tokio::time::advance(Duration::from_secs(6)).await;
    assert_eq!(reason(&turn).await, "turn_expired");
}

#[tokio::test]
async fn a_clock_that_panics_fails_closed() {
    let world = world(json!({}));
    let turn = world.open(world.builder().clock(|| panic!("no time"))).await;
    assert_eq!(read(&turn, "a").await, "denied authority_unavailable");
    assert_eq!(world.last("tool.invoked")["cause"], "clock_failed");
}
