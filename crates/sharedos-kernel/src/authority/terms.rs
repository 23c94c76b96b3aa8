//! Whether a grant is in force: its window, its purposes and its session.

use sharedos_ports::{AccessContext, CapabilityGrant, Rejection, Timestamp};

/// The instants against which a grant's window is checked.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moment {
    /// A grant must have started by now.
    pub(crate) admitted: Timestamp,
    /// A grant must not have ended by now.
    pub(crate) latest: Timestamp,
    /// What the clock itself says. Time refills a budget, so there no claimed time counts.
    pub(crate) clock: Timestamp,
}

pub(crate) fn check_terms(
    grant: &CapabilityGrant,
    context: &AccessContext,
    moment: Moment,
) -> Result<(), Rejection> {
    check_not_ended(grant, moment.latest)?;
    if grant.starts_at() > moment.admitted {
        return Err(Rejection::NotYetActive);
    }
    if grant.constraints.session.as_ref().is_some_and(|session| *session != context.session) {
        return Err(Rejection::Session);
    }
    match &grant.constraints.purposes {
        Some(purposes) if !purposes.contains(&context.purpose) => Err(Rejection::Purpose),
        _ => Ok(()),
    }
}

pub(super) fn check_not_ended(grant: &CapabilityGrant, now: Timestamp) -> Result<(), Rejection> {
    let has_passed = |end: Option<Timestamp>| end.is_some_and(|end| end <= now);
    if has_passed(grant.revoked_at) {
        Err(Rejection::Revoked)
    } else if has_passed(grant.constraints.expires_at) {
        Err(Rejection::Expired)
    } else {
        Ok(())
    }
}
