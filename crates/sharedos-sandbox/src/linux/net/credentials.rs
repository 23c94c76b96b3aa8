//! Finding placeholders in a request, and putting the secrets in their place.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{
    ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue, IF_RANGE, RANGE, SEC_WEBSOCKET_EXTENSIONS,
};

use super::echo::Echoes;
use super::refusal::Refusal;
use crate::secret::{Secret, known_prefix};

/// Where services take a key, besides the headers that secrets name.
const USUAL_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];
/// What services want as the password when the key is given as the user's name.
const EMPTY_PASSWORDS: [&str; 4] = ["", "X", "x", "x-oauth-basic"];

/// A header's value, taken apart around its credential.
struct Credential {
    /// With its space, if there is one.
    scheme: String,
    /// For Basic, what stands before and after the key once that is decoded.
    basic: Option<(String, String)>,
    key: String,
}

impl Credential {
    fn of(value: &HeaderValue) -> Option<Self> {
        let value = value.to_str().ok()?;
        let (name, key) = value.split_once(' ').unwrap_or(("", value));
        if !name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-') {
            return None;
        }
        let scheme = if name.is_empty() { String::new() } else { format!("{name} ") };
        if !name.eq_ignore_ascii_case("basic") {
            return Some(Self { scheme, basic: None, key: key.trim_start().to_owned() });
        }
        let decoded = String::from_utf8(STANDARD.decode(key.trim_start()).ok()?).ok()?;
        let (user, password) = decoded.split_once(':')?;
        let (around, key) = match EMPTY_PASSWORDS.contains(&password) {
            true => ((String::new(), format!(":{password}")), user),
            false => ((format!("{user}:"), String::new()), password),
        };
        Some(Self { scheme, basic: Some(around), key: key.to_owned() })
    }

    /// What follows the scheme if `key` takes the place of its own.
    fn with(&self, key: &str) -> String {
        match &self.basic {
            Some((before, after)) => STANDARD.encode(format!("{before}{key}{after}")),
            None => key.to_owned(),
        }
    }
}

/// Those of `secrets` whose placeholder is the whole credential of their header.
pub(super) fn called_for<'a>(
    headers: &HeaderMap,
    secrets: impl Iterator<Item = &'a Arc<Secret>>,
) -> Vec<Arc<Secret>> {
    secrets.filter(|secret| credential_for(secret, headers).is_some()).cloned().collect()
}

fn credential_for(secret: &Secret, headers: &HeaderMap) -> Option<Credential> {
    let mut values = headers.get_all(&secret.terms.header).iter();
    let only = values.next().filter(|_| values.next().is_none())?;
    Credential::of(only).filter(|credential| secret.is_placeholder(&credential.key))
}

/// A header or a key of the query that holds a credential other than a placeholder of `usable`.
pub(super) fn foreign<'a>(
    headers: &HeaderMap,
    query: &str,
    usable: &[&'a Secret],
) -> Option<&'a str> {
    let is_ours = |key: &str| usable.iter().any(|secret| secret.is_placeholder(key));
    let in_header = |name: &&str| {
        let mut values = headers.get_all(*name).iter().filter(|value| !value.is_empty());
        values.any(|value| !Credential::of(value).is_some_and(|it| is_ours(&it.key)))
    };
    let in_query = |name: &&str| {
        query_pairs(query).any(|(key, value)| key.eq_ignore_ascii_case(name) && !is_ours(&value))
    };
    usable.first()?;
    let mut headers =
        USUAL_HEADERS.into_iter().chain(usable.iter().map(|it| it.terms.header.as_str()));
    let mut keys = usable.iter().flat_map(|it| &it.terms.query_keys).map(String::as_str);
    headers.find(in_header).or_else(|| keys.find(in_query))
}

/// Some servers also split a query at `;`.
pub(super) fn query_pairs(query: &str) -> impl Iterator<Item = (String, String)> {
    query.split(';').flat_map(|part| form_urlencoded::parse(part.as_bytes()).into_owned())
}

/// The value of `secret`. It blocks.
pub(super) fn value_of(secret: &Secret) -> Result<Arc<str>, Refusal> {
    let value =
        secret.value().and_then(|value| value.ok_or_else(|| "its source is empty".to_owned()));
    value.map_err(|problem| {
        Refusal::BadGateway(format!(
            "the secret {} cannot be had: {problem}. Your user can try it with: sharedos secret list",
            secret.name
        ))
    })
}

/// Puts each secret's value in its header, and asks for an answer in which an echo can be found.
pub(super) fn fill_in(
    headers: &mut HeaderMap,
    secrets: &[Arc<Secret>],
    values: &[Arc<str>],
) -> Echoes {
    let mut echoes = Echoes::default();
    for (secret, value) in secrets.iter().zip(values) {
        if let Some(credential) = credential_for(secret, headers)
            && let Ok(name) = HeaderName::try_from(&secret.terms.header)
            && let Ok(mut filled) =
                HeaderValue::try_from(credential.scheme.clone() + &credential.with(value))
        {
            filled.set_sensitive(true);
            headers.insert(name, filled);
            if credential.basic.is_some() {
                echoes.add(&credential.with(value), 0, &credential.with(&credential.key));
            }
            echoes.add(value, known_prefix(value).len(), &credential.key);
        }
    }
    if !echoes.is_empty() {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for name in [RANGE, IF_RANGE, SEC_WEBSOCKET_EXTENSIONS] {
            headers.remove(name);
        }
    }
    echoes
}
