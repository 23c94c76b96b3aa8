//! The secrets in one setting of a program.

use super::content::Secret;
use super::tokens::is_secret_name;
use super::urls::without_credentials;

/// Some registries take a token as a step of the path, and none is shorter than this.
const SHORTEST_TOKEN: usize = 16;

/// The setting's `value` without the credentials of its URLs, or nothing if it may be a secret even so.
///
/// Unlike [`Secret::in_file`] it errs towards a secret, since it decides what is handed over.
pub fn setting_without_secrets(name: &str, value: &str) -> Option<String> {
    let lower = name.to_lowercase();
    let has_word = ["token", "password", "secret", "authident"].iter().any(|it| lower.contains(it));
    let value = without_credentials(value);
    let is_secret = has_word
        || is_secret_name(name)
        || Secret::in_unnamed_file(value.as_bytes()).is_some()
        || (lower.contains("index") || lower.contains("registry")) && has_token_in_path(&value);
    (!is_secret).then_some(value)
}

fn has_token_in_path(text: &str) -> bool {
    let steps = text.split("://").skip(1).flat_map(|address| address.split('/').skip(1));
    steps.filter(|step| step.len() >= SHORTEST_TOKEN).any(|step| {
        step.chars().all(|c| c.is_ascii_alphanumeric())
            && step.contains(|c: char| c.is_ascii_digit())
    })
}
