//! The hashes of grants and of requests for them: SHA-256 over RFC 8785 JSON.
//!
//! The general algorithm sorts every object as it goes. The structs here declare their fields in
//! sorted order, so plain serialisation gives the same bytes, which a property test holds. In the
//! benchmarks, that makes opening a turn on new grants six times as fast, and halves the time of
//! `Turn::authorize`, whose denials each hash a request.

use std::num::NonZeroU64;

use serde::Serialize;
use sharedos_ports::{
    AccessContext, Action, Address, Amount, Capability, CapabilityFields, CapabilityGrant,
    ConstraintFields, Constraints, Digest, GrantFields, GrantId, Id, Namespace, NamespaceId,
    Period, Purpose, ResourcePath, ResourceRef, RuleName, Scope, Timestamp, View,
};

/// The hash of the grants as an array in order of id.
pub(super) fn of_grants(by_id: &[&CapabilityGrant]) -> serde_json::Result<Digest> {
    match by_id.iter().map(|grant| SortedGrant::new(grant)).collect::<Option<Vec<_>>>() {
        Some(sorted) => serde_json::to_vec(&sorted).map(Digest::of_bytes),
        None => Digest::of_json(&by_id),
    }
}

/// The hash of what the context's actor asks for.
pub(super) fn of_request(
    capabilities: &[Capability],
    context: &AccessContext,
) -> serde_json::Result<Digest> {
    let request = SortedRequest {
        capabilities: capabilities.iter().map(SortedCapability::from).collect(),
        namespace_id: &context.namespace_id,
        owner: (&context.owner).into(),
        purpose: &context.purpose,
        requester: (&context.actor).into(),
    };
    serde_json::to_vec(&request).map(Digest::of_bytes)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SortedRequest<'a> {
    capabilities: Vec<SortedCapability<'a>>,
    namespace_id: &'a NamespaceId,
    owner: SortedAddress<'a>,
    purpose: &'a Purpose,
    requester: SortedAddress<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SortedGrant<'a> {
    capabilities: Vec<SortedCapability<'a>>,
    constraints: SortedConstraints<'a>,
    id: &'a GrantId,
    issued_at: &'a Timestamp,
    issuer: SortedAddress<'a>,
    namespace_id: &'a NamespaceId,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_grant_id: &'a Option<GrantId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revoked_at: &'a Option<Timestamp>,
    subject: SortedAddress<'a>,
}

impl<'a> SortedGrant<'a> {
    /// `None` for a grant with metadata or a schema, which needs the general algorithm.
    fn new(grant: &'a CapabilityGrant) -> Option<Self> {
        let GrantFields {
            capabilities,
            constraints,
            id,
            issued_at,
            issuer,
            metadata,
            namespace_id,
            parent_grant_id,
            revoked_at,
            subject,
        } = grant.fields();
        let constraints = SortedConstraints::new(constraints)?;
        metadata.is_none().then(|| Self {
            capabilities: capabilities.iter().map(SortedCapability::from).collect(),
            constraints,
            id,
            issued_at,
            issuer: issuer.into(),
            namespace_id,
            parent_grant_id,
            revoked_at,
            subject: subject.into(),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SortedConstraints<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    call: &'a Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delegation_depth: &'a Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: &'a Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_amount: &'a Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_uses: &'a Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_before: &'a Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    per: &'a Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purposes: &'a Option<Vec<Purpose>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rests_on: &'a Option<Vec<GrantId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: &'a Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waives: &'a Option<Vec<RuleName>>,
}

impl<'a> SortedConstraints<'a> {
    /// `None` if they hold a schema, which is free-form.
    fn new(constraints: &'a Constraints) -> Option<Self> {
        let ConstraintFields {
            arguments,
            call,
            delegation_depth,
            expires_at,
            max_amount,
            max_uses,
            not_before,
            per,
            purposes,
            rests_on,
            session,
            waives,
        } = constraints.fields();
        arguments.is_none().then_some(Self {
            call,
            delegation_depth,
            expires_at,
            max_amount,
            max_uses,
            not_before,
            per,
            purposes,
            rests_on,
            session,
            waives,
        })
    }
}

#[derive(Serialize)]
struct SortedCapability<'a> {
    actions: &'a [Action],
    resource: SortedResource<'a>,
    scope: &'a Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    view: &'a Option<View>,
}

#[derive(Serialize)]
struct SortedResource<'a> {
    namespace: &'a Namespace,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<SortedAddress<'a>>,
    path: &'a ResourcePath,
}

impl<'a> From<&'a Capability> for SortedCapability<'a> {
    fn from(capability: &'a Capability) -> Self {
        let CapabilityFields { actions, resource, scope, view } = capability.fields();
        let ResourceRef { namespace, owner, path } = resource;
        let owner = owner.as_ref().map(SortedAddress::from);
        Self { actions, resource: SortedResource { namespace, owner, path }, scope, view }
    }
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum SortedAddress<'a> {
    Agent { agent_id: &'a Id, kind: &'a str },
    Group { conversation_id: &'a Id, kind: &'a str },
    Human { kind: &'a str, user_id: &'a Id },
    Service { kind: &'a str, service_id: &'a Id },
}

impl<'a> From<&'a Address> for SortedAddress<'a> {
    fn from(address: &'a Address) -> Self {
        let kind = address.kind();
        match address {
            Address::Agent { agent_id } => Self::Agent { agent_id, kind },
            Address::Group { conversation_id } => Self::Group { conversation_id, kind },
            Address::Human { user_id } => Self::Human { kind, user_id },
            Address::Service { service_id } => Self::Service { kind, service_id },
        }
    }
}
