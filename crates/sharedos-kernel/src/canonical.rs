//! The hashes of grants and of requests for them.
//!
//! These types declare their fields in alphabetical order, so plain serialisation is already
//! RFC 8785, at a tenth of the cost. Only free-form metadata needs the general algorithm.

use std::fmt::Write;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Address, Capability, CapabilityGrant, CapabilityRequest, Digest, Id,
    NamespaceId, Purpose, Timestamp,
};

/// The hash of the grants as an array in order of id.
pub(crate) fn authority_hash(by_id: &[&CapabilityGrant]) -> serde_json::Result<Digest> {
    let mut json = vec![b'['];
    for (position, grant) in by_id.iter().enumerate() {
        if position > 0 {
            json.push(b',');
        }
        match grant.metadata {
            None => serde_json::to_writer(&mut json, grant)?,
            Some(_) => serde_json_canonicalizer::to_writer(grant, &mut json)?,
        }
    }
    json.push(b']');
    Ok(Digest::of_bytes(json))
}

/// Describes `lacking` as a request by the context's actor. Capabilities are merged and sorted
/// first, so the id depends on what is asked and not on how.
pub(crate) fn capability_request(
    context: &AccessContext,
    lacking: impl IntoIterator<Item = Capability>,
    requested_at: Timestamp,
) -> Option<Box<CapabilityRequest>> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Asked<'a> {
        capabilities: &'a [Capability],
        namespace_id: &'a NamespaceId,
        owner: &'a Address,
        purpose: &'a Purpose,
        requester: &'a Address,
    }

    let mut capabilities = Vec::from_iter(lacking);
    capabilities.iter_mut().for_each(|capability| capability.resource.owner = None);
    capabilities.sort_unstable_by(|a, b| (&a.resource, a.scope).cmp(&(&b.resource, b.scope)));
    capabilities.dedup_by(|next, kept| {
        let same = (&next.resource, next.scope) == (&kept.resource, kept.scope);
        kept.actions.extend(next.actions.extract_if(.., |_| same));
        same
    });
    for Capability { actions, .. } in &mut capabilities {
        actions.sort_unstable();
        actions.dedup();
    }
    if capabilities.is_empty() {
        return None;
    }

    let AccessContext { namespace_id, actor: requester, owner, purpose, .. } = context;
    let asked = Asked { capabilities: &capabilities, namespace_id, owner, purpose, requester };
    let (mut json, mut id) = (Vec::with_capacity(512), String::with_capacity(71));
    serde_json::to_writer(&mut json, &asked).ok()?;
    write!(id, "capreq-{}", Digest::of_bytes(json)).ok()?;
    Some(Box::new(CapabilityRequest {
        id: Id::new(id).ok()?,
        namespace_id: namespace_id.clone(),
        requester: requester.clone(),
        owner: owner.clone(),
        capabilities,
        purpose: purpose.clone(),
        constraints: None,
        requested_at,
        metadata: None,
    }))
}
