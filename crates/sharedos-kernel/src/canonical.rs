//! The hashes of grants and of requests for them.
//!
//! These types declare their fields in alphabetical order, so plain serialisation is already
//! RFC 8785, at a tenth of the cost. Only free-form metadata needs the general algorithm.

use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Address, Capability, CapabilityGrant, CapabilityRequest, Digest, Id,
    NamespaceId, Purpose, Timestamp,
};

use crate::authority::ResolvedAuthority;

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

/// What a request's id is the hash of, after its capabilities.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Asker<'a> {
    namespace_id: &'a NamespaceId,
    owner: &'a Address,
    purpose: &'a Purpose,
    requester: &'a Address,
}

impl ResolvedAuthority {
    /// Describes `lacking` as a request by the actor, unless it is empty.
    pub(crate) fn request(
        &self,
        lacking: impl IntoIterator<Item = Capability>,
        requested_at: Timestamp,
    ) -> Option<Arc<CapabilityRequest>> {
        let capabilities = Some(merged(lacking)).filter(|it| !it.is_empty())?;
        let AccessContext { namespace_id, actor: requester, owner, purpose, .. } =
            self.authorizer.context();
        let asker = || serde_json::to_vec(&Asker { namespace_id, owner, purpose, requester }).ok();
        let fields = self.asker.get_or_init(asker).as_ref()?.strip_prefix(b"{")?;

        let (mut json, mut id) = (Vec::with_capacity(512), String::with_capacity(71));
        json.extend(br#"{"capabilities":"#);
        serde_json::to_writer(&mut json, &capabilities).ok()?;
        json.push(b',');
        json.extend(fields);
        write!(id, "capreq-{}", Digest::of_bytes(json)).ok()?;
        Some(Arc::new(CapabilityRequest {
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
}

/// In one order and without repeats, so that an id depends on what is asked and not on how.
fn merged(capabilities: impl IntoIterator<Item = Capability>) -> Vec<Capability> {
    let mut capabilities = Vec::from_iter(capabilities);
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
    capabilities
}
