//! How a command ends short of success, and the exit status for each way.

use std::io::{self, Write};
use std::process::ExitCode;

use sharedos_host::ErrorKind;
use sharedos_host::text::safe_lines;
use sharedos_ports::ReasonCode;

use crate::show::RED;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    /// Nobody reads the output any more.
    Done,
    Failed,
    Usage,
    Denied,
    FailedClosed,
    /// That of the program which `run` ran.
    OfProgram(u8),
}

impl Status {
    fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Denied => 3,
            Self::FailedClosed => 4,
            Self::OfProgram(code) => code,
        }
    }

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

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
}

pub(crate) fn usage(message: impl ToString) -> Failure {
    Status::Usage.saying(message)
}

impl From<sharedos_host::Error> for Failure {
    fn from(error: sharedos_host::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid | ErrorKind::StoreTooNew => Status::Usage,
            ErrorKind::Denied => Status::Denied,
            ErrorKind::Untrusted | ErrorKind::FailedClosed => Status::FailedClosed,
            _ => Status::Failed,
        };
        status.saying(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Status::Done.silently(),
            _ => Status::Failed.saying(error),
        }
    }
}

impl Failure {
    pub(crate) fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            let message = safe_lines(&self.message);
            drop(writeln!(anstream::stderr(), "{RED}error:{RED:#} {message}"));
        }
        ExitCode::from(self.status.code())
    }
}
