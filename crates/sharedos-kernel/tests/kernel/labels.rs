//! Labels: what raises one, whose it is, and that nothing is released before it is durable.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};

use crate::flow::*;
use crate::world::*;

const UNAVAILABLE: &str = "denied label_store_unavailable";

fn bo() -> AccessContext {
    AccessContext { actor: parse("agent:bo"), ..context() }
}

fn flow() -> Flow {
    let notes = grant("notes", "notes:/", &["read"]);
    Flow::new([
        altered!(notes.clone(), id = parse("bo"), subject = bo().actor),
        altered!(notes.clone(), id = parse("abroad"), namespace_id = parse("other")),
        notes,
        grant("run", "sharedos.execution:/", &["invoke"]),
        grant("send", "sharedos.messaging:/", &["send"]),
    ])
}

/// Stands for any call that takes data out.
async fn mail(turn: &Turn) -> String {
    read(turn, "out").await
}

#[tokio::test]
async fn a_label_is_raised_by_whatever_shows_labelled_data() {
    for (note, script, ending, mailing) in [
        ("home", "", "ok", "ok"),
        ("web", "", "ok", REFUSED),
        ("home", "fail", "failed broke", "ok"),
        ("web", "fail", "failed broke", REFUSED),
        ("", "search", "ok", "ok"),
        ("", "search found", "ok", REFUSED),
        ("", "allows", "ok", REFUSED),
        ("", "allows fail", "failed broke", REFUSED),
        ("web", "clear", "ok", REFUSED),
    ] {
        let flow = flow();
        let turn = flow.turn().await;
        assert_eq!(said(&act(&turn, &[note], script).await), ending);
        let on_record = flow.world.last("tool.invoked")["metadata"]["labels"].clone();
        assert_eq!(on_record == json!(["untrusted"]), mailing == REFUSED);
        assert_eq!(mail(&turn).await, mailing, "{note}: {script}");
        assert_eq!(mail(&flow.turn().await).await, mailing);
    }
}

#[tokio::test]
async fn a_refused_call_or_a_question_raises_nothing() {
    let flow = Flow::new([grant("notes", "notes:/web/a", &["read"])]);
    let turn = flow.turn().await;
    assert_eq!(read(&turn, "web/b").await, "denied no_matching_grant");
    assert!(turn.authorize(needs("notes:/web/a", "read")).await.is_allowed());
    assert!(!flow.is_labelled(&context()));
    assert_eq!(read(&turn, "web/a").await, "ok");
    assert!(flow.is_labelled(&context()));
}

#[tokio::test(start_paused = true)]
async fn progress_waits_for_the_label_and_then_flows_again() {
    for (note, script, is_writable, labelled_at_each_report) in [
        ("", "report wait report", true, &[false, false][..]),
        ("web", "report", true, &[true]),
        ("", "report allows report wait report", true, &[false, true]),
        ("", "report allows report wait report", false, &[false]),
    ] {
        let flow = Flow { delay: Duration::from_secs(1), ..flow() };
        if !is_writable {
            flow.world.break_port("raise", Fault::Errs);
        }
        let heard = Arc::new(Mutex::new(Vec::new()));
        let (ear, store) = (Arc::clone(&heard), flow.clone());
        let listener = move |_| ear.lock().push(store.is_labelled(&context()));
        let arguments = json!({ "notes": [note], "script": script });
        let result =
            flow.turn().await.call_with_progress(parse("notes.do"), arguments, listener).await;
        assert_eq!(said(&result.outcome) == "ok", is_writable);
        assert_eq!(*heard.lock(), labelled_at_each_report, "{script}");
    }
}

#[tokio::test]
async fn a_replayed_result_labels_the_session_that_gets_it() {
    for (script, mailing) in [("search", "ok"), ("allows", REFUSED), ("allows fail", REFUSED)] {
        let (flow, first) = (flow(), context());
        let second = AccessContext { session: parse("second"), ..first.clone() };
        let result = act_as(&flow.kernel().open_turn(first).await, "1", script).await;
        let turn = flow.kernel().open_turn(second).await;
        assert_eq!(act_as(&turn, "1", script).await, result);
        assert_eq!(flow.world.entered("effect"), 1);
        assert_eq!(mail(&turn).await, mailing);
    }
}

#[tokio::test]
async fn a_message_carries_its_senders_labels_whatever_it_claims() {
    for (note, mailing) in [("home", "ok"), ("web", REFUSED)] {
        let flow = flow();
        let turn = flow.turn().await;
        assert_eq!(read(&turn, note).await, "ok");
        let message = crate::messages::message(&turn, "agent:bo", json!("hello"));
        let message = altered!(message, labels = Some(Vec::new()));
        assert_eq!(crate::messages::send(&turn, message).await, "ok");

        let receiver = flow.kernel().open_turn(bo()).await;
        assert_eq!(mail(&receiver).await, "ok");
        assert_eq!(said(&act(&receiver, &["home"], "inbox").await), "ok");
        assert_eq!(mail(&receiver).await, mailing);
    }
}

#[tokio::test]
async fn an_execution_takes_the_labels_of_its_message_before_it_runs() {
    for (senders_note, stamped, outcome) in
        [("home", false, "succeeded"), ("web", false, "denied"), ("home", true, "denied")]
    {
        let (flow, context) = (flow(), context());
        assert_eq!(read(&flow.kernel().open_turn(bo()).await, senders_note).await, "ok");
        let mut request = task(&context, "out");
        request.message.labels = stamped.then(|| vec![parse("untrusted")]);
        let result = json!(flow.kernel().execute(context, request, Agent).await);
        assert_eq!(result["metadata"]["operations"][1]["outcome"], outcome);
    }
}

#[tokio::test]
async fn an_execution_labels_its_sender_however_it_ends_and_when_it_is_replayed() {
    for (script, is_labelled) in [("home", false), ("web", true), ("web fail", true)] {
        let (flow, context) = (flow(), context());
        let request = task(&context, script);
        for _ in 0..2 {
            drop(flow.kernel().execute(context.clone(), request.clone(), Agent).await);
            assert_eq!(flow.is_labelled(&bo()), is_labelled, "{script}");
            flow.labels.clear(&bo());
            flow.labels.clear(&context);
        }
        assert_eq!(flow.world.entered("effect"), 1);
    }
}

#[tokio::test]
async fn an_actor_that_writes_its_own_request_labels_no_sender() {
    let (flow, context) = (flow(), context());
    let request = altered!(task(&context, "web"), is_from_the_actor = true);
    drop(flow.kernel().execute(context.clone(), request, Agent).await);
    assert!(flow.is_labelled(&context) && !flow.is_labelled(&bo()));
}

#[tokio::test]
async fn an_execution_whose_sender_cannot_be_labelled_tells_nothing() {
    for (raises_that_work, tells) in [(2, true), (1, false)] {
        let (flow, context) = (flow(), context());
        flow.world.break_after("raise", Fault::Errs, raises_that_work);
        let request = task(&context, "web");
        let result = json!(flow.kernel().execute(context, request, Agent).await);
        assert_eq!(result.to_string().contains(SECRET), tells, "{result}");
    }
}

#[tokio::test]
async fn a_label_belongs_to_one_tenant_actor_and_session() {
    let flow = flow();
    assert_eq!(read(&flow.turn().await, "web").await, "ok");
    for (context, mailing) in [
        (AccessContext { purpose: parse("other"), ..context() }, REFUSED),
        (AccessContext { session: parse("other"), ..context() }, "ok"),
        (AccessContext { namespace_id: parse("other"), ..context() }, "ok"),
        (bo(), "ok"),
    ] {
        assert_eq!(mail(&flow.kernel().open_turn(context).await).await, mailing);
    }
}

#[tokio::test]
async fn a_held_label_is_not_written_again_unless_it_is_cleared_meanwhile() {
    let flow = flow();
    let turn = flow.turn().await;
    for (script, raises) in [("", 1), ("allows", 1), ("clear", 2)] {
        assert_eq!(said(&act(&turn, &["web"], script).await), "ok");
        assert_eq!(flow.world.entered("raise"), raises);
        assert!(flow.is_labelled(&context()));
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_store_nothing_is_run_or_released() {
    for fault in OUTAGES {
        for (port, note, script, ending, effects) in [
            ("labels", "home", "", UNAVAILABLE, 0),
            ("raise", "home", "", "ok", 1),
            ("raise", "web", "", UNAVAILABLE, 0),
            ("raise", "", "allows", "failed label_store_unavailable", 1),
            ("raise", "", "allows fail", "failed label_store_unavailable", 1),
        ] {
            let flow = flow();
            flow.world.break_port(port, fault);
            let outcome = act(&flow.turn().await, &[note], script).await;
            assert_eq!(said(&outcome), ending);
            assert_eq!(flow.world.entered("effect"), effects);
            assert_eq!(json!(outcome).to_string().contains(SECRET), ending == "ok");
        }
    }
}

#[tokio::test]
async fn labels_need_a_store_and_other_rules_never_touch_it() {
    let flow = flow();
    let turn = flow.world.open(flow.builder().policy(rules(), DenyCeiling)).await;
    assert!(read(&turn, "home").await.starts_with("denied"));
    assert!(flow.world.last_report().contains("label_store"));

    let plain = DenyRules::new([DenyRule::new("frozen").resources(["notes:/frozen"])]).unwrap();
    let builder = flow.builder().policy(plain, DenyCeiling).label_store(flow.clone());
    let (kernel, context) = (builder.build().unwrap(), context());
    assert_eq!(said(&act(&kernel.open_turn(context.clone()).await, &[""], "allows").await), "ok");
    let result = kernel.execute(context.clone(), task(&context, "web"), Agent).await;
    assert_eq!(json!(result)["status"], "succeeded");
    assert_eq!(flow.world.entered("labels") + flow.world.entered("raise"), 0);
}

/// Each task reads, and at once mails what it read. One in four reads a clean note.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn in_a_race_nothing_that_was_read_is_sent() {
    let flow = Flow { delay: Duration::from_millis(3), ..flow() };
    let kernel = Arc::new(flow.kernel());
    for round in 0..20 {
        let context = AccessContext { session: parse(&format!("s{round}")), ..context() };
        let long_turn = kernel.open_turn(context.clone()).await;
        assert_eq!(mail(&long_turn).await, "ok");

        let tasks = (0..16).map(|number| {
            let (kernel, long_turn) = (Arc::clone(&kernel), long_turn.clone());
            tokio::spawn(async move {
                let turn = async || match round % 2 {
                    0 => long_turn.clone(),
                    _ => kernel.open_turn(long_turn.context().clone()).await,
                };
                let (note, script) =
                    [("home", ""), ("web", ""), ("", "allows"), ("", "found fail")][number % 4];
                let result = json!(act(&turn().await, &[note], script).await);
                assert!(result.to_string().contains(SECRET));
                let arguments = json!({ "notes": ["out"], "script": "", "body": result });
                let sent = turn().await.call(parse("notes.do"), arguments).await.outcome;
                assert!(note == "home" || said(&sent) == REFUSED);
            })
        });
        join_all(tasks).await.into_iter().for_each(Result::unwrap);
    }
}
