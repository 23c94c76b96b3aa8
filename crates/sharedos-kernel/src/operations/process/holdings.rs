//! What a process is granted, for a sandbox that has to prepare for it. None of this allows anything.

use sharedos_ports::{Action, Capability, Requirement, ResourceRef};

use super::{Answer, Process};
use crate::authority::lists;

impl Process {
    /// Whether a grant in force covers `wanted`, whatever the policy and the grant's limits say.
    pub fn holds(&self, wanted: &Requirement) -> Answer {
        let request = self.state.live.origin.request(wanted);
        self.answer(|basis| basis.decider().covering(request).next().is_some().into())
    }

    /// The capabilities of the grants in force that lie on `resource`, above it or below it. It is
    /// `None` if that is [unknown](Answer::Unknown).
    pub fn capabilities_around(&self, resource: &ResourceRef) -> Option<Vec<Capability>> {
        let basis = self.state.live.basis().ok()?;
        let around = basis.authority.along(&resource.namespace, &resource.path, true);
        let in_force = around.filter(|(grant, held)| {
            basis.decider().is_in_force(grant) && basis.authority.is_ours(&held.resource)
        });
        Some(in_force.map(|(_, held)| held.clone()).collect())
    }

    /// The paths at or below `resource` that a capability names, and on which `action` is allowed.
    /// It is `None` if that is [unknown](Answer::Unknown).
    pub fn named_below(&self, action: &Action, resource: &ResourceRef) -> Option<Vec<ResourceRef>> {
        let live = &self.state.live;
        let basis = live.basis().ok()?;
        let mut named = Vec::new();
        for (grant, held) in basis.authority.along(&resource.namespace, &resource.path, true) {
            let is_candidate = held.resource.path.starts_with(&resource.path)
                && lists(held, action)
                && basis.authority.is_ours(&held.resource);
            if is_candidate && live.is_usable(basis.decider(), grant) {
                let path = held.resource.path.clone();
                let granted = ResourceRef::new(resource.namespace.clone(), path);
                let wanted = Requirement::new(granted, action.clone());
                if Answer::of(&live.search(&basis, &wanted)).known()? {
                    named.push(wanted.resource);
                }
            }
        }
        named.sort();
        named.dedup();
        Some(named)
    }
}
