//! Secrets among the words of a command line.

use super::content::is_for_a_secret;
use super::tokens::tokens;
use super::urls;

/// A run of letters and digits that is this long is no word.
const SHORTEST_RANDOM_RUN: usize = 16;

/// Whether a program's `argument` may be a secret or hold one, given the argument `before` it. In
/// doubt, it does.
///
/// ```
/// use sharedos_files::is_secret_argument;
///
/// assert!(is_secret_argument("--api-key", "swordfish"));
/// assert!(!is_secret_argument("--max-tokens", "4096"));
/// ```
pub fn is_secret_argument(before: &str, argument: &str) -> bool {
    let address = argument.split_once("://").map_or(argument, |(_, rest)| rest);
    let user = address.split('/').next().and_then(|authority| authority.rsplit_once('@'));
    let has_password = user.is_some_and(|(user, _)| user.contains(':') && !user.ends_with(':'));

    let literal = without_references(argument);
    let kinds = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    let is_mixed =
        !literal.contains('/') && kinds.iter().all(|is| literal.chars().any(|it| is(&it)));
    has_password
        || is_mixed
        || is_random(&literal)
        || with_secrets_as(before, argument, "") != argument
}

/// Whether it has a UUID, or a word of letters and digits that nobody would say.
pub(super) fn is_random(text: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= SHORTEST_RANDOM_RUN && run.contains(|letter: char| letter.is_ascii_digit())
    };
    let mut runs = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut hex_runs = text.split(|letter: char| !letter.is_ascii_hexdigit() && letter != '-');
    runs.any(is_random) || hex_runs.any(|run| run.len() >= 32)
}

/// `line` with `mark` for each word that is plainly a secret: by its form, or by the name before it.
pub(super) fn with_secrets_as(before: &str, line: &str, mark: &str) -> String {
    let ends_a_word = |letter: char| letter.is_whitespace() || "\"'\\();".contains(letter);
    let (mut shown, mut is_announced) = (String::new(), announces_secret(before));
    for part in line.split_inclusive(ends_a_word) {
        let word = part.strip_suffix(ends_a_word).unwrap_or(part);
        let is_scheme = ["bearer", "basic"].iter().any(|it| word.eq_ignore_ascii_case(it));
        let is_value = is_announced && !is_scheme && !word.starts_with('-') && is_literal(word);
        if is_value || holds_secret(word) {
            shown.extend([mark, part.get(word.len()..).unwrap_or_default()]);
        } else {
            shown.push_str(part);
        }
        // In a comment, as in JSON, a name and its sign can stand apart.
        let is_between = matches!(word, "" | ":" | "=") || (is_announced && is_scheme);
        if !is_between {
            is_announced = announces_secret(word);
        }
    }
    shown
}

/// Such as `--api-key`, `Authorization:`, `TOKEN=` before a quote, or `Bearer`.
pub(super) fn announces_secret(word: &str) -> bool {
    let is_name = word.starts_with('-') || word.ends_with([':', '=']);
    word == "Bearer" || (is_name && names_secret(word.trim_end_matches([':', '='])))
}

fn holds_secret(word: &str) -> bool {
    let mut assigned = word.match_indices(['=', ':']).take(4).filter_map(|(at, _)| {
        let name = word.get(..at)?.rsplit(['=', ':']).next()?;
        Some((name, word.get(at + 1..)?))
    });
    assigned.any(|(name, value)| names_secret(name) && is_literal(value))
        || tokens(word).next().is_some()
        || urls::without_url_credentials(word) != word
}

/// Whether `name` is that of a variable, an option or a header which is meant for a secret.
pub(super) fn names_secret(name: &str) -> bool {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    let last_word = name.rsplit(['_', '-']).next().unwrap_or_default().to_ascii_lowercase();
    is_plain && (is_for_a_secret(name) || ["pat", "pw", "bearer", "cookie"].contains(&&*last_word))
}

/// Whether `value` is spelt out, and neither a switch, a pattern nor taken from elsewhere.
pub(super) fn is_literal(value: &str) -> bool {
    let rest = without_references(value);
    let is_variable = |name: &str| name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    !matches!(rest.trim(), "" | "*" | ":*" | "0" | "1" | "true" | "false" | "Bearer")
        && !value.strip_prefix('$').is_some_and(is_variable)
}

/// `text` without each `${NAME}`, `{env:NAME}` and `{file:PATH}`.
fn without_references(text: &str) -> String {
    let mut rest = String::new();
    for part in text.split_inclusive('}') {
        let reference = ["${", "{env:", "{file:"].iter().find_map(|start| part.split_once(start));
        rest.push_str(match reference {
            // A default may be the secret itself.
            Some((before, name)) if name.ends_with('}') && !name.contains(":-") => before,
            _ => part,
        });
    }
    rest
}
