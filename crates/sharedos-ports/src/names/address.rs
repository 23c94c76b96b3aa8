//! Who acts, owns, grants and receives.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::Id;
use crate::error::InvalidValue;

/// A person, agent, group or service. As text, `agent:scout`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Address {
    /// A person.
    Human {
        /// The host's id for them.
        user_id: Id,
    },
    /// An agent.
    Agent {
        /// The host's id for it.
        agent_id: Id,
    },
    /// The members of a conversation.
    Group {
        /// The host's id for the conversation.
        conversation_id: Id,
    },
    /// A program that is not an agent.
    Service {
        /// The host's id for it.
        service_id: Id,
    },
}

impl Address {
    /// `human`, `agent`, `group` or `service`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Human { .. } => "human",
            Self::Agent { .. } => "agent",
            Self::Group { .. } => "group",
            Self::Service { .. } => "service",
        }
    }

    /// The id within that kind.
    pub fn id(&self) -> &Id {
        match self {
            Self::Human { user_id: id }
            | Self::Agent { agent_id: id }
            | Self::Group { conversation_id: id }
            | Self::Service { service_id: id } => id,
        }
    }
}

impl FromStr for Address {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.split_once(':') {
            Some(("human", id)) => Ok(Self::Human { user_id: id.parse()? }),
            Some(("agent", id)) => Ok(Self::Agent { agent_id: id.parse()? }),
            Some(("group", id)) => Ok(Self::Group { conversation_id: id.parse()? }),
            Some(("service", id)) => Ok(Self::Service { service_id: id.parse()? }),
            _ => Err(InvalidValue::text(
                "address",
                text,
                "write human:ID, agent:ID, group:ID or service:ID",
            )),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.id())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
