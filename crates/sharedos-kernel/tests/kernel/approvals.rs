//! What a person's yes allows, and what it does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sharedos_kernel::{Approval, ApprovalError};

use crate::desk::*;
use crate::messages::{message, send};
use crate::world::*;

const MINUTE: Duration = Duration::from_secs(60);

fn up_to(amount: u64) -> Approval {
    Approval::UpTo(amount.into(), MINUTE)
}

fn risky(note: &str) -> Value {
    json!({ "parts": [[note, null]], "memo": "risky" })
}

#[tokio::test]
async fn an_approved_call_runs_once_and_no_other_does() {
    let desk = Desk::new([may_pay(json!({}))]);
    let call = json!({ "parts": [["a", 60]], "account": 12_345_678_901_234_567_890_u64 });
    desk.get_approval(&call, Approval::Once).await;

    for other in [
        json!({ "parts": [["a", 60]], "account": 12_345_678_901_234_567_891_u64 }),
        json!({ "parts": [["a", 60]], "account": "12345678901234567890" }),
        json!({ "parts": [["a", 59]], "account": call["account"] }),
        json!({ "parts": [["a", 60]], "account": call["account"], "more": null }),
        paying(60),
    ] {
        assert_eq!(desk.pay(&other).await, ASKS, "{other}");
    }
    let reordered = json!({ "account": call["account"], "parts": [["a", 60]] });
    assert_eq!(desk.pay(&reordered).await, "ok");

    let again = desk.call("notes.pay", &call).await.into_result().unwrap_err();
    assert_eq!(again.request().unwrap().status, EscalationStatus::Pending);
}

#[tokio::test]
async fn an_approved_call_cannot_come_to_more_than_the_person_was_shown() {
    let price = Arc::new(AtomicU64::new(60));
    let looked_up = Arc::clone(&price);
    let tool = Tool::builder("notes.buy", "").declares("notes:/", "pay").build(
        move |_: &Value| {
            Ok([needs("notes:/a", "pay").with_amount(looked_up.load(Ordering::SeqCst))])
        },
        |_, _| async { Ok(()) },
    );
    let mut desk = Desk::new([may_pay(json!({}))]);
    let builder = desk.world.complete().tools([tool.unwrap()]).host_ceiling(desk_rules());
    desk.kernel = builder.build().unwrap();
    assert_eq!(said(&desk.call("notes.buy", &json!({})).await), ASKS);
    desk.approve(Approval::Once).await;

    price.store(6000, Ordering::SeqCst);
    assert_eq!(said(&desk.call("notes.buy", &json!({})).await), ASKS);
    price.store(60, Ordering::SeqCst);
    assert_eq!(said(&desk.call("notes.buy", &json!({})).await), "ok");
}

#[tokio::test]
async fn the_context_that_the_sink_got_resumes_the_call_within_the_hour() {
    for (seconds_until_resumed, expected) in [(3599, "ok"), (3600, ASKS)] {
        let desk = Desk::new([may_pay(json!({}))]);
        assert_eq!(desk.pay(&paying(60)).await, ASKS);
        let (context, request) = desk.filed();
        desk.world.set_clock(500);
        let grant = desk.kernel.approve(&request, &context, Approval::Once).await.unwrap();
        desk.world.grants.issue(grant).unwrap();

        desk.world.set_clock(500 + seconds_until_resumed);
        let turn = desk.kernel.open_turn(context).await;
        assert_eq!(said(&turn.call(parse("notes.pay"), paying(60)).await.outcome), expected);
    }
}

#[tokio::test]
async fn an_approval_for_a_time_covers_its_resources_until_then() {
    let desk = Desk::new([may_pay(json!({}))]);
    desk.get_approval(&risky("a"), Approval::For(MINUTE)).await;
    desk.world.set_clock(159);
    assert_eq!(desk.pay(&risky("a")).await, "ok");
    assert_eq!(desk.pay(&json!({ "parts": [["a", null]], "memo": "risky too" })).await, "ok");
    assert_eq!(desk.pay(&risky("b")).await, ASKS);
    assert_eq!(desk.pay(&risky("a/below")).await, ASKS);
    desk.world.set_clock(160);
    assert_eq!(desk.pay(&risky("a")).await, ASKS);
}

#[tokio::test]
async fn an_approval_up_to_an_amount_stops_there() {
    let desk = Desk::new([may_pay(json!({}))]);
    desk.get_approval(&paying(60), up_to(130)).await;
    for (amount, expected) in [(60, "ok"), (71, ASKS), (50, "ok"), (70, "ok"), (51, ASKS)] {
        assert_eq!(desk.pay(&paying(amount)).await, expected, "{amount}");
    }
}

#[tokio::test]
async fn an_approval_must_suit_its_request() {
    use ApprovalError::*;

    let desk = Desk::new([may_pay(json!({}))]);
    desk.pay(&paying(60)).await;
    let (context, with_amount) = desk.filed();
    desk.pay(&risky("a")).await;
    let without_amount = desk.filed().1;
    let rule_of_process = altered!(without_amount.clone(), call = None, from_process = true);
    let grant_of_process = altered!(rule_of_process.clone(), waiver = None);
    let mut host_of_process = grant_of_process.clone();
    let asked = Arc::make_mut(host_of_process.requested_authority.as_mut().unwrap());
    asked.capabilities = vec![Capability::exact("net:/example.org/443", ["connect"]).unwrap()];
    let empty = altered!(without_amount.clone(), requested_authority = None);

    for (request, approval, expected) in [
        (&with_amount, Approval::For(MINUTE), Some(AmountNeeded)),
        (&with_amount, Approval::Always, Some(NotForAlways)),
        (&without_amount, up_to(5), Some(NoAmount)),
        (&rule_of_process, Approval::Once, Some(TimeNeeded)),
        (&rule_of_process, up_to(5), Some(NoAmount)),
        (&rule_of_process, Approval::Always, Some(NotForAlways)),
        (&rule_of_process, Approval::For(MINUTE), None),
        (&grant_of_process, Approval::Always, Some(NotForAlways)),
        (&empty, Approval::Once, Some(NothingAsked)),
    ] {
        let error = desk.kernel.approve(request, &context, approval).await.err();
        assert_eq!(error, expected, "{approval:?}");
    }
    let for_good = desk.kernel.approve(&host_of_process, &context, Approval::Always).await.unwrap();
    assert_eq!((for_good.ends_at(), for_good.waives()), (None, &[][..]));
}

#[tokio::test]
async fn an_approval_lifts_only_its_own_rules_and_only_in_its_session() {
    let mut desk = Desk::new([may_pay(json!({}))]);
    desk.get_approval(&paying(60), up_to(1000)).await;
    assert_eq!(desk.pay(&paying(61)).await, "ok");

    let both = json!({ "parts": [["a", 60]], "memo": "risky" });
    let denial = desk.call("notes.pay", &both).await.into_result().unwrap_err();
    assert_eq!(json!(denial.ask()), json!(["big", "risky"]));
    desk.approve(Approval::Once).await;
    assert_eq!(desk.pay(&both).await, "ok");

    desk.context.session = parse("another");
    assert_eq!(desk.pay(&paying(61)).await, ASKS);
    desk.context = AccessContext { purpose: parse("other"), ..context() };
    assert_eq!(desk.pay(&paying(61)).await, ASKS);
}

#[tokio::test]
async fn an_approval_ends_with_the_grant_that_it_rests_on() {
    // Another grant keeps the tool in sight, and covers nothing that was approved.
    let elsewhere = || grant("elsewhere", "notes:/z", &["pay"]);
    for revokes in [true, false] {
        let desk = Desk::new([may_pay(json!({ "expiresAt": at(120) })), elsewhere()]);
        desk.get_approval(&paying(60), up_to(1000)).await;
        assert_eq!(desk.pay(&paying(60)).await, "ok");
        match revokes {
            true => assert!(desk.world.grants.revoke(&parse("acme"), &parse("pay"), at(100))),
            false => desk.world.set_clock(120),
        }
        assert_eq!(desk.pay(&paying(60)).await, UNGRANTED);
        assert_eq!(desk.pay(&paying(1)).await, UNGRANTED);
        assert!(!json!(desk.turn().await.reach().await).to_string().contains("\"a\""));

        // A new grant does not bring it back.
        desk.world.grants.issue(grant("new", "notes:/", &["pay"])).unwrap();
        assert_eq!(desk.pay(&paying(60)).await, ASKS);
    }
}

#[tokio::test]
async fn a_rule_is_lifted_for_a_delegate_within_all_else_that_binds_it() {
    let schema = json!({ "properties": { "memo": { "enum": ["fine", "banned"] } } });
    let desk = Desk::of_delegate(may_pay(json!({ "arguments": schema })));
    desk.get_approval(&paying(60), up_to(1000)).await;

    let with_memo = |memo: &str| json!({ "parts": [["a", 60]], "memo": memo });
    assert_eq!(desk.pay(&with_memo("fine")).await, "ok");
    assert_eq!(desk.pay(&with_memo("other")).await, UNGRANTED);
    let banned = desk.call("notes.pay", &with_memo("banned")).await.into_result().unwrap_err();
    assert_eq!((banned.ask(), banned.request()), (vec![], None));
    assert_eq!(banned.details.unwrap()["rule"], "banned");

    assert!(desk.world.grants.revoke(&parse("acme"), &parse("pay"), at(100)));
    assert_eq!(desk.pay(&with_memo("fine")).await, "denied tool_unavailable");
    assert_eq!(desk.world.last("tool.invoked")["cause"], "delegation_chain_invalid");
}

#[tokio::test]
async fn an_approved_call_draws_on_no_other_budget_however_often_it_is_approved() {
    for parts in [json!([["a", 60], ["b", 5]]), json!([["b", 5], ["a", 60]])] {
        let desk = Desk::new([may_pay(json!({ "maxAmount": 30 }))]);
        let call = json!({ "parts": parts });
        for _ in 0..4 {
            desk.get_approval(&call, Approval::Once).await;
            assert_eq!(desk.pay(&call).await, "ok");
            assert_eq!(desk.world.spent("pay").await, 0);
        }
        assert_eq!(desk.pay(&paying(30)).await, "ok");
        assert_eq!(desk.pay(&paying(1)).await, SPENT);
    }
}

#[tokio::test]
async fn a_grant_that_a_delegate_lacks_comes_down_the_chain_and_out_of_its_budget() {
    let desk = Desk::of_delegate(may_pay(json!({ "maxAmount": 50 })));
    let call = json!({ "parts": [["b", 40]] });
    assert_eq!(desk.pay(&call).await, UNGRANTED);
    assert_eq!(said(&desk.escalate_call("notes.pay", &call).await), "ok");
    assert_eq!(desk.approve(Approval::Once).await.parent_grant_id, Some(parse("pay")));

    assert_eq!(desk.pay(&json!({ "parts": [["b", 39]] })).await, UNGRANTED);
    assert_eq!(desk.pay(&call).await, "ok");
    assert_eq!(desk.pay(&paying(11)).await, SPENT);
    assert_eq!(desk.pay(&paying(10)).await, "ok");

    assert_eq!(said(&desk.escalate_call("notes.pay", &call).await), "ok");
    let (context, request) = desk.filed();
    let refused = desk.kernel.approve(&request, &context, Approval::Once).await;
    assert_eq!(refused, Err(ApprovalError::Unsupported(parse("agent:lead"))));
}

#[tokio::test]
async fn a_message_is_approved_for_its_receiver_and_payload() {
    let desk = Desk::new([grant("send", "sharedos.messaging:/", &["send"])]);
    let tell = async |to: &str, payload: &str| {
        let turn = desk.turn().await;
        send(&turn, message(&turn, to, json!(payload))).await
    };
    assert_eq!(tell("agent:bo", "risky").await, ASKS);
    desk.approve(Approval::Once).await;
    assert_eq!(tell("agent:cy", "risky").await, ASKS);
    assert_eq!(tell("agent:bo", "risky!").await, ASKS);
    assert_eq!(tell("agent:bo", "risky").await, "ok");
    assert_eq!(tell("agent:bo", "risky").await, ASKS);
    assert_eq!(desk.world.entered("transport"), 1);
}

#[tokio::test]
async fn an_operation_is_approved_for_its_resource_action_and_input() {
    let desk = Desk::new([grant("all", "notes:/", &["*"])]);
    let act = async |action: &str, resource: &str, input: &str| {
        let operation = ResourceOperation::new(parse(resource), parse(action));
        let operation = altered!(operation, input = Some(json!(input)));
        said(&desk.turn().await.invoke_resource(operation).await.outcome)
    };
    assert_eq!(act("read", "notes:/a", "risky").await, ASKS);
    desk.approve(Approval::Once).await;
    assert_eq!(act("read", "notes:/b", "risky").await, ASKS);
    assert_eq!(act("purge", "notes:/a", "risky").await, ASKS);
    assert_eq!(act("read", "notes:/a", "risky!").await, ASKS);
    assert_eq!(act("read", "notes:/a", "risky").await, "ok");
    assert_eq!(act("read", "notes:/a", "risky").await, ASKS);
}

/// Pays 60, and completes with how that went.
struct Payer;

#[async_trait]
impl RuntimePlugin for Payer {
    async fn run(
        &self,
        _: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        let result = envelope.call(parse("notes.pay"), paying(60)).await;
        Ok(RuntimeOutcome::Completed(json!(said(&result.outcome))))
    }
}

#[tokio::test]
async fn a_call_within_an_execution_is_filed_and_runs_in_the_next() {
    let may_run = grant("run", "sharedos.execution:/agent/scout", &["invoke"]);
    let desk = Desk::new([may_pay(json!({})), may_run]);
    let execute = async || {
        let message = MessageEnvelope::new(&desk.context, parse("agent:scout"), json!("go"));
        let request = ExecutionRequest::new(message);
        json!(desk.kernel.execute(desk.context.clone(), request, Payer).await)["output"].clone()
    };
    assert_eq!(execute().await, ASKS);
    desk.approve(Approval::Once).await;
    assert_eq!(execute().await, "ok");
    assert_eq!(execute().await, ASKS);
}

#[tokio::test]
async fn the_record_names_an_approval_whose_grant_has_ended() {
    let desk = Desk::new([may_pay(json!({})), grant("other", "notes:/b", &["pay"])]);
    let approval = desk.get_approval(&paying(60), Approval::Once).await;
    _ = desk.world.grants.revoke(&parse("acme"), &parse("pay"), at(100));
    assert_eq!(desk.pay(&paying(60)).await, UNGRANTED);
    let misses = &desk.world.last("authorization.checked")["metadata"]["rejectedGrants"];
    assert_eq!(misses[0], json!({ "grantId": approval.id, "reason": "unsupported" }));
}

#[tokio::test]
async fn preparing_a_call_files_it_but_runs_and_charges_nothing() {
    let once = may_pay(json!({ "maxUses": 1 }));
    let desk = Desk::new([once.clone()]);
    let prepare = async |call| said(&desk.turn().await.prepare(parse("notes.pay"), call).await);
    assert_eq!(prepare(paying(10)).await, "ok");
    assert_eq!(desk.world.last("authorization.checked")["consumed"], false);
    assert_eq!(prepare(json!([])).await, "failed invalid_tool_arguments");

    assert_eq!(prepare(paying(60)).await, ASKS);
    desk.approve(Approval::Once).await;
    assert_eq!(prepare(paying(60)).await, "ok");
    assert_eq!(desk.world.spent(once.id.as_str()).await, 0);
    assert_eq!(desk.pay(&paying(60)).await, "ok");
}

#[tokio::test]
async fn a_call_that_is_cancelled_before_it_begins_gets_its_use_back() {
    let desk = Desk::new([may_pay(json!({ "maxUses": 1 }))]);
    let turn = desk.turn().await;
    let cancelled = turn.call_until(parse("notes.pay"), paying(10), async {}).await;
    assert_eq!(said(&cancelled.outcome), "failed interrupted");
    let left_alone = turn.call_until(parse("notes.pay"), paying(10), std::future::pending()).await;
    assert_eq!(said(&left_alone.outcome), "ok");
}
