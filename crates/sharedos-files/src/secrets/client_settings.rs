//! An agent client's settings in a project, without the secrets among them.

mod pieces;

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, Read};
use std::ops::Range;

use self::pieces::{Kind, Piece};
use super::arguments::{is_literal, is_random, is_secret_argument, names_secret, with_secrets_as};

const MAX_BYTES: usize = 1 << 20;

const MARK: &str = "HIDDEN_BY_SHAREDOS";
/// A client would take the mark for its key, in place of the one that it was started with. So a
/// variable whose value is hidden also gets another name.
const RENAMED: &str = "HIDDEN_";
const UNPARSABLE: &[u8] = b"SharedOS cannot parse these settings, and so does not show them\n";

const JSON_FILES: [&str; 7] = [
    ".mcp.json",
    "mcp.json",
    "mcp_config.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode.json",
    "claude_desktop_config.json",
];
const LISTS_OF_SERVERS: [&str; 4] = ["mcpServers", "mcp_servers", "mcp", "servers"];
const TABLES_OF_VALUES: [&str; 6] =
    ["env", "environment", "set", "options", "headers", "http_headers"];

/// A file in which an agent client keeps its servers, variables or permissions.
#[derive(Debug, Clone, Copy)]
pub struct ClientSettings {
    is_toml: bool,
}

/// A stretch of a file that shows as other text.
struct Hidden<'a> {
    place: Vec<&'a str>,
    span: Range<usize>,
    own: &'a str,
    shown: String,
}

impl ClientSettings {
    /// The names that such a file has in a client's own folder, such as `.claude`.
    pub const NAMES_IN_FOLDER: [&str; 4] =
        ["settings.json", "settings.local.json", "config.toml", "mcp.json"];

    /// The kind of file that the names of `path` suggest.
    pub fn at<'a>(mut path: impl DoubleEndedIterator<Item = &'a str>) -> Option<Self> {
        let (name, folder) = (path.next_back()?, path.next_back().unwrap_or_default());
        let is = |text: &str, any: &[&str]| any.iter().any(|it| it.eq_ignore_ascii_case(text));
        let is_toml = is(name, &["config.toml"]) && is(folder, &[".codex"]);
        let is_settings = is(name, &["settings.json", "settings.local.json"])
            && is(folder, &[".claude", ".gemini", ".qwen"]);
        (is_toml || is_settings || is(name, &JSON_FILES)).then_some(Self { is_toml })
    }

    /// Reads enough of such a file for [`without_secrets`](Self::without_secrets).
    pub fn read(file: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// `file` with a mark for each secret that the version `known` lacks, or `None` if there is no
    /// such secret. All else stays byte for byte. If it cannot be parsed, or is over 1 MiB, none of
    /// it is returned.
    ///
    /// ```
    /// let kind = sharedos_files::ClientSettings::at([".mcp.json"].into_iter()).unwrap();
    /// let shown = kind.without_secrets(br#"{"args": ["--token", "hunter2"]}"#, b"").unwrap();
    /// assert_eq!(shown, br#"{"args": ["--token", "HIDDEN_BY_SHAREDOS"]}"#);
    /// ```
    pub fn without_secrets(self, file: &[u8], known: &[u8]) -> Option<Vec<u8>> {
        if file == known && file.len() <= MAX_BYTES {
            return None;
        }
        let Some((text, pieces)) = self.parse(file) else { return Some(UNPARSABLE.to_vec()) };
        let hidden = self.hidden(text, &pieces, known);
        let marks = hidden.iter().map(|it| (it.span.clone(), it.shown.as_str()));
        (!hidden.is_empty()).then(|| replaced(text, marks))
    }

    /// `draft` with the secrets of the `owners` file in place of their marks. Its author has `seen`
    /// that file. It fails if a secret would be lost, and puts none under another key.
    pub(crate) fn with_secrets(
        self,
        draft: &[u8],
        owners: &[u8],
        seen: &[u8],
    ) -> io::Result<Vec<u8>> {
        let loss = |what: &str| {
            io::Error::other(format!(
                "it would drop {what}, which the agent was not shown; make this change yourself"
            ))
        };
        if self.without_secrets(owners, seen).is_none() {
            return Ok(draft.to_vec());
        }
        let (owners, owners_pieces) = self.parse(owners).ok_or_else(|| loss("your settings"))?;
        let (draft, pieces) = self.parse(draft).ok_or_else(|| loss("your secrets"))?;
        let mut marks = HashMap::<_, VecDeque<_>>::new();
        for (place, span) in stretches(&pieces) {
            let text = draft.get(span.clone()).unwrap_or_default();
            marks.entry((place, unquoted(text))).or_default().push_back(span);
        }
        let hidden = self.hidden(owners, &owners_pieces, seen);
        let mut restored = Vec::new();
        for Hidden { place, own, shown, .. } in &hidden {
            let span =
                marks.get_mut(&(place.clone(), unquoted(shown))).and_then(VecDeque::pop_front);
            let name = if place.is_empty() { "a comment".to_owned() } else { place.join(".") };
            restored.push((span.ok_or_else(|| loss(&format!("the secret in {name}")))?, *own));
        }
        restored.sort_by_key(|(span, _)| span.start);
        Ok(replaced(draft, restored.into_iter()))
    }

    fn parse(self, file: &[u8]) -> Option<(&str, Vec<Piece>)> {
        let text = str::from_utf8(file).ok().filter(|text| text.len() <= MAX_BYTES)?;
        Some((text, if self.is_toml { pieces::of_toml(text) } else { pieces::of_json(text) }?))
    }

    /// In the order of the file.
    fn hidden<'a>(self, text: &'a str, pieces: &'a [Piece], known: &[u8]) -> Vec<Hidden<'a>> {
        let (known, known_pieces) = self.parse(known).unwrap_or_default();
        let known: HashSet<_> =
            known_pieces.iter().map(|it| (&it.path, known.get(it.span.clone()))).collect();
        // A new name must not be one that the file has already.
        let mut prefixes = (1..=4).map(|times| RENAMED.repeat(times));
        let prefix = prefixes.find(|it| !text.contains(it)).unwrap_or_else(|| RENAMED.to_owned());
        let mut hidden = Vec::new();
        for piece in
            pieces.iter().filter(|it| !known.contains(&(&it.path, text.get(it.span.clone()))))
        {
            let own = text.get(piece.span.clone()).unwrap_or_default();
            let Some(shown) = shown_for(piece, own) else { continue };
            let mut add = |span: &Range<usize>, shown| {
                let own = text.get(span.clone()).unwrap_or_default();
                hidden.push(Hidden { place: place_of(piece), span: span.clone(), own, shown });
            };
            if let (Kind::Member { key, .. }, [.., table, name]) = (&piece.kind, &piece.path[..])
                && TABLES_OF_VALUES.contains(&table.as_str())
            {
                add(key, quoted(&format!("{prefix}{name}")));
            }
            add(&piece.span, shown);
        }
        hidden
    }
}

/// What shows in place of `piece`, which is written as `own`, if that holds a secret.
fn shown_for(piece: &Piece, own: &str) -> Option<String> {
    let (text, before) = match &piece.kind {
        Kind::Member { text, .. } => (text, ""),
        Kind::Entry { text, before } => (text, before.as_str()),
        Kind::Comment => {
            let mut words = own.split(|it: char| !it.is_ascii_alphanumeric() && !"_-".contains(it));
            let is_old_setting = own.contains([':', '=']) && words.any(names_secret);
            let mark =
                if own.starts_with('#') { format!("# {MARK}") } else { format!("/* {MARK} */") };
            return (is_old_setting || is_random(own) || with_secrets_as("", own, "") != own)
                .then_some(mark);
        }
    };
    let is_under = |keys: &[&str]| piece.path.iter().any(|key| keys.contains(&key.as_str()));
    let name = piece.path.last().map_or("", String::as_str);
    // The keys of permissions are patterns, and a key such as `env_key` names a variable.
    let is_setting = matches!(piece.kind, Kind::Member { .. })
        && !is_under(&["permission", "permissions"])
        && !name.split('_').any(|word| word == "env");
    let is_secret = (is_setting && names_secret(name) && is_literal(text))
        || (is_under(&TABLES_OF_VALUES) && !text.starts_with('/') && is_random(text))
        || (is_under(&LISTS_OF_SERVERS)
            && (is_under(&TABLES_OF_VALUES) || is_under(&["args", "command"]))
            && is_secret_argument(before, text));
    let shown = if is_secret {
        MARK.to_owned()
    } else if is_under(&LISTS_OF_SERVERS)
        && text.starts_with("http")
        && is_secret_argument("", text)
    {
        // A client checks that this is a URL.
        format!("https://hidden.invalid/{MARK}")
    } else {
        with_secrets_as(before, text, MARK)
    };
    (shown != *text).then(|| quoted(&shown))
}

/// Each string, key and comment, with its place.
fn stretches(pieces: &[Piece]) -> impl Iterator<Item = (Vec<&str>, Range<usize>)> {
    pieces.iter().flat_map(|piece| {
        let key = if let Kind::Member { key, .. } = &piece.kind { Some(key.clone()) } else { None };
        key.into_iter().chain([piece.span.clone()]).map(|span| (place_of(piece), span))
    })
}

fn place_of(piece: &Piece) -> Vec<&str> {
    piece.path.iter().map(|key| key.trim_start_matches(RENAMED)).collect()
}

/// JSON's way, which TOML reads too once DEL is escaped.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f")
}

/// A program that rewrites the file may quote it another way.
fn unquoted(text: &str) -> String {
    serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches('\'').to_owned())
}

/// `text` with `changes`, which are in order.
fn replaced<'a>(text: &str, changes: impl Iterator<Item = (Range<usize>, &'a str)>) -> Vec<u8> {
    let (mut result, mut done) = (String::new(), 0);
    for (span, new) in changes {
        result.extend([text.get(done..span.start).unwrap_or_default(), new]);
        done = span.end;
    }
    (result + text.get(done..).unwrap_or_default()).into_bytes()
}
