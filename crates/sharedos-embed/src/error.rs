//! Why something was not done, in the terms of the exceptions that a program catches.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_ports::{
    EscalationStatus, Id, InvalidValue, Need, OperationError, Outcome, ReasonCode, RuleName,
};

/// The result of all that this crate does.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What a package raises. As JSON it has a `kind`, a `message` for the programmer, a `text` for a
/// model, and a refusal's `code`, `rule`, `needs` and `requestId`.
#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    kind: ErrorKind,
    message: String,
    text: String,
    code: Option<ReasonCode>,
    rule: Option<RuleName>,
    needs: Vec<Need>,
    request_id: Option<Id>,
}

/// The class of exception that stands for an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum ErrorKind {
    /// The kernel decided against it.
    Denied,
    /// A rule asks about the call, and a person has been asked.
    ApprovalRequired,
    /// Something that a decision depends on could not be established.
    Unavailable,
    /// The input is wrong.
    Invalid,
    /// The tool was allowed, and gave no result that can be released.
    ToolFailed,
}

impl Error {
    /// Which exception it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// An error for input that is wrong.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error for a call's arguments that a model could have written.
    pub fn unfit_arguments(message: impl Display) -> Self {
        let mut error = Self::invalid(message);
        error.0.code = Some(ReasonCode::InvalidToolArguments);
        error
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        let mut error = Self::new(ErrorKind::Unavailable, message);
        // The cause may name a path or a server.
        error.0.text = "The permission system is unavailable, so nothing was done.".to_owned();
        error
    }

    fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        let (text, needs) = (message.clone(), Vec::new());
        Self(Box::new(Details {
            kind,
            message,
            text,
            code: None,
            rule: None,
            needs,
            request_id: None,
        }))
    }

    /// The kernel's refusal of something that is no call.
    pub(crate) fn refused(error: OperationError) -> Self {
        let text = error.to_string();
        Self::of(&error, ErrorKind::Denied, text)
    }

    /// The error of `outcome`, if it has one. `text` is the outcome as a model is told it.
    pub(crate) fn of_outcome<T>(outcome: &Outcome<T>, text: &str) -> Option<Self> {
        let kind = match outcome {
            Outcome::Succeeded { .. } => return None,
            Outcome::Denied { .. } => ErrorKind::Denied,
            Outcome::Failed { error } if error.code == ReasonCode::InvalidToolArguments => {
                ErrorKind::Invalid
            }
            Outcome::Failed { .. } => ErrorKind::ToolFailed,
        };
        Some(Self::of(outcome.error()?, kind, text.to_owned()))
    }

    fn of(error: &OperationError, kind: ErrorKind, text: String) -> Self {
        let details = error.denial_details();
        let is_open =
            details.request.as_ref().is_some_and(|it| it.status != EscalationStatus::Rejected);
        let kind = match kind {
            _ if error.code.is_infrastructure() => ErrorKind::Unavailable,
            ErrorKind::Denied if is_open => ErrorKind::ApprovalRequired,
            kind => kind,
        };
        Self(Box::new(Details {
            kind,
            message: text.clone(),
            text,
            code: Some(error.code.clone()),
            rule: details.rule,
            needs: details.needs,
            request_id: details.request.map(|request| request.id),
        }))
    }

    /// Tells the programmer more, and a model nothing.
    pub(crate) fn with_note(mut self, note: impl Display) -> Self {
        self.0.message = format!("{}\n{note}", self.0.message);
        self
    }
}

impl From<InvalidValue> for Error {
    fn from(error: InvalidValue) -> Self {
        Self::invalid(error)
    }
}

impl From<sharedos_admin::Error> for Error {
    fn from(error: sharedos_admin::Error) -> Self {
        use sharedos_admin::ErrorKind::{Denied, Invalid, NotFound};

        match error.kind() {
            Invalid | NotFound => Self::invalid(error.problem()),
            Denied => Self::new(ErrorKind::Denied, error.problem()),
            _ => Self::unavailable(error.problem()),
        }
    }
}

/// Reads options. A key that is null counts as left out only where its type allows that.
pub(crate) fn read<T: DeserializeOwned>(options: Value) -> Result<T> {
    serde_path_to_error::deserialize(options).map_err(Error::invalid)
}

pub(crate) fn no_such_method(method: &str) -> Error {
    Error::invalid(format!("there is no method {method:?}"))
}
