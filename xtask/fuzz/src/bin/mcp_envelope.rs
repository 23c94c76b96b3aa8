//! A JSON-RPC message is read as a full parse reads it, and repairing a sound one changes nothing.
#![no_main]

#[allow(dead_code, unexpected_cfgs)]
#[path = "../../../../crates/sharedos-mcp/src/wire/message.rs"]
mod message;
#[path = "../../../../crates/sharedos-mcp/src/wire/repair.rs"]
mod repair;

use serde_json::Value;
use sharedos_ports::json;

use self::message::{Message, answer, salvaged_id};
use self::repair::repaired;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mended = repaired(bytes.to_vec());
    assert!(!str::from_utf8(&mended).unwrap().contains(['\n', '\r']), "it fits on one line");
    assert_eq!(repaired(mended.clone()), mended);

    let whole = json::parse::<Value>(bytes).ok();
    if whole.is_some() {
        assert_eq!(json::parse(&mended).ok(), whole);
    }

    match (Message::parse(bytes), whole) {
        (Ok(Message::Request { id, method, params }), Some(whole)) => {
            assert_eq!((&whole["id"], whole["method"].as_str()), (&id, Some(&*method)));
            let params = params.map(|params| serde_json::from_str(params.get()).unwrap());
            assert_eq!(whole["params"], params.unwrap_or(Value::Null));
            assert_eq!(salvaged_id(bytes), Some(id));
        }
        (Ok(Message::Notification { method, .. }), Some(whole)) => {
            assert_eq!((&whole["id"], whole["method"].as_str()), (&Value::Null, Some(&*method)));
        }
        (Ok(Message::Answer { id, outcome }), Some(whole)) => {
            assert_eq!((&whole["id"], outcome.is_ok()), (&id, whole["error"].is_null()));
        }
        (Ok(_), None) => {}
        // Whatever was sent, the refusal is a message that a peer can read.
        (Err(error), _) => {
            let id = salvaged_id(bytes).unwrap_or_default();
            let refusal = answer(&id, Err::<Value, _>(error));
            assert!(!refusal.contains('\n'));
            let read = Message::parse(refusal.as_bytes());
            assert!(matches!(read, Ok(Message::Answer { id: it, outcome: Err(_) }) if it == id));
        }
    }
});
