use serde_json::{Value, json};

use super::*;

fn refusal(key: &str, value: Value) -> Option<String> {
    let bad = serde_json::from_value(json!({ "name": "bad", key: value })).unwrap();
    let error = DenyRules::new([rule().actions(["read"]), bad]).unwrap_err();
    assert_eq!((error.index, error.key), (1, key), "{error}");
    error.value
}

#[test]
fn an_entry_that_would_match_nothing_is_pointed_at() {
    let paths = [
        "a/../b",
        "a\\b",
        "[a",
        "[z-a]",
        "[[:digit:]]",
        "{a,b",
        "a}",
        "{a/b,c}",
        "{a,{b,c}}",
        "{a, b}",
        "{a ,b}",
        "**.pem",
        " a",
        "a /b",
        "a, files:/b",
    ];
    let others = [
        ("resources", ""),
        ("resources", ".env"),
        ("resources", "files:a"),
        ("resources", "*:/a"),
        ("resources", "!files:/a"),
        ("resources", "@secret"),
        ("except_resources", "@secrets"),
        ("except_resources", "files:/**/.env.example/.."),
        ("except_actors", "agent:*"),
        ("actors", "scout"),
        ("actors", "agent:*"),
        ("actors", "agent:a, agent:b"),
        ("tools", "files.*"),
        ("except_tools", " "),
        ("namespaces", "a,b"),
        ("actions", "@write"),
        ("actions", "snapshot:*"),
    ];
    let paths = paths.map(|path| ("resources", format!("files:/{path}")));
    for (key, entry) in paths.into_iter().chain(others.map(|(key, text)| (key, text.into()))) {
        assert_eq!(refusal(key, json!([entry])), Some(entry));
    }
}

#[test]
fn an_empty_list_is_refused() {
    for key in ["actors", "tools", "namespaces", "resources", "actions"] {
        assert_eq!(refusal(key, json!([])), None);
    }
}

#[test]
fn a_schema_must_check_something_by_itself() {
    let file = format!("file://{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    for schema in [
        json!(true),
        json!({}),
        json!({ "title": "t" }),
        json!({ "type": "text" }),
        json!({ "pattern": "(" }),
        json!({ "format": "e-mail" }),
        json!({ "$ref": "#/nowhere" }),
        json!({ "$ref": file }),
    ] {
        assert_eq!(refusal("unless_arguments", schema), None);
    }
    let misspelt = json!({ "properties": { "to": { "patern": "a" } } });
    let error = DenyRules::new([rule().unless_arguments(misspelt)]).unwrap_err();
    assert!(error.to_string().contains("\"patern\" is not a JSON Schema keyword"), "{error}");
}

#[test]
fn a_rule_needs_its_own_name_and_conditions_that_can_hold() {
    let named = |name| DenyRule::new(name).actions(["read"]);
    for (bad, key) in [
        (named("rule "), "name"),
        (named(""), "name"),
        (DenyRule::new("bare"), "name"),
        (named("b").tools(["t"]).except_tools(["t"]), "except_tools"),
        (named("b").actors(["agent:a"]).except_actors(["agent:a "]), "except_actors"),
        (named("b").resources(["files:/a"]).except_resources(["files:/a"]), "except_resources"),
    ] {
        let error = DenyRules::new([named("rule"), bad]).unwrap_err();
        assert_eq!((error.index, error.key), (1, key), "{error}");
    }
}

#[test]
fn json_round_trips_and_unknown_keys_are_refused() {
    let written = json!({ "name": "rule", "except_tools": ["t"] });
    let read: DenyRule = serde_json::from_value(written.clone()).unwrap();
    assert_eq!((&read, json!(read)), (&rule().except_tools(["t"]), written));
    assert!(serde_json::from_value::<DenyRule>(json!({ "name": "a", "tool": ["t"] })).is_err());
}

#[tokio::test]
async fn the_version_follows_the_rules() {
    let version = async |rule| compile(rule).load(&context("agent:a")).await.unwrap().version;
    let first = version(rule().tools(["t"])).await;
    assert_eq!(first, version(rule().tools(["t"])).await);
    assert_ne!(first, version(rule().except_tools(["t"])).await);
}
