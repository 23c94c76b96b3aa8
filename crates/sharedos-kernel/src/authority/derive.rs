//! Making a child of a grant.

use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    Address, Capability, CapabilityGrant, ConstraintFields, Constraints, DelegationFault, GrantId,
    InvalidValue, ReasonCode, Timestamp,
};

use super::containment::{check_narrows, contains};
use super::validate::validate_grant;

/// The part of a grant that its holder passes on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delegation {
    /// The id of the new grant.
    pub id: GrantId,
    /// Who is to hold it.
    pub subject: Address,
    /// What it allows.
    pub capabilities: Vec<Capability>,
    /// Its bounds. Those left out are the parent's, except that it can be delegated further, or
    /// waives a rule, only if this says so. Whatever it says, the parent's bounds hold as well.
    pub constraints: Constraints,
    /// When it is issued.
    pub issued_at: Timestamp,
}

impl Delegation {
    /// Passes `capabilities` to `subject` as of now, within the parent's own bounds.
    pub fn new(
        id: GrantId,
        subject: Address,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Self {
        Self {
            id,
            subject,
            capabilities: capabilities.into_iter().collect(),
            constraints: Constraints::default(),
            issued_at: Timestamp::now(),
        }
    }
}

/// Why no grant was derived.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeriveError {
    /// The parent does not support it.
    #[error(transparent)]
    Refused(#[from] DelegationFault),
    /// None of the grants that the actor holds can pass this on.
    #[error(
        "no grant in force has a delegationDepth and covers {:?} on {}; issue one that does",
        .0.actions,
        .0.resource
    )]
    NotDelegable(Capability),
    /// The turn has expired, or its grants could not be loaded.
    #[error("{0}: {meaning}", meaning = .0.meaning())]
    Unavailable(ReasonCode),
    /// It would not be a valid grant.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
}

/// Derives a grant from `parent`, issued by the parent's holder. Asking for more than the parent
/// has is an error, never quietly cut down.
///
/// The result counts once a [`GrantSource`](sharedos_ports::GrantSource) serves it. Each of its
/// uses is charged to every bounded ancestor too.
pub fn derive_grant(
    parent: &CapabilityGrant,
    Delegation { id, subject, capabilities, constraints, issued_at }: Delegation,
) -> Result<CapabilityGrant, DeriveError> {
    if id == parent.id || Some(&id) == parent.parent_grant_id.as_ref() {
        return Err(DelegationFault::ChainCycle.into());
    }
    // Depth falls with each link, so this bounds every chain that is made here.
    if constraints.delegation_depth.is_some_and(|depth| depth as usize >= MAX_ANCESTORS) {
        return Err(DelegationFault::ChainTooLong.into());
    }
    if parent.ends_at().is_some_and(|end| end <= issued_at) {
        return Err(DelegationFault::ParentInactive.into());
    }

    let capabilities = capabilities.into_iter().map(|part| with_owner(part, parent));
    let (tenant, issuer) = (parent.namespace_id.clone(), parent.subject.clone());
    let mut child = CapabilityGrant::new(id, tenant, issuer, subject, capabilities);
    child.constraints = inherit(constraints, &parent.constraints);
    child.issued_at = issued_at;
    child.parent_grant_id = Some(parent.id.clone());
    validate_grant(&child)?;
    check_narrows(parent, &child, None)?;
    Ok(child)
}

/// Fills in the bounds that `own` leaves out.
fn inherit(mut own: Constraints, parent: &Constraints) -> Constraints {
    let ConstraintFields {
        arguments,
        call,
        expires_at,
        max_amount,
        max_uses,
        not_before,
        per,
        purposes,
        session,
        // These give and do not bound, so they pass on only when that is asked for.
        delegation_depth: _,
        waives: _,
        // A grant that has it cannot be a parent.
        rests_on: _,
    } = parent.fields();
    own.arguments = own.arguments.or_else(|| arguments.clone());
    own.call = own.call.or(*call);
    own.expires_at = own.expires_at.or(*expires_at);
    own.not_before = own.not_before.or(*not_before);
    own.purposes = own.purposes.or_else(|| purposes.clone());
    own.session = own.session.or_else(|| session.clone());
    // As a whole, or the parent's window would turn the child's "once" into "once a day".
    if own.max_uses.is_none() && own.max_amount.is_none() {
        own.max_amount = *max_amount;
        own.max_uses = *max_uses;
        own.per = own.per.or(*per);
    }
    own
}

/// Gives a capability that names no owner the one that the parent names for it.
fn with_owner(mut part: Capability, parent: &CapabilityGrant) -> Capability {
    if part.resource.owner.is_none() {
        let wholes = parent.capabilities.iter();
        let fitting = wholes.filter(|whole| contains(whole, &part, whole.resource.owner.as_ref()));
        // `None` sorts first, so a capability of the parent's that names no owner is preferred.
        part.resource.owner = fitting.map(|whole| whole.resource.owner.clone()).min().flatten();
    }
    part
}
