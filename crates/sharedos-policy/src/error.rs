//! Why a rule was refused.

use std::fmt::Display;

/// A rule that is malformed or would protect nothing, and where the fault lies.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "deny rule {rule:?}, {key}{}: {problem}",
    value.as_ref().map(|value| format!(" {value:?}")).unwrap_or_default()
)]
#[non_exhaustive]
pub struct RuleError {
    /// The rule's position, from 0.
    pub index: usize,
    /// The rule's name, as written.
    pub rule: String,
    /// The key at fault, such as `resources`.
    pub key: &'static str,
    /// The entry at fault, as written, unless it is the key's whole value.
    pub value: Option<String>,
    /// The cause and its remedy.
    pub problem: String,
}

/// A [`RuleError`] that does not yet know its rule.
#[derive(Debug)]
pub(crate) struct Fault {
    key: &'static str,
    value: Option<String>,
    problem: String,
}

impl Fault {
    pub(crate) fn key(key: &'static str, problem: impl Display) -> Self {
        Self { key, value: None, problem: problem.to_string() }
    }

    pub(crate) fn entry(key: &'static str, value: &str, problem: impl Display) -> Self {
        Self { value: Some(value.to_owned()), ..Self::key(key, problem) }
    }

    pub(crate) fn empty_list(key: &'static str) -> Self {
        Self::key(key, "an empty list matches nothing; fill it or remove the key")
    }

    pub(crate) fn in_rule(self, index: usize, name: &str) -> RuleError {
        let Self { key, value, problem } = self;
        RuleError { index, rule: name.to_owned(), key, value, problem }
    }
}
