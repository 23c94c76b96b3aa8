//! Turning a person's yes into a grant.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AccessContext, Address, Amount, Capability, CapabilityGrant, Escalation, Id, InvalidValue,
    ReasonCode, Timestamp,
};

use crate::authority::{Delegation, contains, derive_grant, validate_grant};
use crate::decide::Balances;
use crate::pipeline::{Basis, Ports, TurnState};

/// For how long an approval of one use waits to be used.
const TIME_FOR_ONE_USE: Duration = Duration::from_hours(1);

/// How much an approval allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// One use within an hour: of the very call that was filed, if one was.
    Once,
    /// The request's resources, for this long. A call that has an amount needs [`UpTo`](Self::UpTo).
    For(Duration),
    /// The request's resources, for this long and up to this amount in all.
    UpTo(Amount, Duration),
    /// What a process lacked a grant for, until that is revoked.
    Always,
}

/// Why an approval gives no grant.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// The request names no capability.
    #[error("the request names nothing to grant")]
    NothingAsked,
    /// The call has an amount, and the approval would not bound it.
    #[error("the call has an amount, so say how much may be spent in that time")]
    AmountNeeded,
    /// The call has no amount, so it could not use a grant that has one.
    #[error("the request states no amount, so a grant with one would not allow it; leave it out")]
    NoAmount,
    /// The call could not run within the amount given.
    #[error("the call's amount is {0}, which that would not allow; approve it once, or allow more")]
    AmountTooSmall(Amount),
    /// A process makes many accesses for one job.
    #[error("a process cannot be allowed something once; give it a time")]
    TimeNeeded,
    /// Only a process's missing grant is given for good.
    #[error("only a host that a process asked for can be allowed always; give a time")]
    NotForAlways,
    /// The actor works for a delegator who cannot pass this on.
    #[error(
        "it was asked via {0}, who holds no delegable grant that supports it and has enough left"
    )]
    Unsupported(Address),
    /// The delegator's grants could not be loaded or counted.
    #[error("{0}: {meaning}", meaning = .0.meaning())]
    Unavailable(ReasonCode),
    /// It would not be a valid grant.
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
}

pub(crate) async fn approve(
    ports: &Arc<Ports>,
    escalation: &Escalation,
    context: &AccessContext,
    approval: Approval,
) -> Result<CapabilityGrant, ApprovalError> {
    let now = ports.read_clock().ok_or(ApprovalError::Unavailable(ReasonCode::ClockFailed))?;
    let wanted = grant_as_asked(escalation, context, approval, now)?;
    // Lifting a rule is the owner's own act. New authority must come down the chain.
    if escalation.waiver.is_some() || context.authority == context.owner {
        return Ok(wanted);
    }
    let context = AccessContext { now, ..context.clone() };
    for authority in sources_of_delegator(ports, &context).await? {
        let delegator =
            AccessContext { actor: context.authority.clone(), authority, ..context.clone() };
        let basis = load(ports, delegator).await?;
        if let Some(derived) = derive_from(&basis, &wanted, escalation).await? {
            return Ok(derived);
        }
    }
    Err(ApprovalError::Unsupported(context.authority))
}

fn grant_as_asked(
    escalation: &Escalation,
    context: &AccessContext,
    approval: Approval,
    now: Timestamp,
) -> Result<CapabilityGrant, ApprovalError> {
    check_fits(escalation, approval)?;
    let mut grant = CapabilityGrant::new(
        Id::random().as_str().parse()?,
        context.namespace_id.clone(),
        context.authority.clone(),
        context.actor.clone(),
        escalation.capabilities().to_vec(),
    );
    // As of the asking, so that it counts in a new turn on the very context that asked.
    grant.issued_at = context.now.min(now);

    let constraints = &mut grant.constraints;
    constraints.purposes = Some(vec![context.purpose.clone()]);
    match approval {
        Approval::Once => {
            constraints.call = escalation.call.as_ref().map(|call| call.digest);
            // A tool may look its amount up, so the same arguments can come to more next time.
            let shown = escalation.call.as_ref().and_then(|call| call.amount);
            constraints.max_amount = shown.filter(|amount| *amount != Amount::UNKNOWN);
            constraints.max_uses = Some(NonZeroU64::MIN);
            constraints.expires_at = Some(now.saturating_add(TIME_FOR_ONE_USE));
        }
        Approval::For(length) => constraints.expires_at = Some(now.saturating_add(length)),
        Approval::UpTo(amount, length) => {
            constraints.max_amount = Some(amount);
            constraints.expires_at = Some(now.saturating_add(length));
        }
        Approval::Always => {}
    }
    if let Some(waiver) = &escalation.waiver {
        constraints.waives = Some(waiver.rules.clone());
        constraints.rests_on = Some(waiver.grants.clone());
        constraints.session = Some(context.session.clone());
    }
    validate_grant(&grant)?;
    Ok(grant)
}

fn check_fits(escalation: &Escalation, approval: Approval) -> Result<(), ApprovalError> {
    let amount = escalation.call.as_ref().and_then(|call| call.amount);
    match approval {
        _ if escalation.capabilities().is_empty() => Err(ApprovalError::NothingAsked),
        Approval::Once if escalation.from_process => Err(ApprovalError::TimeNeeded),
        Approval::For(_) if amount.is_some() => Err(ApprovalError::AmountNeeded),
        // An agent that names its needs itself may well be about to make calls with amounts.
        Approval::UpTo(..) if escalation.from_process => Err(ApprovalError::NoAmount),
        Approval::UpTo(..) if escalation.call.is_some() && amount.is_none() => {
            Err(ApprovalError::NoAmount)
        }
        Approval::UpTo(most, _) => match amount.filter(|amount| *amount > most) {
            Some(amount) => Err(ApprovalError::AmountTooSmall(amount)),
            None => Ok(()),
        },
        Approval::Always if !is_for_a_host(escalation) => Err(ApprovalError::NotForAlways),
        _ => Ok(()),
    }
}

impl Approval {
    /// Whether it is a kind of approval that can answer `escalation`.
    pub fn fits(self, escalation: &Escalation) -> bool {
        check_fits(escalation, self).is_ok()
    }
}

fn is_for_a_host(escalation: &Escalation) -> bool {
    let connects = |asked: &Capability| {
        asked.resource.namespace == "net" && asked.actions.iter().all(|it| *it == "connect")
    };
    escalation.is_for_a_process_grant() && escalation.capabilities().iter().all(connects)
}

async fn load(ports: &Arc<Ports>, context: AccessContext) -> Result<Basis, ApprovalError> {
    let turn = TurnState::load(Arc::clone(ports), Arc::new(context)).await;
    Basis::of(Arc::new(turn)).map_err(|it| ApprovalError::Unavailable(it.into_error().code))
}

/// Who the delegator has grants from: the owner, and whoever the asker's own chains lead to.
async fn sources_of_delegator(
    ports: &Arc<Ports>,
    asker: &AccessContext,
) -> Result<Vec<Address>, ApprovalError> {
    let authority = load(ports, asker.clone()).await?.authority;
    let parents =
        authority.grants().iter().filter_map(|it| authority.chain(&it.id).ancestors.first());
    let mut sources = vec![asker.owner.clone()];
    for parent in parents {
        if !sources.contains(&parent.issuer) {
            sources.push(parent.issuer.clone());
        }
    }
    Ok(sources)
}

/// `wanted`, as a child of the first of the delegator's grants under which the call could run.
async fn derive_from(
    delegator: &Basis,
    wanted: &CapabilityGrant,
    escalation: &Escalation,
) -> Result<Option<CapabilityGrant>, ApprovalError> {
    let decider = delegator.decider();
    let mut balances = Balances::new(decider);
    let call = escalation.call.as_ref();
    let amount = call.and_then(|call| call.amount).unwrap_or(Amount::ZERO);
    for parent in delegator.authority.grants() {
        let accepts_the_call = |member: &CapabilityGrant| {
            let schema = member.constraints.arguments.as_ref();
            let arguments = call.and_then(|call| call.arguments.as_ref());
            schema.zip(arguments).is_none_or(|(schema, arguments)| schema.accepts(arguments))
        };
        let is_usable = decider.is_in_force(parent)
            && decider.check_chain(parent).is_ok()
            && decider.family(parent).all(accepts_the_call);
        let Some(child) = child_of(parent, wanted).filter(|_| is_usable) else { continue };
        let can_pay = balances.can_pay(parent, amount).await;
        if can_pay.map_err(|denial| ApprovalError::Unavailable(denial.reason))? {
            return Ok(Some(child));
        }
    }
    Ok(None)
}

fn child_of(parent: &CapabilityGrant, wanted: &CapabilityGrant) -> Option<CapabilityGrant> {
    let CapabilityGrant { id, subject, capabilities, constraints, issued_at, .. } = wanted.clone();
    let capabilities = capabilities.into_iter().map(|asked| under_view_of(parent, asked));
    let mut delegation = Delegation::new(id, subject, capabilities);
    delegation.issued_at = issued_at.max(parent.issued_at);
    delegation.constraints = constraints;
    // It would end with its parent in any case.
    let ends = [delegation.constraints.expires_at, parent.constraints.expires_at];
    delegation.constraints.expires_at = ends.into_iter().flatten().min();
    derive_grant(parent, delegation).ok()
}

/// A request names no view, and gets no more than the delegator may see.
fn under_view_of(parent: &CapabilityGrant, asked: Capability) -> Capability {
    let mut candidates = vec![asked.clone()];
    for view in parent.capabilities.iter().filter_map(|held| held.view.clone()) {
        candidates.push(asked.clone().with_view(view));
    }
    let fits = |part: &Capability| {
        parent.capabilities.iter().any(|whole| contains(whole, part, whole.resource.owner.as_ref()))
    };
    candidates.into_iter().find(fits).unwrap_or(asked)
}
