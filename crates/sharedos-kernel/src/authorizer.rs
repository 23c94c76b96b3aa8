//! Matching: which grants cover a request, by their own terms alone.

use std::sync::Arc;

use sharedos_ports::limits::MAX_RESOLVED_GRANTS;
use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Capability, CapabilityGrant, Digest, Extent,
    GrantSet, Phase, ReasonCode, Rejection, Requirement, ResourceRef, Scope, Timestamp,
};

use crate::canonical;
use crate::index::{Index, Slots};
use crate::time::Moment;

/// Why a set of grants cannot be used at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}: {detail}")]
pub struct AuthorityUnavailable {
    cause: ReasonCode,
    detail: String,
}

impl AuthorityUnavailable {
    pub(crate) fn new(cause: ReasonCode, detail: impl ToString) -> Self {
        Self { cause, detail: detail.to_string() }
    }

    /// `grant_source_failed`, `grant_limit_exceeded`, `invalid_grant_material`,
    /// `grant_scope_mismatch` or `clock_failed`.
    pub fn cause(&self) -> &ReasonCode {
        &self.cause
    }
}

impl From<ReasonCode> for AuthorityUnavailable {
    fn from(cause: ReasonCode) -> Self {
        let detail = cause.meaning();
        Self::new(cause, detail)
    }
}

/// All that can be worked out from a set of grants without knowing who asks.
#[derive(Debug)]
struct Prepared {
    index: Index,
    hash: Digest,
    one_scope: bool,
    /// The positions of the grants that have a parent.
    derived: Vec<usize>,
}

impl Prepared {
    fn new(grants: &[CapabilityGrant]) -> Result<Arc<Self>, AuthorityUnavailable> {
        if grants.len() > MAX_RESOLVED_GRANTS {
            let detail = format!("{} grants, and the limit is {MAX_RESOLVED_GRANTS}", grants.len());
            return Err(AuthorityUnavailable::new(ReasonCode::GrantLimitExceeded, detail));
        }
        let invalid = |detail| AuthorityUnavailable::new(ReasonCode::InvalidGrantMaterial, detail);
        grants
            .iter()
            .try_for_each(CapabilityGrant::validate)
            .map_err(|e| invalid(e.to_string()))?;

        let mut by_id: Vec<_> = grants.iter().collect();
        by_id.sort_unstable_by_key(|grant| &grant.id);
        if let Some([repeated, _]) = by_id.array_windows().find(|[a, b]| a.id == b.id) {
            return Err(invalid(format!("two grants have the id {:?}", repeated.id)));
        }
        Ok(Arc::new(Self {
            index: Index::new(grants),
            hash: canonical::authority_hash(&by_id).map_err(|e| invalid(e.to_string()))?,
            derived: (0..)
                .zip(grants)
                .filter_map(|(n, g)| g.parent_grant_id.is_some().then_some(n))
                .collect(),
            one_scope: grants.array_windows().all(|[a, b]| {
                (&a.namespace_id, &a.subject, &a.issuer) == (&b.namespace_id, &b.subject, &b.issuer)
            }),
        }))
    }
}

/// One context's grants, validated and indexed.
///
/// It is public for benchmarks and offline tools. Its answer authorizes nothing: it knows of no
/// policy, delegation chain or use count, and records nothing.
#[derive(Debug, Clone)]
pub struct CapabilityAuthorizer {
    context: Arc<AccessContext>,
    grants: GrantSet,
    prepared: Arc<Prepared>,
}

impl CapabilityAuthorizer {
    /// Checks that `grants` are valid and are all the context's own. The work is done once for a
    /// set and its clones.
    pub fn new(
        context: impl Into<Arc<AccessContext>>,
        grants: GrantSet,
    ) -> Result<Self, AuthorityUnavailable> {
        let context = context.into();
        let prepared = Result::clone(&grants.memoized(Prepared::new))?;
        let stranger =
            grants.iter().take(if prepared.one_scope { 1 } else { usize::MAX }).find(|g| {
                (&g.namespace_id, &g.subject, &g.issuer)
                    != (&context.namespace_id, &context.actor, &context.authority)
            });
        if let Some(CapabilityGrant { id, namespace_id, subject, issuer, .. }) = stranger {
            let detail = format!("grant {id:?} is from {issuer} to {subject} in {namespace_id}");
            return Err(AuthorityUnavailable::new(ReasonCode::GrantScopeMismatch, detail));
        }
        Ok(Self { context, grants, prepared })
    }

    /// The first grant, in source order, that is active at `at`, serves the context's purpose and
    /// has a capability that covers `requirement`.
    #[inline]
    pub fn first_match(
        &self,
        requirement: &Requirement,
        at: Timestamp,
    ) -> Option<&CapabilityGrant> {
        if !self.is_ours(&requirement.resource) {
            return None;
        }
        let Requirement { resource, action, extent } = requirement;
        let phase = Phase::Invocation { arguments: None };
        let request = AuthorizationRequest {
            extent: *extent,
            ..AuthorizationRequest::new(resource, action, phase)
        };
        let moment = Moment { admitted: at, latest: at };
        self.along(&request)
            .find(|(grant, capability)| self.test(grant, capability, &request, moment).is_ok())
            .map(|(grant, _)| grant)
    }

    pub(crate) fn context(&self) -> &AccessContext {
        &self.context
    }

    pub(crate) fn grants(&self) -> &[CapabilityGrant] {
        &self.grants
    }

    pub(crate) fn derived(&self) -> impl Iterator<Item = &CapabilityGrant> {
        self.prepared.derived.iter().filter_map(|position| self.grants.get(*position))
    }

    pub(crate) fn hash(&self) -> Digest {
        self.prepared.hash
    }

    /// Whether `resource` belongs to the context's owner.
    #[inline]
    pub(crate) fn is_ours(&self, resource: &ResourceRef) -> bool {
        resource.owner.as_ref().is_none_or(|owner| *owner == self.context.owner)
    }

    /// The capabilities whose paths could meet `request`, in source order.
    #[inline]
    pub(crate) fn along(&self, request: &AuthorizationRequest<'_>) -> Capabilities<'_> {
        let with_below = matches!(request.phase, Phase::Discovery);
        let ResourceRef { namespace, path, .. } = request.resource;
        let slots = self.prepared.index.along(namespace, path, with_below);
        Capabilities { grants: &self.grants, slots }
    }

    /// The grants that list the request's action anywhere in its namespace.
    pub(crate) fn offering<'a>(
        &'a self,
        request: &'a AuthorizationRequest<'_>,
    ) -> impl Iterator<Item = &'a CapabilityGrant> {
        let slots = self.prepared.index.along(&request.resource.namespace, &[], true);
        Capabilities { grants: &self.grants, slots }
            .filter(|(_, capability)| lists(capability, request.action))
            .map(|(grant, _)| grant)
    }

    /// Tests a capability that [`along`](Self::along) found for `request`, and its grant.
    #[inline]
    pub(crate) fn test(
        &self,
        grant: &CapabilityGrant,
        capability: &Capability,
        request: &AuthorizationRequest<'_>,
        moment: Moment,
    ) -> Result<(), Rejection> {
        // The index has compared the segments, so lengths tell the rest.
        let reaches = capability.scope == Scope::Descendants || {
            let (held, wanted) = (capability.resource.path.len(), request.resource.path.len());
            match request.phase {
                Phase::Discovery => held >= wanted,
                Phase::Invocation { .. } => held == wanted && request.extent == Extent::Exact,
            }
        };
        if !lists(capability, request.action) {
            Err(Rejection::Action)
        } else if !reaches {
            Err(Rejection::Scope)
        } else if !self.is_ours(&capability.resource) {
            Err(Rejection::Owner)
        } else {
            self.test_terms(grant, moment)
        }
    }

    /// Tests a grant's window and purposes.
    #[inline]
    pub(crate) fn test_terms(&self, grant: &CapabilityGrant, at: Moment) -> Result<(), Rejection> {
        let passed = |end: Option<Timestamp>| end.is_some_and(|end| end <= at.latest);
        let purposes = grant.constraints.purposes.as_ref();
        if passed(grant.revoked_at) {
            Err(Rejection::Revoked)
        } else if passed(grant.constraints.expires_at) {
            Err(Rejection::Expired)
        } else if grant.starts_at() > at.admitted {
            Err(Rejection::NotYetActive)
        } else if purposes.is_some_and(|purposes| !purposes.contains(&self.context.purpose)) {
            Err(Rejection::Purpose)
        } else {
            Ok(())
        }
    }
}

/// Whether `capability` lists `action`, or every action.
#[inline]
pub(crate) fn lists(capability: &Capability, action: &Action) -> bool {
    capability.actions.iter().any(|listed| listed == action || *listed == Action::ANY)
}

/// Capabilities, each with its grant.
pub(crate) struct Capabilities<'a> {
    grants: &'a [CapabilityGrant],
    slots: Slots<'a>,
}

impl<'a> Iterator for Capabilities<'a> {
    type Item = (&'a CapabilityGrant, &'a Capability);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.slots.next()?.get(self.grants)
    }
}
