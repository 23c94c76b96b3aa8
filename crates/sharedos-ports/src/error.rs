//! The errors that cross a port.

use std::borrow::Cow;

/// Why a port could not answer. The kernel hands it to the host's error hook and to nobody else.
pub type PortError = Box<dyn std::error::Error + Send + Sync>;

/// A value that breaks a rule of the protocol.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("invalid {what}: {problem}")]
pub struct InvalidValue {
    what: Cow<'static, str>,
    problem: Cow<'static, str>,
}

impl InvalidValue {
    /// The cause and its remedy, for a caller that names the value in its own way.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    pub(crate) fn new(what: &'static str, problem: impl Into<Cow<'static, str>>) -> Self {
        Self { what: what.into(), problem: problem.into() }
    }

    /// Quotes the start of the offending text, escaped so that it is safe to print.
    pub fn text(what: &str, text: &str, problem: impl Into<Cow<'static, str>>) -> Self {
        const SHOWN: usize = 64;
        let start: String = text.chars().take(SHOWN).collect();
        let more = if start.len() < text.len() { "..." } else { "" };
        Self { what: format!("{what} {start:?}{more}").into(), problem: problem.into() }
    }
}
