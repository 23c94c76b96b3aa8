//! A regular expression that is compiled when it is first needed. Most never are.

use std::sync::OnceLock;

use regex::Regex;

/// Only a longer one can be too large to compile, so those are compiled at once, to say so.
const MAX_DEFERRED_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub(crate) struct Expression {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl Expression {
    pub(crate) fn new(source: String) -> Result<Self, regex::Error> {
        let compiled = match source.len() > MAX_DEFERRED_BYTES {
            true => OnceLock::from(Some(Regex::new(&source)?)),
            false => OnceLock::new(),
        };
        Ok(Self { source, compiled })
    }

    /// If it should fail to compile after all, the caller takes whichever answer refuses more.
    pub(crate) fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }
}
