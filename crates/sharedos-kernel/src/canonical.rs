//! The hashes of grants and of requests for them.
//!
//! These types declare their fields in alphabetical order, so plain serialisation is already
//! RFC 8785, at a tenth of the cost. Only free-form metadata needs the general algorithm.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Address, Capability, CapabilityGrant, CapabilityRequest, Digest, Id,
    NamespaceId, Purpose, ResourceRef, Timestamp,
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

    let mut merged = BTreeMap::<_, BTreeSet<_>>::new();
    for Capability { actions, resource, scope } in lacking {
        merged.entry((ResourceRef { owner: None, ..resource }, scope)).or_default().extend(actions);
    }
    let capabilities: Vec<_> = merged
        .into_iter()
        .map(|((resource, scope), actions)| Capability {
            actions: actions.into_iter().collect(),
            resource,
            scope,
        })
        .collect();
    if capabilities.is_empty() {
        return None;
    }

    let AccessContext { namespace_id, actor: requester, owner, purpose, .. } = context;
    let asked = Asked { capabilities: &capabilities, namespace_id, owner, purpose, requester };
    let hash = Digest::of_bytes(serde_json::to_vec(&asked).ok()?);
    Some(Box::new(CapabilityRequest {
        id: Id::new(format!("capreq-{hash}")).ok()?,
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
