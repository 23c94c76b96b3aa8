//! A regular expression that is compiled when it is first needed. Most never are.

use std::sync::OnceLock;

use regex::Regex;

/// A longer expression may be too large to compile, so it is compiled at once to report that.
const MAX_DEFERRED_BYTES: usize = 4096;

#[derive(Debug, Clone)]
pub(crate) struct LazyRegex {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl LazyRegex {
    pub(crate) fn new(source: String) -> Result<Self, regex::Error> {
        let compiled = match source.len() > MAX_DEFERRED_BYTES {
            true => OnceLock::from(Some(Regex::new(&source)?)),
            false => OnceLock::new(),
        };
        Ok(Self { source, compiled })
    }

    /// `None` if it does not compile. The caller must then fail closed.
    pub(crate) fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }
}
