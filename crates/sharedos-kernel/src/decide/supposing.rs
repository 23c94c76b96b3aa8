//! What the host's policy would say to a request if it were granted.
//!
//! Policy runs only after a grant matches, so a denial for want of a grant does not tell.

use sharedos_ports::{
    AccessContext, AllowedDecision, AuthorizationRequest, GrantId, HostCeiling, HostCeilingVerdict,
    HostPolicyDenial, PortError,
};

use super::ceiling::objection_to_any_reading;
use super::decider::Decider;
use crate::fault::Reported;

const SUPPOSED: GrantId = GrantId::literal("supposed");

/// The objection that `ceiling` would have to `request` if the context's authority granted it.
pub fn objection_if_granted<C: HostCeiling>(
    ceiling: &C,
    policy: Option<&C::Policy>,
    request: &AuthorizationRequest<'_>,
    context: &AccessContext,
) -> Result<Option<HostPolicyDenial>, PortError> {
    objection_to_any_reading(&as_granted(request, context), |request| {
        let allowed = AllowedDecision { matched_grant_id: SUPPOSED };
        Ok(match ceiling.narrow(allowed, request, context, policy)? {
            HostCeilingVerdict::Allow(_) => None,
            HostCeilingVerdict::Deny(objection) => Some(objection),
        })
    })
}

impl Decider<'_> {
    /// As [`objection_if_granted`], under the policy of the turn.
    pub(crate) fn objection_if_granted(
        self,
        request: &AuthorizationRequest<'_>,
    ) -> Result<Option<HostPolicyDenial>, Reported> {
        let context = self.authority.context();
        let mut request = as_granted(request, context);
        request.agent = self.agent;
        request.labels = self.labels.or(request.labels);
        self.policy.objection(&SUPPOSED, &request, context, self.faults)
    }
}

/// An authority that is not the owner would be the grant's delegator.
fn as_granted<'a>(
    request: &AuthorizationRequest<'a>,
    context: &'a AccessContext,
) -> AuthorizationRequest<'a> {
    let mut request = *request;
    if context.authority != context.owner {
        request.delegators = std::slice::from_ref(&context.authority);
    }
    request
}
