//! What administering grants and requests needs of a store.

use sharedos_ports::{CapabilityGrant, GrantId, NamespaceId, async_trait};

use super::{Operator, Request, Result, Store, StoredGrant};

/// Keeps grants and requests, and records each change to them. [`Store`]'s methods of the same
/// names say what each one promises.
#[async_trait]
pub trait AuthorityStore: Send + Sync {
    /// Issues a grant, unless its id has been used.
    async fn issue(&self, grant: CapabilityGrant, by: &Operator) -> Result<()>;

    /// Ends those of `ids` that have not been revoked yet, and returns them.
    async fn revoke(&self, ids: Vec<GrantId>, by: &Operator) -> Result<Vec<GrantId>>;

    /// One grant of a tenant, ended or not.
    async fn grant(&self, tenant: &NamespaceId, id: &GrantId) -> Result<Option<StoredGrant>>;

    /// Every grant of a tenant, oldest first.
    async fn grants(&self, tenant: &NamespaceId) -> Result<Vec<StoredGrant>>;

    /// The ids of a tenant's grants that start with `prefix`, oldest first.
    async fn grant_ids(&self, tenant: &NamespaceId, prefix: &str) -> Result<Vec<GrantId>>;

    /// A tenant's pending requests, oldest first.
    async fn requests(&self, tenant: &NamespaceId) -> Result<Vec<Request>>;

    /// The pending requests that a process has since replaced, and that can still be answered.
    async fn superseded_requests(&self, tenant: &NamespaceId) -> Result<Vec<Request>>;

    /// Approves a request by issuing `grant`.
    async fn approve(&self, request: &Request, grant: CapabilityGrant, by: &Operator)
    -> Result<()>;

    /// Turns a request down. The agent is told `reason`.
    async fn reject(&self, request: &Request, reason: Option<&str>, by: &Operator) -> Result<()>;
}

#[async_trait]
impl AuthorityStore for Store {
    async fn issue(&self, grant: CapabilityGrant, by: &Operator) -> Result<()> {
        self.issue(vec![grant], by).await
    }

    async fn revoke(&self, ids: Vec<GrantId>, by: &Operator) -> Result<Vec<GrantId>> {
        self.revoke(ids, by).await
    }

    async fn grant(&self, tenant: &NamespaceId, id: &GrantId) -> Result<Option<StoredGrant>> {
        self.grant(tenant, id).await
    }

    async fn grants(&self, tenant: &NamespaceId) -> Result<Vec<StoredGrant>> {
        self.grants(tenant).await
    }

    async fn grant_ids(&self, tenant: &NamespaceId, prefix: &str) -> Result<Vec<GrantId>> {
        self.grant_ids(tenant, prefix).await
    }

    async fn requests(&self, tenant: &NamespaceId) -> Result<Vec<Request>> {
        self.requests(tenant).await
    }

    async fn superseded_requests(&self, tenant: &NamespaceId) -> Result<Vec<Request>> {
        self.superseded_requests(tenant).await
    }

    async fn approve(
        &self,
        request: &Request,
        grant: CapabilityGrant,
        by: &Operator,
    ) -> Result<()> {
        self.approve(request, grant, by).await
    }

    async fn reject(&self, request: &Request, reason: Option<&str>, by: &Operator) -> Result<()> {
        self.reject(request, reason, by).await
    }
}
