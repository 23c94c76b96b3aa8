//! Values that stand where a secret would, and are none.

const SHORTEST_SECRET: usize = 4;

/// How a reference, a template, a path or an encrypted value begins.
const BEGINNINGS: [&str; 14] =
    ["${", "$(", "{", "<", "[", "%(", "#{", "`", "./", "../", "~/", "ENC[", "encrypted:", "!vault"];

/// A value that has one of these anywhere was made up.
const MARKS: [&str; 8] =
    ["example", "changeme", "placeholder", "redacted", "xxxx", "***", "...", "12345678"];

/// So was one that has one of these as a word.
const TELLING_WORDS: &str = "your my change replace insert enter here todo dummy fake sample \
    test testing insecure xxx";

/// And one that has no other words than these.
const PLAIN_WORDS: &str = "password passwd pass secret token key api auth access app jwt db user \
    username admin root guest postgres mysql redis minioadmin dev development local default some \
    a the not foo bar baz true false null none nil undefined required optional string";

pub(super) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let words = || lower.split(['_', '-', '.', ' ', '!']).filter(|word| !word.is_empty());
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    value.len() < SHORTEST_SECRET
        || is_reference(value)
        || MARKS.iter().any(|mark| lower.contains(mark))
        || words().any(|word| is_among(TELLING_WORDS, word))
        || words().all(|word| is_among(PLAIN_WORDS, word))
        || value.chars().all(|c| value.starts_with(c))
}

fn is_reference(value: &str) -> bool {
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_variable = value.starts_with(['$', '%']) && is_name(value.trim_matches(['$', '%']));
    // Base64 can begin with a slash too, but then has capitals.
    let is_path = value.starts_with('/') && !value.contains(char::is_uppercase);
    is_variable
        || is_path
        || value.contains("://")
        || BEGINNINGS.iter().any(|it| value.starts_with(it))
}
