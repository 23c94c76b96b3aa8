//! An agent client's settings, in JSON or TOML, with a token at each `§`.
#![no_main]

use fuzz::{TOKEN, with_tokens};
use serde_json::Value;
use sharedos_files::ClientSettings;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let file = with_tokens(text);
    check(".mcp.json", &file, |text| serde_json::from_str(text).ok());
    check(".codex/config.toml", &file, |text| toml::from_str(text).ok());
});

fn check(path: &str, file: &str, parse: fn(&str) -> Option<Value>) {
    let kind = ClientSettings::at(path.split('/')).unwrap();
    let shown = kind.without_secrets(file.as_bytes(), b"").unwrap_or_else(|| file.into());
    let shown = String::from_utf8(shown).unwrap();
    if shown.starts_with("SharedOS cannot parse") {
        return assert!(!shown.contains(TOKEN));
    }
    let again = kind.without_secrets(shown.as_bytes(), b"").unwrap_or_default();
    assert!(!again.starts_with(b"SharedOS cannot parse"), "{shown} is broken");
    if parse(file).is_some() {
        let settings = parse(&shown).unwrap_or_else(|| panic!("{shown} is broken"));
        assert!(!has_token(&settings), "{shown} has the token");
    }
}

/// Keys are not cleaned.
fn has_token(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(TOKEN),
        Value::Array(entries) => entries.iter().any(has_token),
        Value::Object(members) => members.values().any(has_token),
        _ => false,
    }
}
