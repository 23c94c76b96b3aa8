//! What the wire types accept and refuse.

#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use serde_json::{Value, json};
use sharedos_ports::*;

fn grant() -> Value {
    json!({
        "id": "g", "namespaceId": "acme", "issuedAt": "2026-06-01T17:30:00.000+05:30",
        "subject": { "kind": "agent", "agentId": "scout" },
        "issuer": { "kind": "human", "userId": "ana" },
        "capabilities": [{
            "resource": { "namespace": "files", "path": ["docs"] },
            "actions": ["read"], "scope": "exact",
        }],
        "constraints": { "maxUses": 1, "expiresAt": "2027-01-01T00:00:00Z" },
    })
}

fn refusal<T: serde::de::DeserializeOwned + std::fmt::Debug>(text: impl ToString) -> String {
    json::parse::<T>(text.to_string().as_bytes()).unwrap_err().to_string()
}

#[test]
fn a_grant_is_read_with_its_times_as_instants() {
    let parsed: CapabilityGrant = json::parse(grant().to_string().as_bytes()).unwrap();
    assert_eq!(parsed.issued_at.to_string(), "2026-06-01T12:00:00Z");
    assert_eq!(parsed.capabilities, [Capability::exact("files:/docs", ["read"]).unwrap()]);
}

#[test]
fn a_bad_field_is_named() {
    for (pointer, value, field) in [
        ("/constraints", json!({ "expires": 1 }), "constraints.expires"),
        ("/constraints/maxUses", json!(0), "constraints.maxUses"),
        ("/constraints/maxUses", json!(null), "constraints.maxUses"),
        ("/constraints/expiresAt", json!(null), "constraints.expiresAt"),
        ("/subject", json!({ "kind": "agent", "userId": "scout" }), "userId"),
        ("/capabilities/0/resource/path", json!(["docs", ".."]), "resource.path[1]"),
        ("/capabilities/0/resource/path", json!(vec!["a"; 65]), "64 segments"),
        ("/capabilities/0/actions/0", json!("read "), "capabilities[0].actions[0]"),
    ] {
        let mut grant = grant();
        *grant.pointer_mut(pointer).unwrap() = value;
        let error = refusal::<CapabilityGrant>(grant);
        assert!(error.contains(field), "{error}");
    }
}

#[test]
fn repeated_keys_are_refused() {
    let twice = |key: &str| grant().to_string().replace(key, &format!("{key}\"x\",{key}"));
    assert!(refusal::<CapabilityGrant>(twice("\"id\":")).contains("duplicate field `id`"));
    assert!(
        refusal::<CapabilityGrant>(twice("\"agentId\":")).contains("duplicate field `agentId`")
    );
}

#[test]
fn a_context_cannot_carry_grants() {
    let who: Address = "agent:scout".parse().unwrap();
    let context =
        AccessContext::new(NamespaceId::literal("n"), who.clone(), who, Purpose::literal("p"));
    let mut wire = json!(context);
    assert_eq!(json::parse::<AccessContext>(wire.to_string().as_bytes()).unwrap(), context);
    wire["grants"] = json!([grant()]);
    assert!(refusal::<AccessContext>(wire).contains("unknown field `grants`"));
}

#[test]
fn times_are_rfc_3339_with_an_offset() {
    for good in ["2026-06-01T12:00:00Z", "2026-06-01t12:00:00.5z", "2026-06-01T04:00:00-08:00"] {
        assert!(good.parse::<Timestamp>().is_ok(), "{good}");
    }
    for bad in
        ["2026-06-01", "2026-06-01T12:00:00", "2026-06-01T12:00Z", "2026-02-30T00:00:00Z", ""]
    {
        assert!(bad.parse::<Timestamp>().is_err(), "{bad}");
    }
}

#[test]
fn text_forms_are_exact() {
    for good in ["files:/", "files:/docs/a b.md", "files:/%2e%2e", "a.b:/*", "files:/ x:/y"] {
        assert_eq!(good.parse::<ResourceRef>().unwrap().to_string(), good);
    }
    for bad in ["files", ":/", "files://", "files:/a/", "files:/a/../b", "files:/a\\b", "files:/\n"]
    {
        assert!(bad.parse::<ResourceRef>().is_err(), "{bad}");
    }
    assert_eq!("group:a:b".parse::<Address>().unwrap().id().as_str(), "a:b");
    for bad in ["scout", "Agent:scout", "agent:", "agent: scout"] {
        assert!(bad.parse::<Address>().is_err(), "{bad}");
    }
}

#[test]
fn names_are_limited_in_characters_and_segments_in_bytes() {
    assert!(Id::new("é".repeat(256)).is_ok() && Id::new("e".repeat(257)).is_err());
    assert!(Segment::new("é".repeat(512)).is_ok() && Segment::new("é".repeat(513)).is_err());
}

#[test]
fn an_error_shows_bad_text_escaped_and_short() {
    let error = Id::new(format!("\u{1b}[2J{}", "x".repeat(10_000))).unwrap_err().to_string();
    assert!(error.len() < 200 && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn a_decision_cannot_be_half_an_allow() {
    let allow = json!({ "allowed": true, "reasonCode": "allowed", "matchedGrantId": "g" });
    assert!(serde_json::from_value::<AuthorizationDecision>(allow.clone()).unwrap().is_allowed());
    for (key, value) in [("allowed", json!(false)), ("reasonCode", json!("no_matching_grant"))] {
        let mut torn = allow.clone();
        torn[key] = value;
        assert!(refusal::<AuthorizationDecision>(torn).contains("only an allow"));
    }
}
