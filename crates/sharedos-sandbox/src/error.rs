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
    #[error("the sandbox could not be set up: {0}{remedy}", remedy = remedy_for(.0))]
    Io(#[from] io::Error),
}

/// What can run out on a machine that lacks nothing, in the system's words, with the remedy.
const SHORTAGES: [(&str, &str); 5] = [
    ("Too many open files in system", "End some programs, or raise the sysctl `fs.file-max`"),
    ("Too many open files", MORE_DESCRIPTORS),
    ("No file descriptors available", MORE_DESCRIPTORS),
    ("Resource temporarily unavailable", "End some processes, or raise `ulimit -u`"),
    ("Cannot allocate memory", "Free some memory"),
];

const MORE_DESCRIPTORS: &str = "Run fewer commands at once, or raise `ulimit -n` for SharedOS";

/// The remedy, if a problem is that something has run out. It goes by the text, which is all that
/// a helper or bubblewrap gives.
pub(crate) fn shortage(problem: &impl ToString) -> Option<&'static str> {
    let problem = problem.to_string();
    SHORTAGES.iter().find(|(sign, _)| problem.contains(sign)).map(|(_, remedy)| *remedy)
}

fn remedy_for(error: &io::Error) -> String {
    shortage(error).map(|remedy| format!(". {remedy}")).unwrap_or_default()
}
