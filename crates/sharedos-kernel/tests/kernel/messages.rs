use crate::world::*;

fn world() -> World {
    World::new([with(
        grant("g", "sharedos.messaging:/agent/bo", &["send"]),
        json!({ "maxUses": 9 }),
    )])
}

pub(crate) fn message(turn: &Turn, to: &str, payload: Value) -> MessageEnvelope {
    MessageEnvelope::new(turn.context(), parse(to), payload)
}

pub(crate) async fn send(turn: &Turn, message: MessageEnvelope) -> String {
    match turn.send_message(message).await.status {
        Delivery::Accepted | Delivery::Delivered => "ok".to_owned(),
        Delivery::Denied { error } => format!("denied {}", error.code),
        Delivery::Failed { error } => format!("failed {}", error.code),
    }
}

#[tokio::test]
async fn both_ways_of_sending_end_alike() {
    for (to, payload, expected) in [
        ("agent:bo", SECRET, "ok"),
        ("human:bo", SECRET, "denied no_matching_grant"),
        ("agent:bo", "frozen", "denied host_policy_denied"),
        ("agent:bo", "closed", "denied route_closed"),
        ("agent:bo", "lost", "failed invalid_message_receipt"),
    ] {
        let world = world();
        let frozen = json!({ "recipient": parse::<Address>("agent:bo"), "payload": "frozen" });
        let ceiling = refusing(move |request| request.arguments() == Some(&frozen));
        let turn = world.open(world.complete().host_ceiling(ceiling)).await;
        assert_eq!(send(&turn, message(&turn, to, json!(payload))).await, expected);
        for recipient in [json!(to), json!(parse::<Address>(to))] {
            let arguments = json!({ "recipient": recipient, "payload": payload });
            assert_eq!(said(&turn.call(parse("messages.send"), arguments).await.outcome), expected);
        }
        let sent: Vec<_> =
            world.events().into_iter().filter(|e| e.kind.name() == "message.sent").collect();
        assert!(
            sent.len() == 3
                && sent.iter().all(|e| e.receiver == Some(parse(to)) && e.message_id.is_some())
        );
        assert!(!json!(world.events()).to_string().contains(SECRET));
    }
}

#[tokio::test]
async fn a_message_cannot_claim_another_context_or_path() {
    let world = world();
    let turn = world.open(world.complete()).await;
    let honest = message(&turn, "agent:bo", json!(1));
    for forged in [
        altered!(honest.clone(), sender = parse("human:ana")),
        altered!(honest.clone(), purpose = parse("other")),
        altered!(honest.clone(), trace_id = parse("other")),
    ] {
        assert_eq!(send(&turn, forged).await, "denied message_context_mismatch");
    }
    assert_eq!(send(&turn, message(&turn, "agent:bo/x", json!(1))).await, "denied invalid_request");
    assert_eq!((world.entered("transport"), send(&turn, honest).await), (0, "ok".into()));
}

#[tokio::test]
async fn a_missing_transport_costs_no_use_and_a_broken_one_tells_only_the_host() {
    let world = world();
    let turn = world.turn().await;
    assert_eq!(
        send(&turn, message(&turn, "agent:bo", json!(1))).await,
        "failed message_transport_not_configured"
    );
    assert_eq!(send(&turn, message(&turn, "agent:cy", json!(1))).await, "denied no_matching_grant");
    assert_eq!((listed(&turn).await, world.spent("g").await), (Ok(vec![]), 0));

    let turn = world.open(world.complete()).await;
    world.break_port("transport", Fault::Panics);
    assert_eq!(
        send(&turn, message(&turn, "agent:bo", json!(1))).await,
        "failed message_delivery_failed"
    );
    assert_eq!(world.reported(), [ProviderKind::Transport]);
}
