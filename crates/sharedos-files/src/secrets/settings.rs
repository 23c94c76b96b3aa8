//! The secrets in one setting of a program.

use super::arguments::is_random;
use super::content::Secret;
use super::tokens::is_secret_name;
use super::urls::without_url_credentials;

/// The setting's `value` without the credentials of its URLs, or nothing if it may be a secret even so.
///
/// Unlike [`Secret::in_file`] it errs towards a secret, since it decides what is handed over.
pub fn setting_without_secrets(name: &str, value: &str) -> Option<String> {
    let lower = name.to_lowercase();
    let has_word = ["token", "password", "secret", "authident"].iter().any(|it| lower.contains(it));
    let value = without_url_credentials(value);
    let is_secret =
        has_word || is_secret_name(name) || Secret::in_unnamed_file(value.as_bytes()).is_some();
    (!is_secret).then_some(value)
}

/// Whether a URL in `text` has what may be a token after its host, where some registries take one.
///
/// The URL needs no scheme, as npm writes none in the name of a setting.
pub fn has_token_in_path(text: &str) -> bool {
    let addresses = text.split_whitespace().flat_map(|word| word.split("//").skip(1));
    let mut steps = addresses.flat_map(|address| address.split(['/', '?', ',', '|']).skip(1));
    steps.any(|step| {
        // In base64url, dashes and underscores break up a token's runs.
        let is_mixed = step.contains(char::is_uppercase) && step.contains(char::is_lowercase);
        is_random(step) || is_mixed && is_random(&step.replace(['-', '_'], ""))
    })
}
