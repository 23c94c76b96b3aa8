//! Whether a file holds a private key, a token or a password.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::placeholders::is_placeholder;
use super::tokens::{is_secret_name, tokens};
use super::urls;

/// The endings of binary files that hold keys.
const KEY_STORES: [&str; 12] = [
    "key",
    "p8",
    "p12",
    "pfx",
    "pkcs12",
    "jks",
    "jceks",
    "keystore",
    "keytab",
    "kdbx",
    "keychain",
    "keychain-db",
];

const KEY_MARKS: [&str; 3] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "Private-Lines:"];
/// A key has a line of Base64 that is at least this long.
const SHORTEST_KEY_LINE: usize = 40;

/// A kind of secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Secret {
    /// A private key, or a store of keys.
    PrivateKey,
    /// What has the form of some issuer's token.
    Token,
    /// Any other value that is kept as a secret.
    Password,
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrivateKey => "a private key",
            Self::Token => "a token",
            Self::Password => "a password",
        })
    }
}

impl Secret {
    /// The secret in a file whose `name` already suggests one, such as `.env`. Placeholders, references
    /// to variables and encrypted values are none.
    pub fn in_file(name: &str, content: &[u8]) -> Option<Self> {
        let name = name.to_lowercase();
        if is_harmless(&name, content) {
            return None;
        }
        if is_key_store(&name, content) {
            return Some(Self::PrivateKey);
        }
        let text = text_of(content);
        let has_password = || has_password(&text) || has_unnamed_password(&name, &text);
        key_or_token(&text).or_else(|| has_password().then_some(Self::Password))
    }

    /// The secret in a file of which nothing else is known. It may well be source code, so a password
    /// counts only in a list of variables.
    pub fn in_unnamed_file(content: &[u8]) -> Option<Self> {
        let text = text_of(content);
        let has_password = || is_list_of_variables(&text) && has_password(&text);
        key_or_token(&text).or_else(|| has_password().then_some(Self::Password))
    }
}

/// Without its zeros, UTF-16 reads as ASCII does.
fn text_of(content: &[u8]) -> String {
    String::from_utf8_lossy(content).replace(['\0', '\u{feff}', '\u{fffd}'], "")
}

/// Android's key for debugging is no secret, a Keynote presentation is a zip file that ends in `.key`,
/// and what git-crypt stores is encrypted.
fn is_harmless(name: &str, content: &[u8]) -> bool {
    name == "debug.keystore"
        || (name.ends_with(".key") && content.starts_with(b"PK\x03\x04"))
        || content.starts_with(b"\0GITCRYPT\0")
}

fn is_key_store(name: &str, content: &[u8]) -> bool {
    let has_ending = name.rsplit_once('.').is_some_and(|(_, it)| KEY_STORES.contains(&it));
    (has_ending || name == "secring.gpg") && str::from_utf8(content).is_err()
}

fn key_or_token(text: &str) -> Option<Secret> {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    let has_body = |rest: &str| {
        let body = rest.split("-----").next().unwrap_or_default();
        body.split(|c| !is_base64(c)).any(|line| line.len() >= SHORTEST_KEY_LINE)
    };
    if KEY_MARKS.iter().any(|mark| text.split(mark).skip(1).any(has_body)) {
        return Some(Secret::PrivateKey);
    }
    tokens(text).any(|token| !is_placeholder(token)).then_some(Secret::Token)
}

fn has_password(text: &str) -> bool {
    let assigned = text.lines().flat_map(assignments).filter(|(name, _)| is_for_a_secret(name));
    assigned.map(|(_, value)| value).chain(urls::passwords(text)).any(|it| !is_placeholder(it))
}

/// `DB_PASSWORD_PROD` is, and `TOKEN_URL` and `PUBLIC_KEY` are not.
pub(super) fn is_for_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let has = |any: &str| any.split(' ').any(|word| words.contains(&word));
    let is_about_one = has("id url uri file path name type header ttl expiry expires expiration");
    let is_public = name.contains("public") || name.contains("publishable");
    !is_public && (is_secret_name(&name) || (has("password secret token") && !is_about_one))
}

/// The names and values in a line of any usual format: `a=b`, `"a": "b"`, `<a>b</a>` or `f('a', 'b')`.
fn assignments(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    line.match_indices(['=', ':', '>', ',']).filter_map(move |(at, sign)| {
        let (before, after) = (line.get(..at)?.trim_end(), line.get(at + 1..)?);
        let unquoted = before.trim_end_matches(['"', '\'']);
        let name = unquoted.rsplit(|c| !is_of_name(c)).next()?;
        // In `${TOKEN:-none}` and `</password>`, nothing is assigned.
        let lead = unquoted.strip_suffix(name)?;
        let is_mention = lead.ends_with("${") || lead.ends_with("</");
        let is_prose = sign == "," && unquoted.len() == before.len();
        (!name.is_empty() && !is_mention && !is_prose).then(|| (name, value_at(after)))
    })
}

fn value_at(text: &str) -> &str {
    /// The rest of a value changes nothing, and a long line must not be read again for each name.
    const LONGEST: usize = 200;

    let text = text.get(..text.floor_char_boundary(LONGEST)).unwrap_or_default();
    let text = text.trim_start_matches(['>', ' ', '\t']);
    let value = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text.split(quote).nth(1),
        _ => text.split([' ', '\t', '<', ',']).next(),
    };
    value.unwrap_or_default()
}

/// Some formats tell a password only by its place.
fn has_unnamed_password(name: &str, text: &str) -> bool {
    let words: Vec<_> = text.split_whitespace().collect();
    let passwords: Vec<_> = match (name.trim_start_matches(['.', '_']), words.as_slice()) {
        ("netrc" | "authinfo", _) => {
            let pairs = words.iter().zip(words.iter().skip(1));
            pairs.filter(|(key, _)| **key == "password").map(|(_, value)| *value).collect()
        }
        ("pgpass" | "htpasswd" | "passwd-s3fs", _) => {
            let lines = text.lines().filter(|line| !line.starts_with('#'));
            lines.filter_map(|line| Some(line.rsplit_once(':')?.1)).collect()
        }
        // All that is in a file such as `master.key`.
        (_, [word]) if !word.trim_end_matches('=').contains(['=', ':', '#']) => {
            let is_variable = word.ends_with('=') && !word.contains(char::is_lowercase);
            Vec::from_iter((!is_variable).then_some(*word))
        }
        _ => Vec::new(),
    };
    passwords.into_iter().any(|password| !is_placeholder(password))
}

fn is_list_of_variables(text: &str) -> bool {
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).all(|line| {
        let name = line.trim_start_matches("export ").split_once('=');
        name.is_some_and(|(name, _)| !name.contains([' ', '(']))
    })
}
