//! Which capabilities cover a request, by their own terms alone.

use std::sync::OnceLock;

use sharedos_ports::{
    Amount, AuthorizationRequest, Capability, CapabilityFields, CapabilityGrant, Digest, Extent,
    Phase, Rejection, Scope,
};

use crate::authority::{Capabilities, Moment, ResolvedAuthority, check_terms, lists};

/// The capabilities whose paths could meet `request`, in source order.
pub(super) fn candidates<'a>(
    authority: &'a ResolvedAuthority,
    request: &AuthorizationRequest<'_>,
) -> Capabilities<'a> {
    let with_below = matches!(request.phase, Phase::Discovery);
    authority.along(&request.resource.namespace, &request.resource.path, with_below)
}

/// Tests one of the [`candidates`] for `request`, and the grant that holds it.
pub(super) fn check_match(
    authority: &ResolvedAuthority,
    (grant, capability): (&CapabilityGrant, &Capability),
    request: &AuthorizationRequest<'_>,
    moment: Moment,
) -> Result<(), Rejection> {
    check_covers(capability, request)?;
    if !authority.is_ours(&capability.resource) {
        return Err(Rejection::Owner);
    }
    check_terms(grant, authority.context(), moment)
}

/// Whether `capability`, wherever it lies, covers an invocation.
pub(super) fn covers(capability: &Capability, request: &AuthorizationRequest<'_>) -> bool {
    capability.resource.namespace == request.resource.namespace
        && request.resource.path.starts_with(&capability.resource.path)
        && check_covers(capability, request).is_ok()
}

/// Tests a capability on the request's path against the request, or else against a wider reading.
fn check_covers(
    capability: &Capability,
    request: &AuthorizationRequest<'_>,
) -> Result<(), Rejection> {
    let depth = capability.resource.path.len();
    if depth < request.least_depth {
        return Err(Rejection::Path);
    }
    check_action_and_scope(capability, request).or_else(|rejection| {
        let mut sufficing = request.wider().filter(|(_, reading)| reading.suffices);
        let is_met = sufficing.any(|(wider, _)| {
            depth <= wider.resource.path.len() && check_action_and_scope(capability, &wider).is_ok()
        });
        if is_met { Ok(()) } else { Err(rejection) }
    })
}

fn check_action_and_scope(
    capability: &Capability,
    request: &AuthorizationRequest<'_>,
) -> Result<(), Rejection> {
    let CapabilityFields { actions: _, resource, scope, view: _ } = capability.fields();
    // The segments have been compared, so lengths tell the rest.
    let held_depth = resource.path.len();
    let wanted_depth = request.resource.path.len();
    let reaches = match (scope, request.phase) {
        (Scope::Descendants, _) => true,
        (Scope::Exact, Phase::Discovery) => held_depth >= wanted_depth,
        (Scope::Exact, Phase::Invocation { .. }) => {
            held_depth == wanted_depth && request.extent == Extent::Exact
        }
    };
    if !lists(capability, request.action) {
        Err(Rejection::Action)
    } else if !reaches {
        Err(Rejection::Scope)
    } else {
        Ok(())
    }
}

/// Tests what the members of a grant's family say about the call itself. At discovery there is no
/// call yet, and some call might pass.
pub(super) fn check_call<'a>(
    family: impl Iterator<Item = &'a CapabilityGrant>,
    request: &AuthorizationRequest<'_>,
    digest: &OnceLock<Option<Digest>>,
) -> Result<(), Rejection> {
    let Phase::Invocation { arguments } = request.phase else { return Ok(()) };
    let digest_of_call = || Digest::of_call(request.tool.map(|tool| tool.name), arguments).ok();
    for CapabilityGrant { constraints, .. } in family {
        if constraints.call.is_some() && constraints.call != *digest.get_or_init(digest_of_call) {
            return Err(Rejection::Call);
        }
        if constraints.arguments.as_ref().is_some_and(|schema| !request.fits(schema)) {
            return Err(Rejection::Arguments);
        }
        let has_amount = request.total_amount.is_some_and(|amount| amount != Amount::UNKNOWN);
        if constraints.max_amount.is_some() && !has_amount {
            return Err(Rejection::Amount);
        }
    }
    Ok(())
}

/// How a capability's scope is put to the ceiling at discovery.
pub(super) fn discovery_extent(scope: Scope) -> Extent {
    match scope {
        Scope::Exact => Extent::Exact,
        Scope::Descendants => Extent::EachEntry,
    }
}
