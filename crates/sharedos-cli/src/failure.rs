//! How a command ends short of success, and the exit status for each way.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use sharedos_ports::{PortError, ReasonCode};

use crate::show::{self, RED};

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    /// Nobody reads the output any more.
    Done = 0,
    Failed = 1,
    Usage = 2,
    Denied = 3,
    FailedClosed = 4,
}

impl Status {
    pub(crate) fn of_denial(code: &ReasonCode) -> Self {
        if code.is_infrastructure() { Self::FailedClosed } else { Self::Denied }
    }

    pub(crate) fn saying(self, message: impl ToString) -> Failure {
        Failure { status: self, message: message.to_string() }
    }

    /// For an ending that standard output has told of.
    pub(crate) fn silently(self) -> Failure {
        self.saying("")
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

pub(crate) fn usage(message: impl ToString) -> Failure {
    Status::Usage.saying(message)
}

impl<E: Into<PortError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.downcast_ref().map(std::io::Error::kind) {
            Some(ErrorKind::BrokenPipe) => Status::Done.silently(),
            _ => Status::Failed.saying(error),
        }
    }
}

impl Failure {
    pub(crate) fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            drop(writeln!(
                anstream::stderr(),
                "{RED}error:{RED:#} {}",
                show::safe_lines(&self.message)
            ));
        }
        ExitCode::from(self.status as u8)
    }
}
