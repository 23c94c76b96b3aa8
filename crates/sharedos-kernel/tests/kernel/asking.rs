//! What is filed for a person, and what the agent is told.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_kernel::Approval;

use crate::desk::*;
use crate::world::*;

#[tokio::test]
async fn a_call_is_filed_only_if_nothing_else_refuses_it_and_the_actor_may_escalate() {
    let desk = Desk::new([grant("pay", "notes:/a", &["pay"])]);
    let denial = desk.call("notes.pay", &paying(60)).await.into_result().unwrap_err();
    let request = desk.filed().1;
    assert_eq!(denial.request(), Some(Receipt::new(request.id, EscalationStatus::Pending)));
    assert_eq!(json!(request.waiver), json!({ "rules": ["big"], "grants": ["pay"] }));
    let call = request.call.unwrap();
    assert_eq!((call.arguments, call.amount), (Some(paying(60)), Some(60.into())));

    assert_eq!(desk.pay(&json!({ "parts": [["a", 60], ["b", 1]] })).await, UNGRANTED);
    assert!(desk.world.grants.revoke(&parse("acme"), &parse("ask"), at(100)));
    let denial = desk.call("notes.pay", &paying(60)).await.into_result().unwrap_err();
    assert_eq!((denial.ask(), denial.request()), (vec![parse("big")], None));
    assert_eq!(desk.world.entered("escalations"), 1);
}

#[tokio::test]
async fn the_kernel_works_out_what_a_call_lacks() {
    let desk = Desk::new([grant("pay", "notes:/a", &["pay"])]);
    let allowed = desk.escalate_call("notes.pay", &paying(1)).await;
    assert_eq!(said(&allowed), "failed invalid_tool_arguments");

    let call = json!({ "parts": [["a", 1], ["b", 1]] });
    assert_eq!(said(&desk.escalate_call("notes.pay", &call).await), "ok");
    let grant = desk.approve(Approval::Once).await;
    assert_eq!(grant.capabilities, [Capability::exact("notes:/b", ["pay"]).unwrap()]);
    assert_eq!(desk.pay(&json!({ "parts": [["b", 1]] })).await, UNGRANTED);
    assert_eq!(desk.pay(&call).await, "ok");
    assert_eq!(desk.pay(&call).await, SPENT);
}

#[tokio::test]
async fn asking_for_a_hidden_tool_is_answered_as_for_an_unknown_one() {
    let desk = Desk::new([]);
    let too_long = json!({ "note": "a".repeat(limits::MAX_FILED_BYTES) });
    for arguments in [json!({ "wrong": 1 }), too_long, json!({ "note": "a" })] {
        let answer = async |tool| {
            let mut answer = json!(desk.escalate_call(tool, &arguments).await);
            answer.pointer_mut("/output/id").map(Value::take);
            answer
        };
        assert_eq!(answer("notes.none").await, answer("notes.read").await);
    }
    assert_eq!(read(&desk.turn().await, "a").await, "denied tool_unavailable");
    desk.approve(Approval::Once).await;
    assert_eq!(read(&desk.turn().await, "a").await, "ok");
}

/// Rejects each request after ten seconds.
struct Rejecting;

#[async_trait]
impl EscalationSink for Rejecting {
    async fn submit(&self, _: &Escalation, _: &AccessContext) -> Result<(), HandlerError> {
        Ok(())
    }

    async fn wait(
        &self,
        id: &Id,
        _: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        let thinking = tokio::time::sleep(Duration::from_secs(10));
        let pending = Receipt::new(id.clone(), EscalationStatus::Pending);
        Ok(Some(match tokio::time::timeout(patience, thinking).await {
            Ok(()) => {
                altered!(pending, status = EscalationStatus::Rejected, reason = Some("no".into()))
            }
            Err(_) => pending,
        }))
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_hears_the_answer_if_it_waits_long_enough() {
    let world = Desk::new([]).world;
    let turn = world.open(world.builder().escalation_sink(Rejecting)).await;
    for (wait, status, answer) in
        [(None, "pending", None), (Some(9), "pending", None), (Some(11), "rejected", Some("no"))]
    {
        let request = altered!(crate::escalation::asking(), wait = wait);
        let by_tool = turn.call(parse("sharedos.escalate"), json!(request)).await.outcome;
        let directly = turn.escalate(request).await.into_result().unwrap();
        for told in [by_tool.into_result().unwrap(), json!(directly)] {
            assert_eq!((told["status"].as_str(), told["answer"].as_str()), (Some(status), answer));
        }
    }
}

/// Keeps the text of each record that it is handed.
#[derive(Clone, Default)]
struct ReplayLog(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl ReplayStore for ReplayLog {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        self.settle(record).await.map(|()| None)
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.0.lock().push(format!("{record:?}"));
        Ok(())
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.settle(record).await
    }
}

#[tokio::test]
async fn only_the_person_is_shown_the_arguments() {
    let mut desk = Desk::new([may_pay(json!({}))]);
    let replays = ReplayLog::default();
    let builder = desk.world.complete().tools([pay_tool()]).host_ceiling(desk_rules());
    desk.kernel = builder.replay_store(replays.clone()).build().unwrap();
    let invoke = async |id: &str, tool: &str, arguments: Value| {
        let call = ToolCall::new(parse(id), parse(tool), arguments, &desk.context);
        said(&desk.turn().await.invoke_tool(call).await.outcome)
    };
    let call = json!({ "parts": [["a", 60]], "memo": SECRET });
    let request = EscalationRequest::for_call("please", parse("notes.pay"), call.clone());

    assert_eq!(invoke("1", "sharedos.escalate", json!(request)).await, "ok");
    assert!(json!(desk.filed().1).to_string().contains(SECRET));
    assert_eq!(invoke("2", "notes.pay", call.clone()).await, ASKS);
    let grant = desk.approve(Approval::Once).await;
    assert_eq!(invoke("2", "notes.pay", call).await, "ok");

    let replays = replays.0.lock().clone();
    assert_eq!(replays.len(), 4);
    assert!(!json!((desk.world.events(), replays, grant)).to_string().contains(SECRET));
}

#[tokio::test]
async fn a_denial_says_when_a_window_has_room_again() {
    let desk = Desk::new([may_pay(json!({ "maxAmount": 45, "per": "1m" }))]);
    assert_eq!(desk.pay(&paying(20)).await, "ok");
    desk.world.set_clock(110);
    assert_eq!(desk.pay(&paying(25)).await, "ok");
    for (amount, expected) in [(20, Some(at(160))), (21, Some(at(170))), (46, None)] {
        let denial = desk.call("notes.pay", &paying(amount)).await.into_result().unwrap_err();
        assert_eq!((denial.frees_at(), denial.code), (expected, ReasonCode::GrantExhausted));
    }
    desk.world.set_clock(159);
    assert_eq!(desk.pay(&paying(20)).await, SPENT);
    desk.world.set_clock(160);
    assert_eq!(desk.pay(&paying(20)).await, "ok");
}

#[tokio::test]
async fn a_denial_says_when_its_context_is_older_than_a_grant() {
    let mut desk = Desk::new([altered!(may_pay(json!({})), issued_at = at(150))]);
    for (clock, has_hint) in [(149, false), (150, true)] {
        desk.world.set_clock(clock);
        let denial = desk.call("notes.pay", &paying(1)).await.into_result().unwrap_err();
        assert_eq!(denial.message.contains("renewed()"), has_hint);
    }
    desk.context.now = at(150);
    assert_eq!(desk.pay(&paying(1)).await, "ok");
}

#[tokio::test]
async fn of_two_grants_a_denial_tells_of_the_one_with_fewer_rules_to_lift() {
    let waiving = altered!(may_pay(json!({ "waives": ["big"] })), id = parse("waiving"));
    for grants in [[may_pay(json!({})), waiving.clone()], [waiving, may_pay(json!({}))]] {
        let call = json!({ "parts": [["risky", 60]] });
        let denial = Desk::new(grants).call("notes.pay", &call).await.into_result().unwrap_err();
        assert_eq!(denial.ask(), [parse::<Label>("risky")]);
    }
}
