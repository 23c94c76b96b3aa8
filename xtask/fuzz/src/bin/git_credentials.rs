//! Git's settings, with a token at each `§`.
#![no_main]

use fuzz::{TOKEN, with_tokens};
use gix_config::parse::Events;
use sharedos_files::{has_git_credentials, without_git_credentials};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let config = with_tokens(text).into_bytes();
    let shown = without_git_credentials(&config).unwrap_or_else(|| config.clone());
    let printed = String::from_utf8_lossy(&shown);
    assert!(!printed.contains(TOKEN), "{printed} has the token");

    let parses = |text| Events::from_bytes(text, None).is_ok();
    assert_eq!(parses(&shown), parses(&config), "{printed}");
    assert!(!text.contains('§') || has_git_credentials(&config));
    // What is left of a malformed URL can read as a further login or query.
    if parses(&config) && !printed.contains(['@', '?']) {
        assert_eq!(without_git_credentials(&shown), None, "{printed}");
    }
});
