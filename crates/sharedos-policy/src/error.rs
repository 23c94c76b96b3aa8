//! Why a rule was refused.

use std::fmt::Display;

/// A rule that is malformed or would protect nothing, and where the fault lies.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{} {rule:?}, {key}{}: {problem}",
    if *is_label { "label" } else { "deny rule" },
    value.as_ref().map(|value| format!(" {value:?}")).unwrap_or_default()
)]
#[non_exhaustive]
pub struct RuleError {
    /// Whether it is one of the labels, and not a deny rule.
    pub is_label: bool,
    /// Its position among those, from 0.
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
        RuleError { is_label: false, index, rule: name.to_owned(), key, value, problem }
    }
}
