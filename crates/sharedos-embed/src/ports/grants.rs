//! The program's grants, and the stored ones.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{
    AccessContext, CapabilityGrant, DelegationResolver, GrantId, GrantSet, GrantSource,
    GrantSourceError, NamespaceId, PortError, async_trait, json,
};

use crate::delegates::delegators;
use crate::error::read;
use crate::exchange::{Exchange, Port};
use crate::shown;
use crate::storage::Ports;
use crate::terms::Terms;

/// The store still has what was approved or delegated.
pub(crate) struct BothSources(pub(crate) Arc<Ports>);

async fn ask_program(context: &AccessContext) -> Result<Vec<CapabilityGrant>, GrantSourceError> {
    let exchange = Exchange::current().map_err(GrantSourceError::Unavailable)?;
    let answer = exchange.ask(Port::Grants, shown::context(context)).await;
    let grants = match answer.map_err(GrantSourceError::Unavailable)? {
        Value::Array(given) => given.into_iter().map(|it| read_grant(it, context)).collect(),
        _ => Err("the answer is not a list of grants".into()),
    };
    grants.map_err(GrantSourceError::InvalidMaterial)
}

/// Reads a whole grant in the protocol's form, or the terms of one for this very context.
fn read_grant(given: Value, context: &AccessContext) -> Result<CapabilityGrant, PortError> {
    if given.get("capabilities").is_some() {
        return Ok(json::from_value(given)?);
    }
    Ok(read::<Terms>(given)?.supplied_to(context)?)
}

#[async_trait]
impl GrantSource for BothSources {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        Exchange::current().map_err(GrantSourceError::Unavailable)?.set_context(context);
        let mut grants = ask_program(context).await?;
        grants.extend(self.0.grants.load(context).await?.iter().cloned());
        Ok(grants.into())
    }
}

#[async_trait]
impl DelegationResolver for BothSources {
    /// A parent that is not stored is looked for among what the program gives each delegator.
    async fn ancestors(
        &self,
        tenant: &NamespaceId,
        ids: &[GrantId],
    ) -> Result<Vec<CapabilityGrant>, PortError> {
        let mut found = self.0.ancestors.ancestors(tenant, ids).await?;
        let mut missing = ids.to_vec();
        missing.retain(|id| found.iter().all(|grant| grant.id != *id));
        if missing.is_empty() {
            return Ok(found);
        }
        let context = Exchange::current()?.context().ok_or("no grants have been loaded")?;
        for actor in delegators(&self.0, &context).await? {
            let authority = context.owner.clone();
            let held = ask_program(&AccessContext { actor, authority, ..context.clone() }).await?;
            found.extend(held.into_iter().filter(|grant| missing.contains(&grant.id)));
        }
        Ok(found)
    }
}
