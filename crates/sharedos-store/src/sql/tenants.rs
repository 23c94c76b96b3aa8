//! Which tenants a store has, and who owns each. No table lists them, so their rows are asked.

use sharedos_ports::{Address, AuditEvent, CapabilityGrant, NamespaceId, Timestamp};

use super::db::values;
use super::{Request, Result, Store};

impl Store {
    /// The tenants that have a grant or a request.
    pub async fn tenants(&self) -> Result<Vec<NamespaceId>> {
        let sql = "SELECT namespace FROM grants UNION SELECT namespace FROM requests ORDER BY 1";
        self.readers.query(sql, vec![]).await?.iter().map(|row| row.parse(0)).collect()
    }

    /// The owners that the pending requests and the grants of `tenant` name or, if those name none,
    /// its events among the store's last 100,000. A damaged row names none.
    pub async fn owners(&self, tenant: &NamespaceId) -> Result<Vec<Address>> {
        let mut owners = self.owners_in_requests(tenant).await?;
        owners.extend(self.owners_in_grants(tenant).await?);
        if owners.is_empty() {
            owners = self.owners_in_events(tenant).await?;
        }
        owners.sort_by_cached_key(Address::to_string);
        owners.dedup();
        Ok(owners)
    }

    async fn owners_in_requests(&self, tenant: &NamespaceId) -> Result<Vec<Address>> {
        let sql = "SELECT body FROM requests \
            WHERE resolved_at = 0 AND namespace = $1 AND holds_until > $2";
        let rows = self.readers.query(sql, values![tenant, Timestamp::now()]).await?;
        let requests = rows.iter().filter_map(|row| row.json::<Request>(0).ok());
        Ok(requests.map(|request| request.identity.owner.clone()).collect())
    }

    /// Each approval is a grant, so only the latest of each issuer is read.
    async fn owners_in_grants(&self, tenant: &NamespaceId) -> Result<Vec<Address>> {
        let sql = "SELECT body FROM grants WHERE seq IN \
            (SELECT MAX(seq) FROM grants WHERE namespace = $1 GROUP BY issuer)";
        let rows = self.readers.query(sql, values![tenant]).await?;
        let grants = rows.iter().filter_map(|row| row.json::<CapabilityGrant>(0).ok());
        let owner_of = |grant: CapabilityGrant| {
            let named = grant.capabilities.iter().find_map(|it| it.resource.owner.clone());
            // The issuer of a derived grant is only a delegator.
            named.or(grant.parent_grant_id.is_none().then_some(grant.issuer))
        };
        Ok(grants.filter_map(owner_of).collect())
    }

    /// Events have no index by tenant. The bound keeps a mistyped name from reading the whole trail.
    async fn owners_in_events(&self, tenant: &NamespaceId) -> Result<Vec<Address>> {
        let sql = "SELECT body FROM events WHERE seq > (SELECT head FROM state) - 100000 \
            AND replace(body, $1, '') <> body ORDER BY seq DESC LIMIT 256";
        let field = format!("\"namespaceId\":{}", serde_json::json!(tenant));
        let rows = self.readers.query(sql, values![field.as_str()]).await?;
        let events = rows.iter().filter_map(|row| row.json::<AuditEvent>(0).ok());
        let own = events.filter(|event| event.identity.namespace_id == *tenant);
        Ok(own.map(|event| event.identity.owner.clone()).collect())
    }
}
