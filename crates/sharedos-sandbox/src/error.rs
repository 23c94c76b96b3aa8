//! Why a process was not started.

use std::io;

use sharedos_ports::OperationError;

/// Why a process was not started. It never runs unconfined instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This machine cannot confine. The text names what is missing, and the remedy.
    #[error("this machine cannot confine a process: {0}")]
    Unavailable(String),
    /// The kernel refused the process, or could not put its start on the record.
    #[error(transparent)]
    Refused(#[from] OperationError),
    /// The program or the options make no sense. The text says how to mend them.
    #[error("{0}")]
    Invalid(String),
    /// The operating system refused a step.
    #[error("the sandbox could not be set up: {0}")]
    Io(#[from] io::Error),
}
