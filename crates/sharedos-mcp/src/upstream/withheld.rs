//! The reasons why a server's tool cannot be granted.

use std::fmt;

use serde::{Serialize, Serializer};
use sharedos_ports::ReasonCode;

/// Why a server's tool is withheld. It is shown and serialized as its code and an explanation, which
/// may quote the server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Withheld {
    /// Its definition cannot be used, for the reason given.
    DefinitionInvalid(String),
    /// Its definition differs from the pinned one.
    DefinitionChanged,
    /// It was not there when the server's tools were pinned.
    DefinitionNew,
    /// The server's `requires` table names a tool or an argument that the server lacks, which
    /// withholds all of its tools.
    BindingInvalid(String),
    /// The server has a `requires` table, and the tool is not in it.
    NotInRequires,
    /// It is past the limit that is named. This may also be said of a whole list.
    OverLimit(String),
}

impl Withheld {
    /// Whether the tool waits for someone to review its definition and pin it.
    pub fn awaits_trust(&self) -> bool {
        matches!(self, Self::DefinitionChanged | Self::DefinitionNew)
    }

    /// The cause that the kernel records when it refuses a call of the tool.
    pub fn code(&self) -> ReasonCode {
        ReasonCode::custom(match self {
            Self::DefinitionInvalid(_) => "definition_invalid",
            Self::DefinitionChanged => "definition_changed",
            Self::DefinitionNew => "definition_new",
            Self::BindingInvalid(_) => "binding_invalid",
            Self::NotInRequires => "not_in_requires",
            Self::OverLimit(_) => "over_limit",
        })
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explanation = match self {
            Self::DefinitionInvalid(problem)
            | Self::BindingInvalid(problem)
            | Self::OverLimit(problem) => problem,
            Self::DefinitionChanged => "it has changed since the server's tools were trusted",
            Self::DefinitionNew => "it has appeared since the server's tools were trusted",
            Self::NotInRequires => "it is not in `requires`",
        };
        write!(f, "{}: {explanation}", self.code())
    }
}

impl Serialize for Withheld {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
