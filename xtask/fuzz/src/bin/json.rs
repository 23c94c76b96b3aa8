//! The scanners that read JSON ahead of the parser agree with it, and so does the exact hash.
#![no_main]

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use sharedos_ports::{Amount, Digest, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = json::parse::<Value>(text.as_bytes());
    let weight = json::weigh(text.as_bytes(), usize::MAX);
    let Ok(value) = serde_json::from_str::<Value>(text) else {
        return assert!(parsed.is_err());
    };
    assert_eq!(parsed.is_err(), has_ambiguous_key(text));
    if parsed.is_err() {
        return;
    }

    assert!(weight.is_ok() && json::is_shallow(&value));
    if let Some(too_few) = values_within(&value).checked_sub(1) {
        assert!(json::weigh(text.as_bytes(), too_few).is_err());
    }

    let hash = |value| Digest::of_exact_json(value).unwrap();
    let mut rewritten: Value = serde_json::from_str(&format!("{value:#}")).unwrap();
    rewritten.sort_all_objects();
    assert_eq!(hash(&rewritten), hash(&value));
    // An approval of one call never covers a call for another amount.
    if let Some([first, second]) = value.as_array().map(Vec::as_slice)
        && hash(first) == hash(second)
    {
        assert_eq!(Amount::of_argument(first), Amount::of_argument(second));
    }
});

fn values_within(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| 1 + values_within(item)).sum(),
        Value::Object(object) => object.values().map(|item| 1 + values_within(item)).sum(),
        _ => 0,
    }
}

/// What `json::check_keys` finds, worked out with the parser.
fn has_ambiguous_key(text: &str) -> bool {
    let text = text.trim_ascii_start();
    let found = match text.chars().next() {
        Some('{') => serde_json::Deserializer::from_str(text).deserialize_map(AmbiguousKeys),
        Some('[') => serde_json::from_str::<Vec<&RawValue>>(text)
            .map(|items| items.iter().any(|item| has_ambiguous_key(item.get()))),
        _ => Ok(false),
    };
    // The text is JSON, so only a reserved key makes the parser fail.
    found.unwrap_or(true)
}

struct AmbiguousKeys;

impl<'de> Visitor<'de> for AmbiguousKeys {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<bool, A::Error> {
        let mut keys = HashSet::new();
        let mut found = false;
        while let Some((key, value)) = object.next_entry::<String, &RawValue>()? {
            let is_reserved = key.starts_with("$serde_json::private::");
            found |= is_reserved || !keys.insert(key) || has_ambiguous_key(value.get());
        }
        Ok(found)
    }
}
