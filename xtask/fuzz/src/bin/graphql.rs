//! A GraphQL document. No field is mutated but those that are reported.
#![no_main]

#[path = "../../../../crates/sharedos-sandbox/src/linux/net/graphql.rs"]
mod graphql;

use serde_json::json;

use self::graphql::mutated_fields;

libfuzzer_sys::fuzz_target!(|query: &str| {
    mutated_fields(query.as_bytes());
    let body = json!({ "query": query }).to_string();
    let Some(reported) = mutated_fields(body.as_bytes()) else { return };

    let tokens = tokens_by_the_standard(query);
    let (mut braces, mut parentheses, mut definition) = (0, 0, None);
    for (index, token) in tokens.iter().copied().enumerate() {
        let kind = *definition.get_or_insert(token);
        match token {
            "(" => parentheses += 1,
            ")" => parentheses -= 1,
            _ if parentheses > 0 => {}
            "{" => braces += 1,
            "}" if braces == 1 => (braces, definition) = (0, None),
            "}" => braces -= 1,
            _ if kind == "mutation" && braces == 1 && token.starts_with(is_of_a_name) => {
                let (is_directive, is_alias) = (tokens[index - 1] == "@", tokens[index + 1] == ":");
                assert!(is_directive || is_alias || reported.contains(token), "{token} is hidden");
            }
            _ => {}
        }
    }
});

fn tokens_by_the_standard(mut rest: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '#' => rest.find(['\r', '\n']),
            '"' if rest.starts_with(r#"""""#) => length_of_string(rest, r#"""""#, &[r#"\""""#]),
            '"' => length_of_string(rest, "\"", &[r"\\", r#"\""#]),
            _ if is_of_a_name(first) => rest.find(|letter| !is_of_a_name(letter)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        if !"#, \t\r\n\u{feff}".contains(first) {
            tokens.push(token);
        }
    }
    tokens
}

fn length_of_string(text: &str, quotes: &str, escapes: &[&str]) -> Option<usize> {
    let mut at = quotes.len();
    while !text.as_bytes().get(at..)?.starts_with(quotes.as_bytes()) {
        let escape = escapes.iter().find(|it| text.as_bytes()[at..].starts_with(it.as_bytes()));
        at += escape.map_or(1, |it| it.len());
    }
    Some(at + quotes.len())
}

fn is_of_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
