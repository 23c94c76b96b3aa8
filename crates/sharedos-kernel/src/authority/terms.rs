//! Whether a grant is in force: its window and its purposes.

use sharedos_ports::{CapabilityGrant, Purpose, Rejection, Timestamp};

/// The two instants against which a grant's window is checked.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moment {
    /// A grant must have started by now.
    pub(crate) admitted: Timestamp,
    /// A grant must not have ended by now.
    pub(crate) latest: Timestamp,
}

pub(crate) fn check_terms(
    grant: &CapabilityGrant,
    purpose: &Purpose,
    moment: Moment,
) -> Result<(), Rejection> {
    check_not_ended(grant, moment.latest)?;
    if grant.starts_at() > moment.admitted {
        return Err(Rejection::NotYetActive);
    }
    match &grant.constraints.purposes {
        Some(purposes) if !purposes.contains(purpose) => Err(Rejection::Purpose),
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
