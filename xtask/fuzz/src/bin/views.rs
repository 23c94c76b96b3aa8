//! Two views and a result, each on a line. A view that contains another discloses all that it does.
#![no_main]

use serde_json::Value;
use sharedos_ports::View;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [wide, narrow, result] = Vec::from_iter(text.splitn(3, '\n'))[..] else { return };
    let (Some(wide), Some(narrow)) = (fuzz::round_trip::<View>(wide), narrow.parse::<View>().ok())
    else {
        return;
    };
    assert!(wide.contains(&wide));
    let Ok(result) = serde_json::from_str::<Value>(result) else { return };
    let Some(disclosed) = wide.apply(result.clone()) else { return };
    assert_eq!(wide.apply(disclosed.clone()).as_ref(), Some(&disclosed));
    if wide.contains(&narrow) {
        assert_eq!(narrow.apply(disclosed), narrow.apply(result));
    }
});
