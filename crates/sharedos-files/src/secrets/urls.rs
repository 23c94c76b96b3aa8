//! The credentials in a URL.

use super::tokens::{is_secret_name, tokens};

/// A user name that is at least this long is taken for a token.
const SHORTEST_TOKEN: usize = 20;

/// `text`, with the passwords and tokens of its URLs left out.
pub fn without_url_credentials(text: &str) -> String {
    let cleaned = text.split_inclusive(char::is_whitespace).map(|spaced| {
        let (word, space) = spaced.split_at(spaced.trim_end().len());
        let parts: Vec<_> = word.split("://").collect();
        let after_schemes = parts.iter().skip(1).map(|part| without_secret_query(part));
        let after_schemes = after_schemes.map(|part| without_login(&part));
        let start = parts.first().map(|start| (*start).to_owned());
        start.into_iter().chain(after_schemes).collect::<Vec<_>>().join("://") + space
    });
    cleaned.collect()
}

/// `address`, which is a URL after its scheme, without a password or a token before its host.
pub(super) fn without_login(address: &str) -> String {
    let Some((login, rest)) = split_login(address) else { return address.to_owned() };
    let (user, password) = login.split_once(':').unzip();
    let user = user.unwrap_or(login);
    let is_token = user.len() >= SHORTEST_TOKEN
        || tokens(user).next().is_some()
        || matches!(password, Some("" | "x-oauth-basic"));
    if is_token || user.is_empty() { rest.to_owned() } else { format!("{user}@{rest}") }
}

/// The passwords of the URLs in `text`, and the user names that are tokens.
pub(super) fn passwords(text: &str) -> impl Iterator<Item = &str> {
    let addresses = text.split_whitespace().flat_map(|word| word.split("://").skip(1));
    addresses.filter_map(split_login).filter_map(|(login, _)| match login.split_once(':') {
        Some((user, "" | "x-oauth-basic")) => Some(user),
        Some((_, password)) => Some(password),
        None => (login.len() >= SHORTEST_TOKEN).then_some(login),
    })
}

/// What comes before and after the `@` that precedes the host.
fn split_login(address: &str) -> Option<(&str, &str)> {
    let authority = address.split('/').next()?;
    // What is no port is the start of a password with a slash in it.
    let is_cut_short = authority.split_once(':').is_some_and(|(host, port)| {
        !host.starts_with('[') && !port.bytes().all(|byte| byte.is_ascii_digit())
    });
    let at = authority.rfind('@').or_else(|| address.rfind('@').filter(|_| is_cut_short))?;
    Some((address.get(..at)?, address.get(at + 1..)?))
}

fn without_secret_query(address: &str) -> String {
    let Some((path, query)) = address.split_once('?') else { return address.to_owned() };
    let is_secret = |pair: &&str| {
        pair.split_once('=').is_some_and(|(name, _)| is_secret_name(name) || name == "sig")
    };
    let kept: Vec<_> = query.split('&').filter(|pair| !is_secret(pair)).collect();
    if kept.is_empty() { path.to_owned() } else { format!("{path}?{}", kept.join("&")) }
}
