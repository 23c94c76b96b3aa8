//! Labels between a session and its delegates.
//!
//! A sub-agent is told what its lead has read, and its answer goes back. The kernel sees neither
//! text, so the two sessions are given the same labels.

use std::collections::BTreeSet;
use std::sync::Arc;

use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    AccessContext, Address, CapabilityGrant, Label, LabelStore, PortError, RaisedLabel, Timestamp,
    async_trait,
};

use crate::storage::Ports;

/// Everyone whose authority reaches the actor of `context`, by the grants that `stored` has.
pub(crate) async fn delegators(
    stored: &Ports,
    context: &AccessContext,
) -> Result<BTreeSet<Address>, PortError> {
    let mut delegators = BTreeSet::new();
    if context.authority == context.owner {
        return Ok(delegators);
    }
    delegators.insert(context.authority.clone());
    let parents_of = |grants: &[CapabilityGrant]| {
        let ids: BTreeSet<_> = grants.iter().filter_map(|it| it.parent_grant_id.clone()).collect();
        Vec::from_iter(ids)
    };
    let mut ids = parents_of(&stored.grants.load(context).await?);
    for _ in 0..MAX_ANCESTORS {
        if ids.is_empty() {
            break;
        }
        let ancestors = stored.ancestors.ancestors(&context.namespace_id, &ids).await?;
        delegators.extend(ancestors.iter().map(|grant| grant.issuer.clone()));
        ids = parents_of(&ancestors);
    }
    delegators.remove(&context.owner);
    Ok(delegators)
}

/// A label store in which a delegate's session shares its labels with those of the same id above it.
pub(crate) struct SharedLabels(pub(crate) Arc<Ports>);

impl SharedLabels {
    /// The context's own session, and then its delegators'.
    async fn sessions(&self, context: &AccessContext) -> Result<Vec<AccessContext>, PortError> {
        let actors = [context.actor.clone()].into_iter().chain(delegators(&self.0, context).await?);
        Ok(actors.map(|actor| AccessContext { actor, ..context.clone() }).collect())
    }
}

#[async_trait]
impl LabelStore for SharedLabels {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        let store = &self.0.labels;
        if context.authority == context.owner {
            return store.labels(context).await;
        }
        let mut held = Vec::new();
        for session in self.sessions(context).await? {
            held.push((store.labels(&session).await?, session));
        }
        // The kernel raises no label that this returns, so each session must be given it here.
        let all: BTreeSet<_> = held.iter().flat_map(|(labels, _)| labels).cloned().collect();
        for (labels, session) in &held {
            let lacking = all.iter().filter(|label| !labels.contains(label));
            let lacking: Vec<_> =
                lacking.map(|it| RaisedLabel::new(it.clone(), Timestamp::now())).collect();
            if !lacking.is_empty() {
                store.raise(session, &lacking).await?;
            }
        }
        Ok(all.into_iter().collect())
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        for session in self.sessions(context).await? {
            self.0.labels.raise(&session, labels).await?;
        }
        Ok(())
    }
}
