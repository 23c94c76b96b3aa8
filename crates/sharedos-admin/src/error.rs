//! Why something was not done.

use std::fmt::Display;
use std::path::Path;

use sharedos_ports::{InvalidValue, OperationError, PortError};
use sharedos_store::sql::StoreError;

/// The result of all that this crate does.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A [kind](Self::kind) for programs, and a message for people that names the cause and the remedy.
///
/// The message can quote files, agents and servers. Pass it through
/// [`safe_lines`](crate::text::safe_lines) before it reaches a terminal.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}{for_the_command}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    for_the_command: &'static str,
    refusal: Option<Box<OperationError>>,
}

/// What sort of [`Error`] it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input or the configuration is wrong.
    Invalid,
    /// The configuration has not been trusted as it stands.
    Untrusted,
    /// No grant, request, token, session or holder has that name.
    NotFound,
    /// The authority that it would take is lacking.
    Denied,
    /// Something that a decision depends on could not be established.
    FailedClosed,
    /// The store could not be opened, or is not the one that was trusted.
    StoreUnavailable,
    /// A later release wrote the store.
    StoreTooNew,
    /// A signal cut the work short.
    Interrupted,
    /// Anything else, such as a failed write or a broken audit chain.
    Failed,
}

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message without the remedy that only a user of the command could follow, such as an option.
    pub fn problem(&self) -> &str {
        &self.message
    }

    /// Ends the message with a `remedy` that names the command or its options.
    #[must_use]
    pub(crate) fn for_the_command(self, remedy: &'static str) -> Self {
        Self { for_the_command: remedy, ..self }
    }

    /// The kernel's own refusal, if that is what this error is.
    pub fn refusal(&self) -> Option<&OperationError> {
        self.refusal.as_deref()
    }

    /// An error of this `kind`.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), for_the_command: "", refusal: None }
    }

    /// An error for input that is wrong.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error that no other kind describes.
    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// The kernel's refusal as an error.
    pub fn refused(refusal: OperationError) -> Self {
        let is_outage = refusal.code.is_infrastructure();
        let kind = if is_outage { ErrorKind::FailedClosed } else { ErrorKind::Denied };
        let error = Self::new(kind, format!("denied {refusal}"));
        Self { refusal: Some(Box::new(refusal)), ..error }
    }

    /// A mistake that begins at the byte `offset` of `text`, which was read from `file`.
    pub fn at_line(file: &Path, text: &str, offset: usize, problem: impl Display) -> Self {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Self::invalid(format!("{}, line {line}: {problem}", file.display()))
    }
}

macro_rules! failures {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::failed(cause)
            }
        }
    )*};
}

failures!(std::io::Error, serde_json::Error, InvalidValue, PortError, StoreError);
