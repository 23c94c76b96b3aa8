//! A command line with a token at each `§`, and a URL's password. Neither is shown.
#![no_main]

use fuzz::{TOKEN, with_tokens};
use sharedos_files::{command_without_secrets, without_url_credentials};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let shown = command_without_secrets(&with_tokens(text));
    assert!(!shown.contains(TOKEN), "{shown} has the token");

    // A secret cannot be made to take a further command off the record.
    let operators = |line: &str| String::from_iter(line.matches(|it| ";&|()<>`$\\\n".contains(it)));
    assert_eq!(operators(&command_without_secrets(text)), operators(text));

    let cleaned = without_url_credentials(text);
    assert!(text.contains("://") || cleaned == text);
    let spaces = |text: &str| String::from_iter(text.matches(char::is_whitespace));
    assert_eq!(spaces(&cleaned), spaces(text));

    // After a `?`, or an `@` and then a slash, the rest is as well read as a query or a path.
    let is_ambiguous =
        text.contains('?') || text.split_once('@').is_some_and(|it| it.1.contains('/'));
    if !is_ambiguous && !text.contains(char::is_whitespace) && !text.contains("://") {
        let url = format!("https://ana:hunter2{text}hunter2@example.com/app");
        assert_eq!(without_url_credentials(&url), "https://ana@example.com/app");
    }
});
