//! Why a client's files could not be read or written.

use std::fmt::Display;

/// The result of all that this crate does.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A message for people that names the cause and the remedy. It can quote a client's files.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(cause)
    }
}
