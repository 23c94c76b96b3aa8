//! Who is asking.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::{Address, Id, Namespace, NamespaceId, Purpose, Timestamp};

/// The identity under which a turn runs. It holds no grants, and JSON that adds some is refused.
///
/// The host builds it from what it has authenticated, and so vouches that `authority` speaks for
/// `owner`.
///
/// It will gain fields. Start from [`new`](Self::new), or end a literal with `..context`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessContext {
    /// The tenant.
    pub namespace_id: NamespaceId,
    /// Who acts.
    pub actor: Address,
    /// Whose grants the actor exercises.
    pub authority: Address,
    /// Whose resources are acted on.
    pub owner: Address,
    /// The purpose that the actor states.
    pub purpose: Purpose,
    /// Ties the turn's records together.
    pub trace_id: Id,
    /// The execution that the turn belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<Id>,
    /// Which of the actor's memories this is, such as one long conversation. The host sets it, and
    /// a sandbox keeps a home folder for each.
    #[serde(default = "default_session", skip_serializing_if = "is_default_session")]
    pub session: Id,
    /// The tool namespaces that the user has switched on. All others are off.
    pub enabled_tool_namespaces: BTreeSet<Namespace>,
    /// When the request arrived. Grants that start later do not count in this turn.
    pub now: Timestamp,
}

pub(crate) fn default_session() -> Id {
    Id::literal("default")
}

pub(crate) fn is_default_session(session: &Id) -> bool {
    *session == default_session()
}

impl AccessContext {
    /// `actor` working for `owner` under the owner's own grants: as of now, with a new trace and
    /// no tool namespace enabled.
    pub fn new(
        namespace_id: NamespaceId,
        actor: Address,
        owner: Address,
        purpose: Purpose,
    ) -> Self {
        Self {
            namespace_id,
            actor,
            authority: owner.clone(),
            owner,
            purpose,
            trace_id: Id::random(),
            execution_id: None,
            session: default_session(),
            enabled_tool_namespaces: BTreeSet::new(),
            now: Timestamp::now(),
        }
    }

    /// The same context as of now, in which grants that were issued meanwhile count.
    #[must_use]
    pub fn renewed(&self) -> Self {
        Self { now: self.now.max(Timestamp::now()), ..self.clone() }
    }

    /// The context in which `delegate` acts under what this actor has passed on to it.
    #[must_use]
    pub fn for_delegate(&self, delegate: Address) -> Self {
        let authority = self.actor.clone();
        Self { actor: delegate, authority, ..self.renewed() }
    }

    /// Switches a tool namespace on.
    pub fn enable(mut self, namespace: Namespace) -> Self {
        self.enabled_tool_namespaces.insert(namespace);
        self
    }
}
