//! What a view makes of a result that is an array.

#![allow(clippy::unwrap_used)]

use serde_json::json;
use sharedos_ports::View;

#[test]
fn a_view_applies_to_an_array_of_objects_and_to_no_other() {
    let view: View = "name".parse().unwrap();
    let record = json!({ "name": "Bo", "card": 1 });
    assert_eq!(view.apply(json!([record])), Some(json!([{ "name": "Bo" }])));
    assert_eq!(view.apply(json!([record, "a card"])), None);
}
