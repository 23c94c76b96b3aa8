//! What a request is allowed under.

use sharedos_ports::{Capability, CapabilityGrant, GrantId, RuleName, View};

/// A capability that covers a request.
#[derive(Clone, Copy)]
pub(crate) struct Match<'a> {
    /// The grant that has the capability.
    pub(crate) covering: &'a CapabilityGrant,
    pub(crate) capability: &'a Capability,
    /// An approval that rests on that grant, and is used in its place.
    pub(crate) approval: Option<&'a CapabilityGrant>,
}

impl<'a> Match<'a> {
    pub(super) fn plain(covering: &'a CapabilityGrant, capability: &'a Capability) -> Self {
        Self { covering, capability, approval: None }
    }

    /// The grant that pays for the request, and that the record names.
    pub(crate) fn grant(self) -> &'a CapabilityGrant {
        self.approval.unwrap_or(self.covering)
    }

    pub(crate) fn allowance(self) -> Allowance {
        let mut waives = self.covering.waives().to_vec();
        waives.extend_from_slice(self.approval.map_or(&[], CapabilityGrant::waives));
        let rests_on = self.approval.map(|_| self.covering.id.clone());
        Allowance {
            grant_id: self.grant().id.clone(),
            rests_on,
            waives,
            view: self.capability.view.clone(),
        }
    }
}

/// What is kept of a [`Match`] while its effect runs.
pub(crate) struct Allowance {
    pub(crate) grant_id: GrantId,
    rests_on: Option<GrantId>,
    pub(crate) waives: Vec<RuleName>,
    pub(crate) view: Option<View>,
}

impl Allowance {
    /// The grant whose delegators have a hand in the request.
    pub(super) fn covered_by(&self) -> &GrantId {
        self.rests_on.as_ref().unwrap_or(&self.grant_id)
    }
}
