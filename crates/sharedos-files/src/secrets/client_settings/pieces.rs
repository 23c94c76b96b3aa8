//! The strings and comments of a JSON or TOML file, each with its place.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, parse_to_ast};
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

/// No client's settings are nested deeper, or have longer keys.
const MAX_DEPTH: usize = 32;
const MAX_PATH_BYTES: usize = 4096;

pub(super) struct Piece {
    /// The keys that lead to it. A comment has none.
    pub(super) path: Vec<String>,
    pub(super) span: Range<usize>,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// A string, with the span of its key.
    Member {
        text: String,
        key: Range<usize>,
    },
    /// A string in a list, with the one before it.
    Entry {
        text: String,
        before: String,
    },
    Comment,
}

#[derive(Default)]
struct Collector {
    path: Vec<String>,
    depth: usize,
    pieces: Vec<Piece>,
}

pub(super) fn of_json(text: &str) -> Option<Vec<Piece>> {
    // Clients write half an emoji now and then. This makes it a letter, and moves nothing.
    let text = text.replace("\\ud", "\\u1").replace("\\uD", "\\u1").replace('\u{feff}', "   ");
    let options = CollectOptions { comments: CommentCollectionStrategy::Separate, tokens: false };
    let parsed = parse_to_ast(&text, &options, &ParseOptions::default()).ok()?;
    let mut collector = Collector::default();
    if let Some(value) = &parsed.value {
        collector.json(value, None, "")?;
    }
    let comments = parsed.comments.iter().flat_map(|all| all.values()).flat_map(|it| it.iter());
    Some(collector.with_comments(comments.map(|it| it.start()..it.end())))
}

pub(super) fn of_toml(text: &str) -> Option<Vec<Piece>> {
    let mut collector = Collector::default();
    collector.toml(&DeValue::Table(DeTable::parse(text).ok()?.into_inner()), 0..0, None, "")?;
    let comments =
        toml_parser::Source::new(text).lex().filter(|it| it.kind() == TokenKind::Comment);
    Some(collector.with_comments(comments.map(|it| it.span().start()..it.span().end())))
}

impl Collector {
    fn json(&mut self, value: &Value, key: Option<Range<usize>>, before: &str) -> Option<()> {
        match value {
            Value::StringLit(text) => self.add(&text.value, text.start()..text.end(), key, before),
            Value::Object(object) => {
                for member in &object.properties {
                    let key = Some(member.name.start()..member.name.end());
                    self.below(Some(member.name.as_str()), |it| it.json(&member.value, key, ""))?;
                }
            }
            Value::Array(array) => {
                let mut before = "";
                for entry in &array.elements {
                    self.below(None, |it| it.json(entry, None, before))?;
                    before = entry.as_string_lit().map_or("", |it| &it.value);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn toml(
        &mut self,
        value: &DeValue,
        span: Range<usize>,
        key: Option<Range<usize>>,
        before: &str,
    ) -> Option<()> {
        match value {
            DeValue::String(text) => self.add(text, span, key, before),
            DeValue::Table(table) => {
                for (name, member) in table {
                    let (span, key) = (member.span(), Some(name.span()));
                    self.below(Some(name.get_ref()), |it| {
                        it.toml(member.get_ref(), span, key, "")
                    })?;
                }
            }
            DeValue::Array(array) => {
                let mut before = "";
                for entry in array {
                    self.below(None, |it| it.toml(entry.get_ref(), entry.span(), None, before))?;
                    before = entry.get_ref().as_str().unwrap_or_default();
                }
            }
            _ => {}
        }
        Some(())
    }

    fn below(
        &mut self,
        key: Option<&str>,
        visit: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let length = self.path.len();
        self.path.extend(key.map(str::to_owned));
        self.depth += 1;
        let bytes: usize = self.path.iter().map(String::len).sum();
        (self.depth <= MAX_DEPTH && bytes <= MAX_PATH_BYTES).then(|| visit(self))??;
        self.depth -= 1;
        self.path.truncate(length);
        Some(())
    }

    fn add(&mut self, text: &str, span: Range<usize>, key: Option<Range<usize>>, before: &str) {
        let text = text.to_owned();
        let kind = match key {
            Some(key) => Kind::Member { text, key },
            None => Kind::Entry { text, before: before.to_owned() },
        };
        self.pieces.push(Piece { path: self.path.clone(), span, kind });
    }

    /// All in the order of the file, and each once.
    fn with_comments(mut self, spans: impl Iterator<Item = Range<usize>>) -> Vec<Piece> {
        self.pieces.extend(spans.map(|span| Piece { path: Vec::new(), span, kind: Kind::Comment }));
        self.pieces.sort_by_key(|piece| piece.span.start);
        self.pieces.dedup_by_key(|piece| piece.span.start);
        self.pieces
    }
}
