//! Why a fetch or a push was not made, in words for the program that asked.

use std::io;

use sharedos_ports::InvalidValue;

use crate::linux::net::Refusal;

pub(super) type Result<T = (), E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The remote has answered that it does not take the push.
    #[error("{0}")]
    Rejected(String),
    /// The real push had begun, and has no answer.
    #[error("{0}\nThe push had begun, so fetch to see whether it has arrived.")]
    CutOff(Box<Self>),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub(super) fn new(why: impl Into<String>) -> Self {
        Self::Other(why.into())
    }
}
