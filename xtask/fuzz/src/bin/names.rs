//! Resources, addresses and names. Each has one spelling, and no path leaves its namespace's root.
#![no_main]

use std::path::{Component, Path};

use fuzz::round_trip;
use sharedos_ports::{Address, ReasonCode, ResourceRef, ToolName};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(resource) = round_trip::<ResourceRef>(text) {
        assert_eq!(resource.to_string(), text);
        for segment in resource.path.iter().map(|segment| segment.as_str()) {
            let components = Vec::from_iter(Path::new(segment).components());
            assert_eq!(components, [Component::Normal(segment.as_ref())]);
        }
        assert!(!text.contains(char::is_control));
    }
    if let Some(address) = round_trip::<Address>(text) {
        assert_eq!(address.to_string(), text);
    }
    if let Some(name) = round_trip::<ToolName>(text) {
        assert_eq!(name.as_str(), text.trim());
    }
    round_trip::<ReasonCode>(text);
});
