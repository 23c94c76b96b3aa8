//! The key by which grants are loaded.

use sharedos_ports::{AccessContext, Address, CapabilityGrant, NamespaceId};

/// One actor's grants from one authority in one namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct GrantScope {
    pub(crate) namespace: NamespaceId,
    pub(crate) subject: Address,
    pub(crate) issuer: Address,
}

impl From<&CapabilityGrant> for GrantScope {
    fn from(grant: &CapabilityGrant) -> Self {
        Self {
            namespace: grant.namespace_id.clone(),
            subject: grant.subject.clone(),
            issuer: grant.issuer.clone(),
        }
    }
}

impl From<&AccessContext> for GrantScope {
    fn from(context: &AccessContext) -> Self {
        Self {
            namespace: context.namespace_id.clone(),
            subject: context.actor.clone(),
            issuer: context.authority.clone(),
        }
    }
}
