//! Describing authority that an actor lacks.

use std::sync::Arc;

use sharedos_ports::{AccessContext, Capability, CapabilityRequest, Id, Timestamp};

use super::hash;

/// `lacking` as a request by the context's actor, unless it is empty.
pub(crate) fn request_for(
    context: &AccessContext,
    lacking: impl IntoIterator<Item = Capability>,
    requested_at: Timestamp,
) -> Option<Arc<CapabilityRequest>> {
    let capabilities = merged(lacking);
    if capabilities.is_empty() {
        return None;
    }
    let hash = hash::of_request(&capabilities, context).ok()?;
    let id = Id::new(format!("capreq-{hash}")).ok()?;
    Some(Arc::new(CapabilityRequest::new(id, context, capabilities, requested_at)))
}

/// In one order and without repeats, so that an id depends on what is asked and not on how.
fn merged(capabilities: impl IntoIterator<Item = Capability>) -> Vec<Capability> {
    let mut capabilities = Vec::from_iter(capabilities);
    for capability in &mut capabilities {
        capability.resource.owner = None;
    }
    capabilities.sort_unstable_by(|a, b| (&a.resource, a.scope).cmp(&(&b.resource, b.scope)));
    capabilities.dedup_by(|next, kept| {
        let is_same_place = next.resource == kept.resource && next.scope == kept.scope;
        if is_same_place {
            kept.actions.append(&mut next.actions);
        }
        is_same_place
    });
    for capability in &mut capabilities {
        capability.actions.sort_unstable();
        capability.actions.dedup();
    }
    capabilities
}
