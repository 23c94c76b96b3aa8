//! Keeping the secrets in a server's URL out of what is logged and shown.

/// `text` with each URL cut down to its scheme and host, since any other part may hold a key.
pub(super) fn without_keys(text: &str) -> String {
    let words: Vec<_> = text.split(' ').map(scheme_and_host).collect();
    words.join(" ")
}

/// A word that is no URL stays as it is.
fn scheme_and_host(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{host}/…")
}

/// `text` without the path and query of `url`, which an error page may repeat by themselves.
pub(super) fn without_path_and_query(text: String, url: &str) -> String {
    // They follow the third slash: `https://host/path?query`.
    without(text, url.splitn(4, '/').nth(3).unwrap_or_default().split('?'))
}

pub(super) fn without(text: String, secrets: impl Iterator<Item = impl AsRef<str>>) -> String {
    let secrets = secrets.filter(|secret| !secret.as_ref().is_empty());
    secrets.fold(text, |text, secret| text.replace(secret.as_ref(), "…"))
}
