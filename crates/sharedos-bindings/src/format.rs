//! Reading one value as segments of a resource, unless a server could read it another way.
//!
//! A refusal never quotes the value, since a URL may hold a secret.

use email_address::EmailAddress;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use sharedos_net::{Host, is_host_name};
use sharedos_ports::{ResourcePath, Segment};
use url::Url;

/// What a placeholder takes its argument for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Name,
    Email,
    Url,
}

pub(crate) struct Parsed {
    pub(crate) path: ResourcePath,
    /// The spelling that the tool gets.
    pub(crate) canonical: Value,
}

/// What is wrong, as the rest of a sentence that starts with the argument's name.
type Problem = &'static str;

impl Format {
    pub(crate) fn parse(self, value: &Value) -> Result<Parsed, Problem> {
        let (segments, canonical) = match self {
            Self::Name => (vec![name(value)?], value.clone()),
            Self::Email => email(value.as_str().unwrap_or_default())?,
            Self::Url => url(value.as_str().unwrap_or_default())?,
        };
        let path = ResourcePath::new(segments).map_err(|_| "is too long, or has too many parts")?;
        Ok(Parsed { path, canonical })
    }
}

fn name(value: &Value) -> Result<String, Problem> {
    let is_integer = |text: &str| !text.contains(['.', 'e', 'E']) && text != "-0";
    match value {
        Value::String(text) if is_one_segment(text) => Ok(text.clone()),
        Value::String(_) => Err("must be one name: not . or .., with no slash, backslash, \
            percent-encoding or control character, and no space at either end"),
        Value::Number(number) if is_integer(&number.to_string()) => Ok(number.to_string()),
        _ => Err("must be a string or an integer, or an array of them"),
    }
}

/// Whether `text` stays the same single segment for a server that decodes or trims it.
fn is_one_segment(text: &str) -> bool {
    Segment::new(text).is_ok()
        && !text.contains(|it: char| it == '\\' || it.is_control())
        && text.trim() == text
        && percent_decode_str(text).eq(text.bytes())
}

/// `DOMAIN/MAILBOX`, in lower case.
fn email(text: &str) -> Result<(Vec<String>, Value), Problem> {
    let problem = "must be one plain address in ASCII, such as bo@corp.example, with no name, \
        list, comment, quotes or line break";
    let address: EmailAddress = text.to_ascii_lowercase().parse().map_err(|_| problem)?;
    let (mailbox, domain) = (address.local_part(), address.domain());

    // The standard allows more, but `%` and `!` route mail onwards, `=?` starts an encoded word,
    // and `|`, `/` or a leading `-` mean something to a mailer.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._+-'=".contains(&byte);
    let is_plain_mailbox = mailbox.bytes().all(is_plain) && !mailbox.starts_with('-');
    let canonical = format!("{mailbox}@{domain}");
    if !is_plain_mailbox || !is_host_name(domain) || !canonical.eq_ignore_ascii_case(text) {
        return Err(problem);
    }
    Ok((vec![domain.to_owned(), mailbox.to_owned()], canonical.into()))
}

/// `HOST`, then `:PORT` unless it is the scheme's own, then the decoded segments of the path.
fn url(text: &str) -> Result<(Vec<String>, Value), Problem> {
    let not_a_url = "must be one http:// or https:// URL, with no space, line break or backslash";
    if text.contains(|it: char| it == '\\' || it.is_whitespace() || it.is_control()) {
        return Err(not_a_url);
    }
    let url = Url::parse(text).map_err(|_| not_a_url)?;

    // The parser mends what it is given, and another would not, so the text itself is looked at.
    let (scheme, rest) = text.split_once("://").ok_or(not_a_url)?;
    if !matches!(url.scheme(), "http" | "https") || !scheme.eq_ignore_ascii_case(url.scheme()) {
        return Err(not_a_url);
    }
    let before_query = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = before_query.split_once('/').unwrap_or((before_query, ""));

    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let is_as_written =
        authority.eq_ignore_ascii_case(host) || authority.eq_ignore_ascii_case(&with_port);
    if !is_as_written || !is_canonical_host(host) {
        return Err("must have a plain host: a name in ASCII or an address in its usual form, \
            with no user before it and no dot after it");
    }

    let odd_path = "must have a plain path: no dot segment, empty segment, semicolon or \
        leading colon, and no encoded slash, backslash, percent sign or control character";
    // That is how a port appears in the resource.
    if percent_decode_str(path).next() == Some(b':') {
        return Err(odd_path);
    }
    let mut segments = vec![host.to_owned()];
    segments.extend(url.port().map(|port| format!(":{port}")));
    for encoded in path.split_terminator('/') {
        let segment = percent_decode_str(encoded).decode_utf8().map_err(|_| odd_path)?;
        // Some servers cut a segment at a semicolon, and some decode twice.
        if !is_one_segment(&segment) || segment.contains([';', '%']) {
            return Err(odd_path);
        }
        segments.push(segment.into_owned());
    }
    Ok((segments, url.as_str().into()))
}

/// Whether `text` is a host in the one spelling that a URL may have for it.
pub(crate) fn is_canonical_host(text: &str) -> bool {
    Host::parse(text).is_some_and(|host| host.in_url() == text)
}
