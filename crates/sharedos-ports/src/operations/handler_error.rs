//! How a handler or provider ends short of success.

use super::outcome::OperationError;
use crate::error::PortError;
use crate::names::ReasonCode;

/// Why a handler or provider did not finish.
///
/// `?` turns any error into [`Internal`](Self::Internal), so text reaches an agent only when a
/// handler asks for that with [`HandlerError::failed`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HandlerError {
    /// A failure whose code and message are meant for the caller.
    #[error(transparent)]
    Failed(OperationError),
    /// The same, with the promise that nothing was changed. The kernel gives back the uses that it
    /// charged, and lets the caller's id be used again.
    #[error(transparent)]
    Unchanged(OperationError),
    /// The guard refused an entry that the operation cannot do without, and nothing was changed.
    /// The caller gets `host_policy_denied`, and it is settled as [`Unchanged`](Self::Unchanged) is.
    #[error("an entry that the operation needs was refused")]
    EntryRefused,
    /// The work was cancelled, and has stopped. Part of it may have been done.
    #[error("the work was cancelled")]
    Interrupted,
    /// Anything else. The caller learns only that the operation failed.
    #[error(transparent)]
    Internal(PortError),
}

impl HandlerError {
    /// A failure that the caller is shown as it stands.
    pub fn failed(code: ReasonCode, message: impl Into<String>) -> Self {
        Self::Failed(OperationError::new(code, message))
    }

    /// A failure that the caller is shown as it stands, and that is certain to have changed nothing.
    pub fn unchanged(code: ReasonCode, message: impl Into<String>) -> Self {
        Self::Unchanged(OperationError::new(code, message))
    }

    /// Arguments that fit the schema and still make no sense. Say how to mend them.
    pub fn invalid_arguments(message: impl Into<String>) -> Self {
        Self::failed(ReasonCode::InvalidToolArguments, message)
    }
}

impl<E: Into<PortError> + Unpin> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self::Internal(error.into())
    }
}

// An error type that converts from every error would convert from itself in two ways, which Rust
// forbids. So the conversion above asks for `Unpin`, which errors have, and this one type opts out.
impl Unpin for HandlerError where for<'a> &'a Self: sealed::Never {}

mod sealed {
    /// Nothing implements this.
    pub trait Never {}
}
