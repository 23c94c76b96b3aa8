//! JSON is read and hashed alike whichever features of `serde_json` a build has.

#![allow(clippy::unwrap_used)]

use serde_json::Value;
use sharedos_ports::json::{self, AmbiguousKey};
use sharedos_ports::{Digest, ToolResult};

const WRITTEN: &str = r#"{"z": [1.50, 1E3, -0, 100000000000000000000, 9007199254740993], "a": {"y": "\u00e9", "b": null}}"#;

#[test]
fn digests_keep_their_values() {
    let value: Value = WRITTEN.parse().unwrap();
    let tool = "work.refund".parse().unwrap();

    // {"a":{"b":null,"y":"é"},"z":[1.5,1000,0,100000000000000000000,9007199254740992]}
    let canonical = "4f506434d32aeaf0cdc8777d3f41e5046f03ff0b069d7c0c3f4e7281d8198ce3";
    assert_eq!(Digest::of_json(&value).unwrap().to_string(), canonical);

    // {"a":{"b":null,"y":"é"},"z":[1.5,1000.0,-0.0,1e+20,9007199254740993]}
    let exact = "fe76502c7b31c714191b42c1219ab673252d73292e5b0d404512b6f7bb7fd460";
    assert_eq!(Digest::of_exact_json(&value).unwrap().to_string(), exact);

    // The same, in an array after "work.refund".
    let call = "7fb08eff3255dbfc19e6955413c2ffbcfb74f1c8bbb4beaba23ee3fd17b9fa93";
    assert_eq!(Digest::of_call(Some(&tool), Some(&value)).unwrap().to_string(), call);
}

#[test]
fn a_key_is_repeated_only_within_its_own_object() {
    for sound in [
        r#"{"a": {"a": 1}, "b": [{"a": 1}, {"a": 2}], "A": "a"}"#,
        r#"{"a": "\", \"a\": {", "b\\": "}", "b": "$serde_json::private::Number"}"#,
    ] {
        assert_eq!(
            json::parse::<Value>(sound.as_bytes()).unwrap(),
            sound.parse::<Value>().unwrap()
        );
    }
    for repeated in [
        r#"{"a": 1, "a" : 1}"#,
        r#"{"a": {"b": "}"}, "\u0061": 2}"#,
        r#"[{"b": "\\", "a": [{}], "a": 2}]"#,
    ] {
        let found = json::check_keys(repeated.as_bytes());
        assert_eq!(found, Err(AmbiguousKey::Repeated("a".to_owned())));
        assert!(!json::parse::<Value>(repeated.as_bytes()).unwrap_err().is_syntax());
    }
}

#[test]
fn a_wide_integer_is_read_within_a_tagged_enum() {
    let result: Value = r#"{"callId": "1", "tool": "a.b", "completedAt": "2026-01-01T00:00:00Z",
        "status": "succeeded", "output": [123456789012345678901, 12.50]}"#
        .parse()
        .unwrap();
    let read: ToolResult = json::from_value(result.clone()).unwrap();
    assert_eq!(serde_json::to_value(read).unwrap(), result);
}

#[test]
fn only_whole_numbers_are_respelt() {
    let written = r#"[900.0, 9e2, -0.0, -9.00, {"a": [1.2345678901234568e18]}, 0.5, 1e20, "9.0"]"#;
    let mut value: Value = json::parse(written.as_bytes()).unwrap();
    json::respell_whole_numbers(&mut value);
    let plain = r#"[900, 900, 0, -9, {"a": [1234567890123456800]}, 0.5, 1e20, "9.0"]"#;
    assert_eq!(value, json::parse::<Value>(plain.as_bytes()).unwrap());
}
