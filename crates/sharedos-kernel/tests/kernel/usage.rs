use std::sync::Arc;

use crate::world::*;

fn bounded(id: &str, actions: &[&str], uses: u64) -> CapabilityGrant {
    with(grant(id, "notes:/", actions), json!({ "maxUses": uses }))
}

async fn copy(turn: &Turn, to: &str) -> Outcome {
    turn.call(parse("notes.copy"), json!({ "from": "a", "to": to })).await.outcome
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn sixty_four_tasks_racing_for_ten_uses_have_ten_effects() {
    let world = World::new([bounded("g", &["read"], 10)]);
    let kernel = world.builder().build().unwrap();
    let start = Arc::new(tokio::sync::Barrier::new(64));
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..64 {
        let (turn, start) = (kernel.open_turn(context()).await, Arc::clone(&start));
        racers.spawn(async move {
            start.wait().await;
            read(&turn, "a").await
        });
    }
    let results = racers.join_all().await;
    let count = |said: &str| results.iter().filter(|result| *result == said).count();
    assert_eq!((count("ok"), count("denied grant_exhausted")), (10, 54));
    assert_eq!((world.entered("effect"), world.spent("g").await), (10, 10));
}

#[tokio::test(start_paused = true)]
async fn a_lost_race_moves_on_to_the_next_grant() {
    let world = World::new([bounded("a", &["read"], 1), bounded("b", &["read"], 1)]);
    // All three read the first count before any of them charges it.
    world.break_port("used", Fault::Slow);
    let turn = world.turn().await;
    let mut results =
        <[_; 3]>::from(tokio::join!(read(&turn, "x"), read(&turn, "y"), read(&turn, "z")));
    results.sort();
    assert_eq!(results, ["denied grant_exhausted", "ok", "ok"]);
    assert_eq!((world.spent("a").await, world.spent("b").await), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn whoever_loses_a_race_for_a_window_is_told_when_it_frees_up() {
    let limits = json!({ "maxUses": 1, "per": "10s" });
    let world = World::new([with(grant("g", "notes:/", &["read"]), limits)]);
    world.break_port("used", Fault::Slow);
    let turn = world.turn().await;
    let frees_at = async || {
        let result = turn.call(parse("notes.read"), json!({ "note": "a" })).await;
        result.outcome.into_result().err().and_then(|error| error.frees_at())
    };
    let mut told = <[_; 2]>::from(tokio::join!(frees_at(), frees_at()));
    told.sort();
    assert_eq!((told, world.entered("charge")), ([None, Some(at(110))], 2));
}

struct Agreeable;

#[async_trait]
impl Requester for Agreeable {
    fn progress(&self, _: Progress) {}

    async fn answer(&self, _: Value) -> Option<Value> {
        Some(json!("yes"))
    }
}

#[tokio::test]
async fn a_call_that_asks_its_caller_twice_is_one_use() {
    let world = World::new([bounded("g", &["read", "relay"], 1)]);
    let tool = Tool::builder("notes.ask", "").declares("notes:/", "read").build(
        |_: &Value| Ok([needs("notes:/a", "read")]),
        |_, call| async move {
            let ask = async || call.ask(needs("notes:/", "relay"), json!("sure?")).await.is_ok();
            Ok([ask().await, ask().await])
        },
    );
    let turn = world.turn().await.with_requester(Arc::new(Agreeable));
    let result = turn.call_unlisted(tool.unwrap(), json!({})).await.unwrap();
    assert_eq!(result.outcome.output(), Some(&json!([true, true])));
    assert_eq!(world.spent("g").await, 1);
}

#[tokio::test]
async fn a_standing_grant_serves_before_a_one_time_approval() {
    let world =
        World::new([bounded("once", &["read"], 1), grant("standing", "notes:/a", &["read"])]);
    let turn = world.turn().await;
    assert_eq!((read(&turn, "a").await, world.spent("once").await), ("ok".into(), 0));
    assert_eq!(world.last("authorization.checked")["consumed"], false);
    assert_eq!((read(&turn, "b").await, world.spent("once").await), ("ok".into(), 1));
    assert_eq!(world.last("authorization.checked")["consumed"], true);
}

#[tokio::test]
async fn looking_is_free_and_a_catalogue_does_not_change_by_being_used() {
    let world = World::new([bounded("g", &["read"], 1)]);
    let turn = world.turn().await;
    assert!(turn.authorize(needs("notes:/a", "read")).await.is_allowed());
    assert!(turn.explain(needs("notes:/a", "read")).await.decision.is_allowed());
    assert_ne!(turn.reach().await, Reach::Computed { reach: vec![] });
    assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);

    assert_eq!(read(&turn, "a").await, "ok");
    let decision = turn.authorize(needs("notes:/a", "read")).await;
    assert_eq!(decision.reason_code(), &ReasonCode::GrantExhausted);
    assert_eq!(turn.reach().await, Reach::Computed { reach: vec![] });
    assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);
}

#[tokio::test(start_paused = true)]
async fn a_failing_store_fails_closed() {
    for (port, fault) in ["used", "charge"].into_iter().flat_map(|p| OUTAGES.map(|f| (p, f))) {
        let world = World::new([bounded("g", &["read"], 1)]);
        world.break_port(port, fault);
        assert_eq!(read(&world.turn().await, "a").await, "denied usage_store_unavailable");
        assert_eq!(world.last("authorization.checked")["failClosed"], true);
        assert_eq!((world.entered("effect"), world.reported()), (0, vec![ProviderKind::Usage]));
    }
}

#[tokio::test]
async fn without_a_store_only_unbounded_grants_serve() {
    let world =
        World::new([bounded("once", &["read"], 1), grant("standing", "notes:/a", &["read"])]);
    let turn = world.open(world.bare(world.clone()).tools(world.note_tools())).await;
    assert_eq!(read(&turn, "a").await, "ok");
    assert_eq!(read(&turn, "b").await, "denied usage_store_unavailable");
    assert_eq!(world.last("authorization.checked")["metadata"]["missingDependency"], "usageStore");
}

#[tokio::test]
async fn a_grant_that_meets_two_requirements_is_charged_once() {
    let world = World::new([bounded("g", &["read", "write"], 1)]);
    assert_eq!(said(&copy(&world.turn().await, "b").await), "ok");
    assert_eq!(world.spent("g").await, 1);
}

#[tokio::test]
async fn a_half_authorized_call_runs_and_charges_nothing_and_lists_all_it_lacks() {
    let world = World::new([bounded("r", &["read"], 1), grant("w", "notes:/out", &["write"])]);
    let turn = world.turn().await;
    let needs =
        |outcome: Outcome| outcome.into_result().unwrap_err().details.unwrap()["needs"].clone();
    let need =
        |resource, action| json!({ "resource": resource, "actions": [action], "scope": "exact" });

    assert_eq!(needs(copy(&turn, "b").await), json!([need("notes:/b", "write")]));
    assert_eq!((world.entered("effect"), world.entered("charge")), (0, 0));
    assert_eq!(said(&copy(&turn, "out/b").await), "ok");

    let outcome = copy(&turn, "b").await;
    assert_eq!(said(&outcome), "denied grant_exhausted");
    assert_eq!(needs(outcome), json!([need("notes:/a", "read"), need("notes:/b", "write")]));
}

/// Says that some other grant is spent, whatever it is asked to charge.
struct Confused;

#[async_trait]
impl UsageStore for Confused {
    async fn spent(&self, _: &NamespaceId, grants: &[GrantId]) -> Result<Vec<Spending>, PortError> {
        Ok(vec![Spending::default(); grants.len()])
    }

    async fn charge(&self, _: &NamespaceId, _: &[Draw]) -> Result<Charge, PortError> {
        Ok(Charge::Exhausted(parse("another")))
    }

    async fn refund(&self, _: &NamespaceId, _: &[Draw]) -> Result<(), PortError> {
        Ok(())
    }
}

#[tokio::test]
async fn a_store_that_names_a_grant_it_was_not_asked_about_is_an_outage() {
    let world = World::new([with(grant("g", "notes:/", &["read"]), json!({ "maxUses": 1 }))]);
    let turn = world.open(world.builder().usage_store(Confused)).await;
    assert_eq!(read(&turn, "a").await, "denied usage_store_unavailable");
}

#[tokio::test]
async fn spent_grants_are_not_read_one_by_one_and_still_count_once_refunded() {
    let world = World::new((0..100).map(|n| bounded(&format!("g{n}"), &["read"], 1)));
    let kernel = world.builder().build().unwrap();
    let call = async || read(&kernel.open_turn(context()).await, "a").await;
    for _ in 0..100 {
        let before = world.entered("used");
        assert_eq!(call().await, "ok");
        assert!(world.entered("used") - before <= 17);
    }
    assert_eq!(call().await, "denied grant_exhausted");

    let budget = bounded("g7", &["read"], 1).budget().unwrap();
    let draw = Draw { budget, amount: Amount::ZERO, at: context().now };
    world.usage.refund(&context().namespace_id, &[draw]).await.unwrap();
    assert_eq!((call().await, world.spent("g7").await), ("ok".into(), 1));
    assert_eq!(call().await, "denied grant_exhausted");
}

#[tokio::test]
async fn a_window_has_its_turn_again_among_many_spent_grants() {
    let once = (0..20).map(|n| bounded(&format!("g{n}"), &["read"], 1));
    let window = with(grant("window", "notes:/", &["read"]), json!({ "maxUses": 1, "per": "10s" }));
    let world = World::new([window].into_iter().chain(once).chain([bounded("last", &["read"], 9)]));
    let kernel = world.builder().build().unwrap();
    let payer = async || {
        assert_eq!(read(&kernel.open_turn(context()).await, "a").await, "ok");
        world.last("tool.invoked")["grantId"].clone()
    };
    for _ in 0..21 {
        payer().await;
    }
    assert_eq!(payer().await, "last");
    world.set_clock(120);
    assert_eq!(payer().await, "window");
}

#[tokio::test]
async fn of_two_spent_windows_a_denial_tells_of_the_one_that_frees_up_sooner() {
    let window = |per| with(grant(per, "notes:/", &["read"]), json!({ "maxUses": 1, "per": per }));
    for spans in [["50s", "10s"], ["10s", "50s"]] {
        let world = World::new(spans.map(window));
        let turn = world.turn().await;
        assert_eq!([read(&turn, "a").await, read(&turn, "a").await], ["ok", "ok"]);
        let decision = json!(turn.authorize(needs("notes:/a", "read")).await);
        assert_eq!(decision["metadata"]["freesAt"], json!(at(110)));
    }
}
