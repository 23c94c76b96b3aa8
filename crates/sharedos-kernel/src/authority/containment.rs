//! The one rule for what may be derived from a grant, applied when deriving and again at each use.
//!
//! The patterns here name every field, so that the compiler asks what a new one means for a child.

use sharedos_ports::{
    Action, Address, Capability, CapabilityFields, CapabilityGrant, ConstraintFields, Constraints,
    DelegationFault, GrantFields, ResourceRef, Scope,
};

/// Whether `parent` may be delegated, and `child` stays within it. `owner` stands in where a
/// capability of the child names none.
pub(super) fn check_narrows(
    parent: &CapabilityGrant,
    child: &CapabilityGrant,
    owner: Option<&Address>,
) -> Result<(), DelegationFault> {
    let GrantFields {
        capabilities,
        constraints,
        issued_at,
        // Whoever follows the chain checks that it is linked and in force.
        id: _,
        issuer: _,
        namespace_id: _,
        parent_grant_id: _,
        revoked_at: _,
        subject: _,
        // It decides nothing.
        metadata: _,
    } = parent.fields();
    let depth = constraints.delegation_depth.unwrap_or(0);
    let fits = |part| capabilities.iter().any(|whole| contains(whole, part, owner));

    if depth == 0 {
        Err(DelegationFault::DelegationNotPermitted)
    } else if child.constraints.delegation_depth.unwrap_or(0) >= depth {
        Err(DelegationFault::DelegationDepthExceeded)
    } else if !child.capabilities.iter().all(fits) {
        Err(DelegationFault::CapabilityWidened)
    } else if child.issued_at < *issued_at || !bounds(constraints, &child.constraints) {
        Err(DelegationFault::ConstraintsWidened)
    } else {
        Ok(())
    }
}

/// Whether the window, the purposes and the waivers of `inner` lie within those of `outer`.
fn bounds(outer: &Constraints, inner: &Constraints) -> bool {
    let ConstraintFields {
        expires_at,
        not_before,
        purposes,
        waives,
        // Each use of the child is tested against the parent's too.
        arguments: _,
        call: _,
        session: _,
        // A grant that has it has no depth.
        rests_on: _,
        // It has faults of its own.
        delegation_depth: _,
        // Each use of the child is charged to the parent too, whatever the child's own limit is.
        max_amount: _,
        max_uses: _,
        per: _,
    } = outer.fields();

    let starts_within = match (not_before, inner.not_before) {
        (Some(outer), Some(inner)) => inner >= *outer,
        // A start that is left out widens nothing, because the parent's own is checked at each use.
        _ => true,
    };
    let ends_within = match (expires_at, inner.expires_at) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(outer), Some(inner)) => inner <= *outer,
    };
    let serves_within = match (purposes, &inner.purposes) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(outer), Some(inner)) => inner.iter().all(|purpose| outer.contains(purpose)),
    };
    let is_waived = |rule| waives.as_ref().is_some_and(|waived| waived.contains(rule));
    let waives_within = inner.waives.iter().flatten().all(is_waived);
    starts_within && ends_within && serves_within && waives_within
}

/// Whether `whole` allows all that `part` does.
pub(crate) fn contains(whole: &Capability, part: &Capability, owner: Option<&Address>) -> bool {
    let CapabilityFields { actions, resource, scope, view } = part.fields();
    let ResourceRef { namespace, owner: named_owner, path } = resource;
    let is_same_owner = match &whole.resource.owner {
        None => true,
        Some(required) => named_owner.as_ref().or(owner) == Some(required),
    };
    let is_within_path = match whole.scope {
        Scope::Exact => *scope == Scope::Exact && *path == whole.resource.path,
        Scope::Descendants => path.starts_with(&whole.resource.path),
    };
    let allows = |action| {
        (is_within_path && lists(whole, action)) || connects_for(whole, action, &part.resource)
    };
    let is_within_view = match (&whole.view, view) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(outer), Some(inner)) => outer.contains(inner),
    };
    *namespace == whole.resource.namespace
        && is_same_owner
        && is_within_view
        && actions.iter().all(allows)
}

/// Whether `action` on `resource` is an HTTP request over a connection that `whole` allows.
fn connects_for(whole: &Capability, action: &Action, resource: &ResourceRef) -> bool {
    const REQUESTS: [&str; 6] = ["get", "post", "put", "patch", "delete", "websocket"];
    /// That of `net:/HOST/PORT`.
    const DEPTH: usize = 2;
    let depth = whole.resource.path.len();
    resource.namespace == "net"
        && REQUESTS.contains(&action.as_str())
        && lists(whole, &Action::literal("connect"))
        && resource.path.starts_with(&whole.resource.path)
        && (depth == DEPTH || (depth < DEPTH && whole.scope == Scope::Descendants))
}

/// Whether `capability` lists `action`, or every action. The loss of a file, and a port that is
/// opened to the host, have to be granted by name.
pub(crate) fn lists(capability: &Capability, action: &Action) -> bool {
    let needs_naming = || {
        let named = (capability.resource.namespace.as_str(), action.as_str());
        matches!(named, ("files", "discard") | ("net", "listen"))
    };
    let covers = |listed: &Action| listed == action || (*listed == Action::ANY && !needs_naming());
    capability.actions.iter().any(covers)
}
