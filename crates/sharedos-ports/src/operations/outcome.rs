//! How an operation ends.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::details::DenialDetails;
use super::receipt::Receipt;
use crate::authority::Need;
use crate::json::Object;
use crate::names::{Label, ReasonCode, RuleName, Timestamp};

/// What a caller is told about an operation that did not succeed. It never names a grant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{code}: {message}")]
pub struct OperationError {
    /// For programs.
    pub code: ReasonCode,
    /// For people and models.
    pub message: String,
    /// Whether the same request is safe to send again and may then succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retryable: Option<bool>,
    /// More, for programs. A denial may have `needs`, `rule`, `ask`, `request` and `freesAt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Object>,
}

impl OperationError {
    /// An error with no details.
    pub fn new(code: ReasonCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), retryable: None, details: None }
    }

    /// Its details, if they are those of a denial. Otherwise all of them are empty.
    pub fn denial_details(&self) -> DenialDetails {
        let details = self.details.as_ref().and_then(|it| DenialDetails::deserialize(it).ok());
        details.unwrap_or_default()
    }

    /// The same error, with `details` in place of its own.
    #[must_use]
    pub fn with_denial_details(mut self, details: &DenialDetails) -> Self {
        self.details = match serde_json::to_value(details) {
            Ok(Value::Object(object)) if !object.is_empty() => Some(object),
            _ => None,
        };
        self
    }

    /// The same denial, telling how the request that was filed for it stands.
    #[must_use]
    pub fn with_request(self, request: Receipt) -> Self {
        let details = DenialDetails { request: Some(request), ..self.denial_details() };
        self.with_denial_details(&details)
    }

    /// What a denial says was lacking, if more authority could help.
    pub fn needs(&self) -> Vec<Need> {
        self.denial_details().needs
    }

    /// The rules that an approval would waive, if one can help.
    pub fn ask(&self) -> Vec<RuleName> {
        self.denial_details().ask
    }

    /// The session's labels that brought the refusal about.
    pub fn after(&self) -> Vec<Label> {
        self.denial_details().after
    }

    /// The request that was filed for the refused call, and how it stands.
    pub fn request(&self) -> Option<Receipt> {
        self.denial_details().request
    }

    /// When a spent window will have room for the refused call.
    pub fn frees_at(&self) -> Option<Timestamp> {
        self.denial_details().frees_at
    }

    /// The same error with one more detail, or another value for one.
    #[must_use]
    pub fn with_detail(mut self, key: &str, value: impl Serialize) -> Self {
        let value = serde_json::to_value(value).unwrap_or_default();
        self.details.get_or_insert_default().insert(key.to_owned(), value);
        self
    }
}

impl From<ReasonCode> for OperationError {
    fn from(code: ReasonCode) -> Self {
        let message = code.meaning();
        Self::new(code, message)
    }
}

/// The three ways in which an operation ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
#[must_use]
pub enum Outcome<T = Value> {
    /// It was allowed, and done.
    Succeeded {
        /// What it produced.
        output: T,
    },
    /// It was refused.
    Denied {
        /// The code of the refusal, and what was lacking.
        error: OperationError,
    },
    /// It was malformed, or went wrong.
    Failed {
        /// What went wrong, as far as the caller may know.
        error: OperationError,
    },
}

impl<T> Outcome<T> {
    /// The output of a success.
    pub fn output(&self) -> Option<&T> {
        match self {
            Self::Succeeded { output } => Some(output),
            Self::Denied { .. } | Self::Failed { .. } => None,
        }
    }

    /// The error of a denial or failure.
    pub fn error(&self) -> Option<&OperationError> {
        match self {
            Self::Succeeded { .. } => None,
            Self::Denied { error } | Self::Failed { error } => Some(error),
        }
    }

    /// The output or the error, for callers that treat denials and failures alike.
    pub fn into_result(self) -> Result<T, OperationError> {
        match self {
            Self::Succeeded { output } => Ok(output),
            Self::Denied { error } | Self::Failed { error } => Err(error),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Succeeded { output } => write!(f, "succeeded {output}"),
            Self::Denied { error } => write!(f, "denied {error}"),
            Self::Failed { error } => write!(f, "failed {error}"),
        }
    }
}
