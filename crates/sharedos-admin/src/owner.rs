//! The owner of one tenant, who issues its grants and answers its requests.

use std::fmt;
use std::sync::Arc;

use sharedos_ports::{AccessContext, Address, Id, Identity, NamespaceId, Purpose};
use sharedos_store::sql::{AuthorityStore, Operator};

use crate::error::Result;
use crate::user::user_name;

type Guard = dyn Fn() -> Result + Send + Sync;

/// Administers one tenant's grants and requests, in a database or in memory. Clones are cheap.
#[derive(Clone)]
pub struct Owner {
    pub(crate) store: Arc<dyn AuthorityStore>,
    pub(crate) id: NamespaceId,
    pub(crate) owner: Address,
    pub(crate) guard: Option<Arc<Guard>>,
    operator: Option<String>,
}

/// Who acts, and on what authority.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Acting {
    /// The actor.
    pub actor: Address,
    /// What it acts for.
    pub purpose: Purpose,
    /// Whose grants it uses, if not the owner's.
    pub via: Option<Address>,
    /// Which of its sessions this is, if not the default one. Each has its own home in the sandbox.
    pub session: Option<Id>,
}

impl Acting {
    /// `actor`, with the grants that it has from the owner.
    pub fn new(actor: Address, purpose: Purpose) -> Self {
        Self { actor, purpose, via: None, session: None }
    }
}

impl Owner {
    /// `owner`, in the tenant `id` of `store`.
    pub fn new(store: impl AuthorityStore + 'static, id: NamespaceId, owner: Address) -> Self {
        Self { store: Arc::new(store), id, owner, guard: None, operator: None }
    }

    /// Has the trail name `operator` for each change, in place of this process's user.
    #[must_use]
    pub fn represented_by(self, operator: String) -> Self {
        Self { operator: Some(operator), ..self }
    }

    /// Who the trail names for each change, on the owner's behalf.
    pub fn operator(&self) -> Operator {
        let login = self.operator.clone().unwrap_or_else(user_name);
        Operator { login, namespace_id: self.id.clone(), owner: self.owner.clone() }
    }

    pub(crate) fn check_guard(&self) -> Result {
        self.guard.as_ref().map_or(Ok(()), |guard| guard())
    }

    /// The context in which `acting` acts here, with no tool namespace switched on.
    pub fn bare_context(&self, acting: &Acting) -> AccessContext {
        let Acting { actor, purpose, via, session } = acting.clone();
        let mut context = AccessContext::new(self.id.clone(), actor, self.owner.clone(), purpose);
        if let Some(delegator) = via {
            context.authority = delegator;
        }
        if let Some(session) = session {
            context.session = session;
        }
        context
    }

    /// The context in which `identity` has acted here, with no tool namespace switched on.
    pub fn context_of(&self, identity: &Identity) -> AccessContext {
        let mut acting = Acting::new(identity.actor.clone(), identity.purpose.clone());
        acting.via = Some(identity.authority.clone());
        acting.session = Some(identity.session.clone());
        AccessContext { trace_id: identity.trace_id.clone(), ..self.bare_context(&acting) }
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Owner").field("id", &self.id).finish_non_exhaustive()
    }
}
