//! A rule's pattern on the first line, and a resource on the second.
#![no_main]

use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::{
    Action, AllowedDecision, AuthorizationRequest, Extent, GrantId, HostCeiling,
    HostCeilingVerdict, Phase, ResourcePath, ResourceRef,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (pattern, resource) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(rules) = DenyRules::new([DenyRule::new("rule").resources([pattern])]) else { return };

    // Folders are really named `[id]`, so a pattern matches its own text.
    if let Ok(itself) = pattern.trim().parse() {
        assert!(refuses(&rules, &itself, Extent::Exact));
    }

    let Ok(parsed) = resource.parse() else { return };
    let is_refused = refuses(&rules, &parsed, Extent::Exact);
    let in_upper_case = resource.to_ascii_uppercase().parse().unwrap();
    assert_eq!(refuses(&rules, &in_upper_case, Extent::Exact), is_refused);
    if is_refused {
        if let Ok(below) = parsed.join("below") {
            assert!(refuses(&rules, &below, Extent::Exact));
        }
        for depth in 0..=parsed.path.len() {
            let path = ResourcePath::new(&parsed.path[..depth]).unwrap();
            assert!(refuses(&rules, &ResourceRef { path, ..parsed.clone() }, Extent::Subtree));
        }
    }
});

fn refuses(rules: &DenyRules, resource: &ResourceRef, extent: Extent) -> bool {
    let (read, phase) = (Action::literal("read"), Phase::Invocation { arguments: None });
    let mut request = AuthorizationRequest::new(resource, &read, phase);
    request.extent = extent;
    let allowed = AllowedDecision { matched_grant_id: GrantId::literal("grant") };
    let verdict = DenyCeiling.narrow(allowed, &request, &fuzz::context(), Some(rules)).unwrap();
    matches!(verdict, HostCeilingVerdict::Deny(_))
}
